"""`build -r`, `[[depends]]` and `lock`, on projects whose backend takes no time."""

import json
import shlex
import signal
import subprocess
import sys
import time
import uuid
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import FELLOE, environment, felloe
from tests.support.fake_bazel import fake_bazel
from tests.support.isolation import NO_NETWORK, processes_in
from tests.support.small_index import sdist_recipe

SET = ["-r", "requirements.txt", "--python", "3.13"]
# Builds can meet only where they share a folder.
OPEN_SET = [*SET, "--no-sandbox"]


def ran(result):
    steps = {it["recipe"]: it["steps"] for it in result.json["artifacts"]}
    return {
        name for name in steps if any(it["name"] == "build" and it["status"] == "ran" for it in steps[name])
    }


def meeting(folder, own, other):
    """Code that goes on only once the other build has begun."""
    return f"""
        import pathlib, time
        pathlib.Path({str(folder / own)!r}).touch()
        for _ in range(1200):
            if pathlib.Path({str(folder / other)!r}).exists():
                break
            time.sleep(0.1)
        else:
            raise SystemExit("alone")
    """


@pytest.mark.slow
def test_a_set_is_built_side_by_side_installed_and_rebuilt_offline_from_a_bundle(index, tmp_path):
    index.wheel("app", requires=["top", "aside"])
    index.sdist("top", requires=["base"], code="import base; assert base.BUILT")
    index.sdist(
        "base", requires=["helper"], code="import helper; BUILT = True", before=meeting(tmp_path, "a", "b")
    )
    index.sdist("aside", before=meeting(tmp_path, "b", "a"))
    Path("requirements.txt").write_text("app\n")
    felloe("fetch", *OPEN_SET, "--bundle", "set.bundle", env=index.env)
    assert not Path("a").exists()
    result = felloe("build", *OPEN_SET, "--jobs=2", "--json", env=index.env)
    assert ran(result) == {"top", "base", "aside"}
    assert ran(felloe("build", *OPEN_SET, "--json", "--locked", env=index.env)) == set()

    (installed,) = result.json["installs"]
    assert installed["command"] in result.err
    pip = [sys.executable, "-m", *shlex.split(installed["command"]), "-q", "--target", "site"]
    subprocess.run(pip, env=environment(index.env), check=True)
    subprocess.run([sys.executable, "-c", "import app, top, aside"], cwd="site", check=True)

    index.folder.rename("gone")
    closed = {**index.env, "FELLOE_CACHE": tmp_path / "cache"}
    words = ["--locked", "--offline", "--bundle", "set.bundle", "--out", "again", "--json"]
    again = felloe("build", *OPEN_SET, *words, env=closed, prefix=NO_NETWORK)
    assert [it["sha256"] for it in again.json["artifacts"]] == [
        it["sha256"] for it in result.json["artifacts"]
    ]
    assert again.json["installs"][0]["packages"] == 5


def test_a_failure_stops_only_what_needs_it_and_says_how_to_go_on(index):
    index.sdist("broken", before="raise OSError(28, 'No space left on device')")
    index.sdist("above", requires=["broken"])
    index.wheel("moving", "1.0", code="OLD = True")
    index.wheel("moving", "2.0")
    index.sdist("sound", requires=["moving"], code="from moving import OLD")
    index.wheel("elsewhere", tag="cp313-cp313-win_amd64")
    Path("requirements.txt").write_text("above\nsound\nmoving<2\nelsewhere\n")
    result = felloe("build", *SET, "--jobs=2", "--json", "--build-number=7", env=index.env, code=1)
    failures = {it["recipe"]: it for it in result.json["failures"]}
    assert failures.keys() == {"broken", "above", "elsewhere"}
    assert failures["broken"]["causes"]
    assert "felloe new broken --release 1.0" in result.err
    assert "needs broken 1.0" in failures["above"]["message"]
    assert result.json["installs"] == []
    assert "pip install" not in result.text
    assert not [*Path("dist").glob("requirements-*"), *Path("dist").glob("pylock*")]
    (artifact,) = result.json["artifacts"]
    assert Path(artifact["path"]).name == "sound-1.0-7-py3-none-any.whl"
    assert json.loads(Path(artifact["manifest"]).read_text())["sha256"] == artifact["sha256"]
    assert b"Build: 7" in zipfile.ZipFile(artifact["path"]).read("sound-1.0.dist-info/WHEEL")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_set_that_is_killed_leaves_no_process_and_resumes(index, tmp_path, test_cache, number):
    index.sdist("first")
    for name in ("second", "third"):
        index.sdist(name, requires=["first"], before=meeting(tmp_path, name, "go"))
    Path("requirements.txt").write_text("second\nthird\n")
    command = [*FELLOE, "build", *OPEN_SET, "--jobs=2"]
    with subprocess.Popen(command, env=environment(index.env), stderr=subprocess.DEVNULL) as build:
        while build.poll() is None and not (Path("second").exists() and Path("third").exists()):
            time.sleep(0.1)
        build.send_signal(number)
    assert build.returncode == (130 if number == signal.SIGINT else -number)

    def left():
        folders = (tmp_path, *(test_cache / "felloe/work" / name for name in ("second-", "third-")))
        return [
            it
            for folder in folders
            for it in processes_in(folder)
            if "pytest" not in str(it.info) and "fork_server" not in str(it.info)
        ]

    deadline = time.monotonic() + 30
    while left() and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not left()
    Path("go").touch()
    assert ran(felloe("build", *OPEN_SET, "--json", env=index.env)) == {"second", "third"}


