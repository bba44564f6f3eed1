import subprocess
import sys

import pytest

from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.recipe.rendering import Machine, Renderer
from felloe.targets import LINUX_X86_64


def test_real_folders_reach_a_builder_without_another_rendering_of_the_recipe(monkeypatch):
    loaded = load_recipe("labmaze")
    plan = make_plan(loaded, expand(loaded, Request(python="3.13"), Host(LINUX_X86_64)).cells[0])
    monkeypatch.setattr(Renderer, "recipe", lambda self: pytest.fail("rendered again"))
    assert "/real/work" in plan.placed_builder(Machine(work="/real/work"), {}).stage.configuration()
    assert "/real/work" not in plan.placed_builder(Machine(), {}).stage.configuration()
    assert plan.placed_tests(Machine(), {}) == plan.spec.test


def test_a_repeated_build_loads_no_slow_library():
    modules = "felloe.cli.selection, felloe.cli.outcomes, felloe.orchestration.actions"
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"requests", "rattler", "auditwheel", "delocate", "rich", "git", "build", "psutil"}
