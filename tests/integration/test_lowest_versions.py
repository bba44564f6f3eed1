"""felloe works with the lowest version of each dependency that pyproject.toml allows."""

import json
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from felloe.tools.fetcher import Fetcher
from felloe.tools.uv_settings import resolver_variables
from tests.support.cli import ROOT, environment

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DEPENDENCIES = [
    requirement
    for requirement in map(Requirement, PROJECT["project"]["dependencies"])
    if not requirement.marker or requirement.marker.evaluate()
]
# The quick tests use every library. These add uv, whose messages felloe reads, and pip's settings.
SELECTIONS = [
    ["-m", "quick", "--ignore", "tests/integration"],
    ["-m", "not slow", "tests/integration/net/test_resolvers.py"],
]


def floor_of(requirement):
    (floor,) = [Version(bound.version) for bound in requirement.specifier if bound.operator == ">="]
    return floor


def run(*command, env=None):
    done = subprocess.run(command, cwd=ROOT, env=environment(env), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout


@pytest.fixture(scope="module")
def lowest_python(tmp_path_factory, test_cache):
    """The Python of an environment with felloe's dependencies at their lowest, and today's test tools."""
    python = tmp_path_factory.mktemp("lowest") / "bin/python"
    env = {**resolver_variables(Fetcher.standalone().index), "UV_CACHE_DIR": test_cache / "uv"}
    uv = [find_uv_bin(), "--no-config"]
    run(*uv, "venv", "--python", sys.executable, python.parents[1], env=env)
    install = [*uv, "pip", "install", "--python", python]
    run(*install, "--editable", ROOT, "--group", "dev", env=env)
    # Afterwards, so that no test tool's requirement holds a dependency above its floor.
    run(
        *install,
        "--upgrade",
        "--resolution=lowest-direct",
        "--only-binary=:all:",
        *map(str, DEPENDENCIES),
        env=env,
    )
    return python


@pytest.mark.slow
def test_each_floor_can_be_installed_beside_the_others(lowest_python):
    listed = json.loads(run(lowest_python, "-m", "pip", "list", "--format=json"))
    installed = {canonicalize_name(row["name"]): Version(row["version"]) for row in listed}
    floors = {canonicalize_name(requirement.name): floor_of(requirement) for requirement in DEPENDENCIES}
    above = {
        name: f"{installed[name]}, not {floor}"
        for name, floor in floors.items()
        if installed[name].release[: len(floor.release)] != floor.release
    }
    assert not above


@pytest.mark.slow
@pytest.mark.parametrize("selection", SELECTIONS, ids=["quick", "uv"])
def test_the_tests_pass(lowest_python, selection):
    run(lowest_python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *selection)