def test_products_serve_to_build_to_link_and_to_test(index, tmp_path):
    mark = uuid.uuid4().hex
    index.wheel("unlisted")
    sdist_recipe(
        tmp_path,
        "maker",
        index.sdist("maker", requires=["unlisted"], code=f"import unlisted; MARK = '{mark}'"),
    )
    sdist_recipe(tmp_path, "library", index.sdist("library", code=f"# {mark}"))
    program = """
        product = "program"
        build.commands = [["sh", "-c", "printf '#!/bin/sh\\\\necho spoken' >made; chmod +x made"]]
        build.artifact = "made"
    """
    sdist_recipe(tmp_path, "tool", index.sdist("tool"), program, test="pass")
    before = f"""
        import maker, os, subprocess
        assert maker.MARK in open(os.environ["LINKED"] + "/library/library/__init__.py").read()
        assert maker.MARK == "{mark}" and subprocess.check_output("tool") == b"spoken\\n"
    """
    tables = """
        build.env.LINKED = "{{ paths.linked }}"
        depends = [
            { recipe = "maker", for = "build" },
            { recipe = "../library", for = "link" },
            { recipe = "tool", for = ["build", "test"] },
        ]
    """
    test = "import importlib.util as it, library, os; assert not (os.system('tool') or it.find_spec('maker'))"
    sdist_recipe(tmp_path, "user", index.sdist("user", before=before), tables, test)
    result = felloe("build", "user", "library", "--jobs=1", "--json", env=index.env)
    assert [it["recipe"] for it in result.json["artifacts"]] == ["maker", "library", "user"]
    assert not list(Path("dist").glob("tool*"))


@pytest.mark.slow
def test_a_pure_wheel_is_published_once_and_proven_for_each_python(index):
    index.sdist("pure")
    result = felloe("build", "--package=pure", "--python=3.12,3.13", "--json", env=index.env)
    first, second = result.json["artifacts"]
    assert (first["path"], second["python"], second["verified"]) == (second["path"], "3.13", "tested")
    assert json.loads(Path(second["manifest"]).read_text())["python"] == "3.12"
    assert [it["without"] for it in result.json["installs"]] == [[], []]


@pytest.mark.slow
def test_bazel_is_built_by_its_recipe_for_the_cell_that_needs_it(index, tmp_path):
    """The recipe here makes a fake Bazel, which only tells its version."""
    version = f"5.{uuid.uuid4().int % 10**6}.0"
    program = 'product = "program"\nbuild.files = ["fake"]\nbuild.artifact = "fake"\n'
    program += 'build.commands = [["install", "{{ paths.recipe }}/fake", "fake"]]'
    folder = sdist_recipe(tmp_path, "bazel", index.sdist("bazel", version), program, "pass", version)
    (folder / "fake").write_bytes(fake_bazel(version))
    sdist_recipe(
        tmp_path, "user", index.sdist("user"), f'bazel = {{ version = "{version}", downloads = false }}'
    )
    result = felloe("build", "user", "--bazel-from=bootstrap", "--json", env=index.env)
    assert f"bazel {version}, " in result.err
    (artifact,) = result.json["artifacts"]
    assert json.loads(Path(artifact["manifest"]).read_text())["tools"]["bazel"][0]["version"] == version
