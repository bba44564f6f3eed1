"""./invoke's care of .venv. Most Pythons here are fakes, since real ones do not fail to order."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import ROOT
from tests.support.server import serving
from tests.support.services import conda_prefix

# Answers what ./invoke asks of a Python. Its pip fails while the file `fails-NAME` exists.
FAKE_PYTHON = """#!/bin/sh
case "$*" in
  -V) echo "Python {version}.0" ;;
  "-I -c "*) echo "{version} {name}"; [ {version} != 3.9 ] ;;
  "-m venv --clear "*)
    rm -rf "$4"; mkdir -p "$4/bin"
    ln -s "{path}" "$4/bin/python"; ln -s python "$4/bin/pip" ;;
  "-m pip install "*)
    echo {name} >>installs
    echo "WARNING: said by pip" >&2
    [ ! -e fails-{name} ] || exit 1
    printf '#!/bin/sh\\necho {name}\\n' >.venv/bin/invoke; chmod +x .venv/bin/invoke ;;
esac
"""


def python(name, version):
    path = Path("bin", name).absolute()
    path.write_text(FAKE_PYTHON.format(name=name, version=version, path=path))
    path.chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def _checkout(_own_folder):
    shutil.copy(ROOT / "invoke", ".")
    Path("pyproject.toml").write_text("first")
    Path("bin").mkdir()
    for tool in ("cat", "chmod", "cksum", "dirname", "ln", "mkdir", "rm", "tr"):
        Path("bin", tool).symlink_to(shutil.which(tool))
    python("python3", "3.15")


def invoke(code=0, **env):
    """The name of the Python that ran, or the error."""
    env["PATH"] = str(Path("bin").absolute())
    done = subprocess.run(["./invoke", "cache"], env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout.strip()


def test_it_installs_once_and_again_when_the_dependencies_change():
    assert invoke() == invoke() == "python3"
    Path("pyproject.toml").write_text("second")
    invoke()
    assert Path("installs").read_text().split() == ["python3", "python3"]


def test_a_failed_install_leaves_nothing_and_another_python_is_tried():
    Path("fails-python3").touch()
    assert "FELLOE_PYTHON" in invoke(code=3)
    assert not Path(".venv").exists()
    python("python3.12", "3.12")
    assert invoke() == "python3.12"


def test_what_pip_says_is_shown_only_if_it_fails():
    Path("fails-python3").touch()
    assert "said by pip" in invoke(code=3)
    Path("fails-python3").unlink()
    env = {"PATH": str(Path("bin").absolute())}
    done = subprocess.run(["./invoke", "cache"], env=env, capture_output=True, text=True, check=True)
    assert done.stderr == f"Setting up {Path('.venv').absolute()}\n"


def test_a_half_made_environment_is_replaced():
    subprocess.run([python("python3.15", "3.15"), "-m", "venv", "--clear", ".venv"], check=True)
    Path("fails-python3.15").touch()
    assert invoke() == "python3"


def test_felloe_python_is_obeyed_even_when_there_is_an_environment():
    invoke()
    mine = python("mine", "3.12")
    assert invoke(FELLOE_PYTHON=mine) == invoke(FELLOE_PYTHON=mine) == invoke() == "mine"
    assert Path("installs").read_text().split() == ["python3", "mine"]
    for wrong in (python("old", "3.9"), "/absent/python"):
        assert f"FELLOE_PYTHON is {wrong}" in invoke(code=3, FELLOE_PYTHON=wrong)
    assert invoke() == "mine"


def test_a_working_environment_outlives_a_failed_refresh():
    invoke()
    Path("pyproject.toml").write_text("second")
    Path("fails-python3").touch()
    assert "Check the network" in invoke(code=3)
    Path("pyproject.toml").write_text("first")
    assert invoke() == "python3"


@pytest.mark.parametrize("lost", [".venv/bin/invoke", ".venv/bin/python"])
def test_a_damaged_environment_is_mended(lost):
    invoke()
    Path(lost).unlink()
    assert invoke() == "python3"
    assert Path(lost).exists()


def test_an_upgrade_of_its_python_is_noticed():
    invoke()
    python("python3", "3.16")
    invoke()
    assert len(Path("installs").read_text().split()) == 2


@pytest.fixture
def only_python_3_9():
    """The variables of a machine whose one Python is a real 3.9, for a copy of the whole project."""
    Path("bin/python3").unlink()
    Path("bin/python3").symlink_to(conda_prefix("python-3.9", ["python 3.9.* *_cpython"]) / "bin/python")
    for name in ("src", "recipes", "patches"):
        shutil.copytree(ROOT / name, name)
    for name in ("pyproject.toml", "tasks.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, name)
    return {**os.environ, "PATH": str(Path("bin").absolute())}


@pytest.mark.slow
def test_python_3_9_installs_a_newer_one_once(only_python_3_9):
    def run():
        done = subprocess.run(["./invoke", "recipes"], env=only_python_3_9, capture_output=True, text=True)
        assert (done.returncode, "tensorflow-text" in done.stdout) == (0, True), done.stderr
        return done.stderr

    assert "Installing Python 3.13" in run()
    assert run() == ""
    shutil.rmtree(".venv")
    assert "Installing Python" not in run()


@pytest.mark.slow
def test_it_asks_the_users_mirror_and_names_a_command_if_that_fails(only_python_3_9):
    with serving() as mirror:
        env = {**only_python_3_9, "CONDA_CHANNEL_ALIAS": mirror.url.replace("//", "//me:hunter22@")}
        done = subprocess.run(["./invoke", "recipes"], env=env, capture_output=True, text=True)
    assert mirror.requests
    assert (done.returncode, "brew install python@3.13" in done.stderr) == (3, True), done.stderr
    assert "hunter22" not in done.stderr
    assert not Path(".python").exists()
