from contextlib import nullcontext

import pytest

from felloe.host.machine import Host
from felloe.pipeline.expectations import Expected, WrongWheel
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.targets import LINUX_X86_64
from tests.support.plain import HEAD, write_recipe


@pytest.mark.parametrize(
    ("file", "top", "release", "checkout", "fix"),
    [
        ("plain-1.0", "", "1.0", False, None),
        ("Plain-1.0.0+cpu-7", "", "v1.0", False, None),
        ("plain-1.0", "", "2.0", False, 'version = "1.0"'),
        ("plain-1.0.1", "", "1.0", False, 'version = "1.0.1"'),
        ("plain-1.0rc1", "", "1.0", False, 'version = "1.0rc1"'),
        ("plain-1.0.post1", "wheel.version = '{{ release }}.post1'", "1.0", False, None),
        ("plain-1.0", "wheel.version = '{{ release }}.post1'", "1.0", False, 'version = "1.0"'),
        ("plain-1.4.dev3", "wheel.version = '>=1,<2'", "1.0", False, None),
        ("plain-3.1", "", "main", False, None),
        ("other-1.0", "", "1.0", False, 'project = "other"'),
        ("an_other-1.0", "project = 'An.Other'", "1.0", False, None),
        ("other-9", "", "1.0", True, None),
    ],
)
def test_the_wheels_name_and_version_are_the_cells(tmp_path, file, top, release, checkout, fix):
    loaded = load_recipe(
        str(write_recipe(tmp_path, head=HEAD + top, releases=f'[[releases]]\nversion = "{release}"'))
    )
    plan = make_plan(loaded, expand(loaded, Request(), Host(LINUX_X86_64)).cells[0])
    with pytest.raises(WrongWheel, check=lambda error: fix in error.fix) if fix else nullcontext():
        Expected.of(plan, from_checkout=checkout).require_name(f"{file}-py3-none-any.whl")


@pytest.mark.parametrize(
    ("asked", "python", "fitting"),
    [("", "3.14", {"cp314", "abi3"}), ("cp314t", "3.14t", {"cp314t"}), ("3.14.2t", "3.14t", {"cp314t"})],
)
def test_a_free_threaded_python_is_a_cell_of_its_own(tmp_path, asked, python, fitting):
    loaded = load_recipe(str(write_recipe(tmp_path, head=HEAD.replace('"3.12"', '"3.14t", "3.14"'))))
    (cell,) = expand(loaded, Request(python=asked), Host(LINUX_X86_64)).cells
    assert cell.python == python
    expected = Expected.of(make_plan(loaded, cell), from_checkout=False)
    for abi in ("cp314", "cp314t", "abi3"):
        with nullcontext() if abi in fitting else pytest.raises(WrongWheel):
            expected.require_name(f"plain-1.0-cp314-{abi}-linux_x86_64.whl")
