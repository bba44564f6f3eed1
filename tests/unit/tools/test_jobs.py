"""The scripts through which setuptools, make and Ninja share a jobserver."""

import os
import threading
import time

import pytest

from felloe.tools.scripts.job_client import without_jobs
from felloe.tools.scripts.parallel_setuptools import run_side_by_side


@pytest.fixture
def tokens():
    os.mkfifo("fifo")
    with open(os.open("fifo", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as fifo:
        yield fifo


@pytest.mark.parametrize("spare", [0, 2])
def test_as_many_calls_run_at_once_as_there_are_jobs(tokens, spare):
    together, running, most = threading.Barrier(spare + 1, timeout=30), set(), []

    def run(number):
        running.add(number)
        together.wait()
        most.append(len(running))
        time.sleep(0.01)
        running.remove(number)

    tokens.write(b"+" * spare)
    run_side_by_side(run, [[number] for number in range(6)], tokens.fileno())
    assert (len(most), max(most)) == (6, spare + 1)
    assert (tokens.read(10) or b"") == b"+" * spare


def test_a_token_that_comes_during_a_long_call_is_used(tokens):
    second = threading.Event()

    def first():
        tokens.write(b"+")
        assert second.wait(30)

    run_side_by_side(lambda call: call(), [[first], [second.set]], tokens.fileno())
    assert tokens.read(10) == b"+"


def test_the_error_is_that_of_the_first_file_and_nothing_starts_after_one(tokens):
    started, failed = [], threading.Event()

    def run(number):
        started.append(number)
        if number == 0:
            failed.wait(30)
            time.sleep(0.05)
        failed.set()
        raise ValueError(number)

    tokens.write(b"+")
    with pytest.raises(ValueError, match="0"):
        run_side_by_side(run, [[number] for number in range(5)], tokens.fileno())
    assert (sorted(started), tokens.read(10)) == ([0, 1], b"+")


@pytest.mark.parametrize(
    ("line", "kept", "asked"),
    [
        ("all", "all", None),
        ("-j8 all", "all", "8"),
        ("-j all", "all", ""),
        ("-C x -j 1", "-C x", "1"),
        ("--jobs=2 --jobs 3", "", "3"),
        ("-- -j4", "-- -j4", None),
    ],
)
def test_each_way_to_ask_for_jobs_is_read(line, kept, asked):
    assert without_jobs(line.split()) == (kept.split(), asked)
