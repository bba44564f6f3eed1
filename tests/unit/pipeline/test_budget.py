"""One budget of jobs for all cells, and the order in which they take it."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from felloe.execution.jobserver import Jobserver
from felloe.host.machine import Host
from felloe.pipeline.budget import Budget
from felloe.pipeline.durations import longest_first, record_duration
from felloe.pipeline.schedule import deal_spare_jobs
from felloe.store.cache import Cache
from felloe.targets import LINUX_X86_64
from felloe.tools.fetcher import Fetcher
from tests.support.small_index import SmallIndex, sdist_recipe
from tests.unit.pipeline.test_graph import nodes, recipe


def take_all(fifo):
    """As a build does that has much to compile. It gives nothing back."""
    with open(os.open(fifo, os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as tokens:
        return len(tokens.read(100) or b"")


@pytest.fixture
def cells():
    recipe("a")
    recipe("b")
    return nodes("a", "b")


@pytest.fixture
def budget():
    with Budget(Host(LINUX_X86_64, 5, 16384), None, Cache(Path("cache"))) as budget:
        yield budget


def deal(budget, times=1):
    for _ in range(times):
        budget.collect()
        budget.lend()


def test_a_lone_build_has_all_its_jobs_anew_for_each_command():
    server = Jobserver(Path("fifo"), 4)
    for _ in range(2):
        with server.serving():
            assert take_all("fifo") == 3
    assert not os.path.lexists("fifo")


def test_jobs_that_one_build_leaves_unused_go_to_the_other(budget, cells):
    idle, busy = (Jobserver(Path(node.project), 5, budget.enter(node, 1)) for node in cells)
    with idle.serving(), busy.serving():
        taken = 0
        for _ in range(8):
            deal(budget)
            taken += take_all(busy.fifo)
        assert (taken, take_all(idle.fifo)) == (3, 0)
        assert list(budget.collect().values()) == [1, 4]


@pytest.mark.parametrize("ends", ["its command", "its worker"])
def test_a_build_that_dies_with_its_tokens_loses_none(budget, cells, ends):
    killed, other = (Jobserver(Path(node.project), 5, budget.enter(node, 1)) for node in cells)
    with ExitStack() as command:
        command.enter_context(killed.serving())
        deal(budget)
        assert take_all(killed.fifo) == 3
        with other.serving():
            deal(budget, 2)
            assert take_all(other.fifo) == 0
            command.close() if ends == "its command" else budget.leave(cells[0])
            deal(budget)
            assert take_all(other.fifo) == (3 if ends == "its command" else 4)


def test_a_build_that_returns_more_than_it_took_adds_nothing_for_others(budget, cells):
    wrong, other = (Jobserver(Path(node.project), 5, budget.enter(node, 1)) for node in cells)
    with wrong.serving(), other.serving():
        taken = 0
        for _ in range(8):
            wrong.fifo.write_bytes(b"+" * 50)
            deal(budget)
            taken += take_all(other.fifo)
    assert taken == 3


@pytest.mark.parametrize(
    ("cores", "memory_mb", "jobs", "expected"),
    [(8, 16384, None, [3, 3]), (8, 5200, None, [2, 1]), (8, 16384, 3, [1, 0]), (2, 16384, None, [0, 0])],
)
def test_spare_jobs_are_dealt_as_far_as_cores_and_memory_allow(cells, cores, memory_mb, jobs, expected):
    host = Host(LINUX_X86_64, cores, memory_mb)
    assert list(deal_spare_jobs(cells, dict.fromkeys(cells, 1), host, jobs).values()) == expected


def test_the_longest_cells_come_first_and_so_does_what_they_wait_for(monkeypatch):
    monkeypatch.setenv("FELLOE_CACHE", str(Path("cache").absolute()))
    index, fetcher = SmallIndex(Path("index").absolute()), Fetcher.standalone()
    sources = {
        "base": [],
        "c": ["a.c", "tests/a.cpp", "tests/b.cpp"],
        "cxx": ["a.cpp"],
        "many": ["a.cc", "b.cc"],
    }
    for name, files in sources.items():
        more = 'depends = [{ recipe = "base", for = "build" }]' if name == "many" else ""
        sdist_recipe(Path(), name, index.sdist(name, files=dict.fromkeys(files, "int a;")), more)
        fetcher.downloads.add(next(index.folder.glob(f"simple/{name}/*.tar.gz")))
    cells = nodes("c", "cxx", "many")
    assert [node.project for node in longest_first(cells, fetcher)] == ["base", "many", "cxx", "c"]
    for seconds in (60, 1):
        record_duration(cells[0].plan, seconds, fetcher)
    assert longest_first(cells, fetcher)[0].project == "c"
