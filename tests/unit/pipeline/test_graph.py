"""The order of cells, and which may run side by side."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from felloe.host.machine import Host
from felloe.pipeline.graph import Graph
from felloe.pipeline.plan import make_plan
from felloe.pipeline.runner import StepRecord
from felloe.pipeline.schedule import other_pythons, to_start
from felloe.pipeline.session import CellResult
from felloe.pipeline.step_files import ArtifactFile
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.targets import LINUX_X86_64
from tests.support.cli import felloe
from tests.support.small_index import sdist_recipe


def recipe(name, more="", **depends):
    edges = ", ".join(f'{{ recipe = "{other}", for = "{purpose}" }}' for other, purpose in depends.items())
    sdist_recipe(Path(), name, "", f"depends = [{edges}]\n{more}")


def nodes(*names, host=None, **request):
    host, recipes = host or Host(LINUX_X86_64), map(load_recipe, names)
    return list(
        Graph(
            host,
            [make_plan(it, cell) for it in recipes for cell in expand(it, Request(**request), host).cells],
        )
    )


def test_a_cross_cell_builds_with_this_machines_wheel_and_is_tested_with_the_targets():
    recipe("base")
    recipe("middle", base="test")
    recipe("top", middle="build", base="link")
    found = nodes("top", platform="linux-aarch64")
    cells = [(it.project, it.plan.cell.platform.arch) for it in found]
    assert cells == [("base", "x86_64"), ("middle", "x86_64"), ("base", "aarch64"), ("top", "aarch64")]
    assert found[3].supplies() == {found[0]: {"build"}, found[1]: {"build"}, found[2]: {"link"}}
    assert [it.is_asked for it in found] == [False, False, False, True]


def test_a_circle_and_a_mistyped_name_are_refused_before_any_build():
    recipe("a", b="build")
    recipe("b", c="test")
    recipe("c", b="link")
    recipe("d", sixx="build")
    assert "b -> c -> b" in felloe("build", "a", code=2).err
    assert "depends: sixx: No recipe" in felloe("build", "d", code=2).err
    assert "No recipe 'six'" in felloe("build", "labmaze", "six", code=2).err
    Path("requirements.txt").write_text("six\n")
    assert "-r requirements.txt" in felloe("build", "requirements.txt", code=2).err
    assert not Path("felloe.lock").exists()


def test_a_recipes_own_parameter_keeps_the_name_of_a_newer_flag():
    recipe("a", 'parameters.package = { help = "", default = "" }')
    assert felloe("plan", "a", "--package", "x y", "--json").json["cells"][0]["parameters"] == {
        "package": "x y"
    }


@pytest.mark.parametrize(
    ("names", "cores", "memory_mb", "expected"),
    [
        ("a b c", 2, 8192, {"a": 1, "b": 1}),
        ("a b", 8, 16384, {"a": 1, "b": 1}),
        ("counts a", 8, 16384, {"counts": 4, "a": 1}),
        ("a large b", 4, 4096, {"a": 1, "b": 1}),
        ("labmaze a", 2, 16384, {"labmaze": 2}),
        ("large a", 2, 2048, {"large": 1}),
    ],
)
def test_cells_start_as_far_as_cores_and_memory_allow(names, cores, memory_mb, expected):
    for name in "abc":
        recipe(name)
    recipe("large", "needs.memory_mb = 4000")
    recipe("counts", 'build.commands = [["scons", "-j{{ jobs }}"]]')
    host = Host(LINUX_X86_64, cores, memory_mb)
    started = to_start(nodes(*names.split(), host=host), {}, host, None)
    assert {node.project: jobs for node, jobs in started.items()} == expected


def test_the_pythons_of_a_platform_run_in_a_row():
    host = Host(LINUX_X86_64, 8, 16384)
    first, second = nodes("psycopg2", python="3.13,3.14")
    assert to_start([first, second], {}, host, None) == {first: 1}
    assert to_start([second], {first: 1}, host, None) == {}


@pytest.mark.parametrize(
    ("cores", "memory_mb", "jobs", "expected"),
    [(2, 16384, None, [1, 1, 1]), (12, 16384, None, [4, 4, 4]), (2, 16384, 1, [1]), (2, 2500, None, [1, 1])],
)
def test_once_one_python_is_built_the_others_share_the_machine(cores, memory_mb, jobs, expected):
    first, *others = nodes("labmaze", python="3.11,3.12,3.13,3.14")
    host = Host(LINUX_X86_64, cores, memory_mb)
    assert list(to_start(others, {}, host, jobs, other_pythons(first, others)).values()) == expected


def test_cells_that_may_give_a_file_of_one_name_never_run_together():
    cells = nodes("tensorflow-text", python="3.9,3.10", parameters={"tf": "2.8.0,2.8.4"})
    started = to_start(cells, {}, Host(LINUX_X86_64, 64, 1 << 20), None, cells)
    assert list(started) == other_pythons(cells[0], cells) != cells


@pytest.mark.parametrize(
    ("tags", "status", "expected"),
    [
        ("cp313-cp313-manylinux2014_x86_64", "ran", True),
        ("cp314-cp314t-macosx_11_0_arm64", "ran", True),
        ("cp313-cp313-manylinux2014_x86_64", "cached", False),
        ("cp39-abi3-manylinux2014_x86_64", "ran", False),
        ("py3-none-any", "ran", False),
    ],
)
def test_only_a_fresh_build_for_one_python_leads_the_others(tags, status, expected):
    ending = CellResult(
        [StepRecord("build", status, "", 1)], product=ArtifactFile(Path(f"a-1-{tags}.whl"), "")
    )
    assert ending.warmed_compile_cache == expected


def test_packages_that_all_need_each_other_get_an_order():
    recipe("a")
    graph = Graph(Host(LINUX_X86_64))
    (cell,) = expand(loaded := load_recipe("a"), Request(), graph.host).cells
    plan = make_plan(loaded, cell)
    found = [graph.add(replace(plan, cell=replace(cell, parameters={"n": str(it)}))) for it in range(40)]
    for node, other in product(found, found):
        graph.connect(node, other, "test")
    assert [node for node in graph if not node.is_untested] == found[::-1]
    assert {node for node in found[0].supplies() if not node.is_untested} == set(found[1:])
    assert [(node.is_untested, node.plan) for node in found[-1].edges] == [
        (True, node.plan) for node in found[:-1]
    ]
