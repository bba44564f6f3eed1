"""The recipe's repair, metadata and smoke test, on upstream's own wheels. These were not built here."""

import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

from felloe.errors import MissingError
from felloe.recipe.loader import load_recipe
from felloe.targets import MACOS_ARM64
from felloe.tools.cctools import macos_tools
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import foreign_target
from felloe.wheels.repair.wheel import repair_wheel
from tests.support.cli import felloe
from tests.support.published import published_wheel
from tests.support.tensorflow import MINORS, plan, plans, python_with, requirements_of, supplied

RELEASES = [release.version for release in load_recipe("tensorflow-text").recipe.releases]

POETRY_PROJECT = """
[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = "~3.9"
tensorflow-text = {{ path = "{wheel}" }}
"""


def official(release, platform="linux-x86_64"):
    return published_wheel(f"tensorflow-text=={release}", platform)


def repaired(release, folder, platform="linux-x86_64"):
    settings = plan(release.rpartition(".")[0], release=release).spec.repair
    requires = [(name, line) for name, lines in settings.requires.items() for line in lines or ("",)]
    result = repair_wheel(
        official(release, platform),
        folder,
        exclude=settings.exclude,
        requires=requires,
        signing_tools=macos_tools,
    )
    assert result.bundled == ()
    return result.path


def resolve(requirements, target, alone=False):
    fetcher = Fetcher.standalone()
    pins = supplied(fetcher, lambda: fetcher.package_pins(requirements, target, alone=alone))
    return {pin.name: pin.version for pin in pins}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.slow
def test_a_repaired_wheel_passes_the_smoke_test(release, tmp_path):
    result = felloe("verify", "tensorflow-text", "--wheel", repaired(release, tmp_path), "--json")

    (artifact,) = result.json["artifacts"]
    assert (artifact["release"], artifact["verified"]) == (release, "tested")
    assert "also needs" not in result.err
    assert "warning" not in result.err


@pytest.mark.slow
def test_a_repaired_macos_wheel_gets_the_tag_that_its_binaries_need(tmp_path):
    wheel = repaired("2.8.2", tmp_path, "macos-x86_64")

    result = felloe("verify", "tensorflow-text", "--wheel", wheel, "--json")

    assert wheel.name.endswith("macosx_10_15_x86_64.whl")  # Upstream's says 10.9.
    assert result.json["artifacts"][0]["verified"] == "inspected"


@pytest.mark.slow
def test_the_smoke_test_fails_on_wrong_tokens(tmp_path):
    wheel = repaired("2.8.2", tmp_path / "repaired")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "tree")
    with open(tmp_path / "tree/tensorflow_text/__init__.py", "a") as module:
        module.write("\nUnicodeScriptTokenizer = WhitespaceTokenizer\n")
    subprocess.run([sys.executable, "-m", "wheel", "pack", tmp_path / "tree"], check=True)

    result = felloe("verify", "tensorflow-text", "--wheel", next(tmp_path.glob("*.whl")), code=1)

    assert "The Unicode script tokenizer gave" in result.err


def test_2_8_1_resolves_for_apple_silicon_only_once_rewritten(tmp_path):
    def needed_by(wheel):
        return [line for line in requirements_of(wheel) if "extra ==" not in line]

    target = foreign_target("3.9", MACOS_ARM64)
    with pytest.raises(MissingError, match=r"Cannot resolve .*tensorflow"):
        resolve(needed_by(official("2.8.1")), target, alone=True)

    versions = resolve(needed_by(repaired("2.8.1", tmp_path)), target)
    assert versions["tensorflow-macos"] == "2.8.0"
    assert not {"tensorflow", "tf-keras"} & set(versions)


@pytest.mark.slow
def test_2_8_1_locks_with_poetry_only_once_rewritten(tmp_path, test_cache):
    python = python_with(["poetry>=2,<3"], tmp_path)
    settings = {"POETRY_CACHE_DIR": str(test_cache / "poetry"), "POETRY_KEYRING_ENABLED": "false"}
    env = {**os.environ, **settings, "POETRY_VIRTUALENVS_CREATE": "false"}

    def lock(wheel):
        (tmp_path / "pyproject.toml").write_text(POETRY_PROJECT.format(wheel=wheel))
        return subprocess.run([python, "-m", "poetry", "lock"], env=env, capture_output=True, text=True)

    assert "version solving failed" in lock(official("2.8.1")).stderr

    locking = lock(repaired("2.8.1", tmp_path))
    assert locking.returncode == 0, locking.stderr
    locked = {
        it["name"]: it["version"] for it in tomllib.loads((tmp_path / "poetry.lock").read_text())["package"]
    }
    assert [locked[name][:4] for name in ("tensorflow", "tensorflow-macos", "tensorflow-aarch64")] == [
        "2.8."
    ] * 3


@pytest.mark.slow
@pytest.mark.parametrize("tf", MINORS)
def test_every_cell_resolves_for_its_platform(tf):
    for planned in plans(tf, "all", "all"):
        spec, target = planned.spec, foreign_target(planned.cell.python, planned.cell.platform)
        of_the_wheel = [line for lines in spec.repair.requires.values() for line in lines]

        versions = resolve([*planned.requires, *spec.test.requires, *of_the_wheel], target)

        assert versions[Requirement(planned.requires[0]).name].startswith(f"{tf}."), planned.title
