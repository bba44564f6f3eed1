"""Changes each kind of input in turn, and asserts which steps ran again."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest

import felloe
from felloe.store.cache import Cache
from tests.support.plain import sha256
from tests.support.server import serving, tar_of
from tests.support.tiny import Tiny, edit, steps_that_ran

ALL = ["patch", "build", "repair", "verify"]


def expect(tiny, steps, reason="", *words, **options):
    artifact = tiny.build(*words, **options)
    assert steps_that_ran(artifact) == steps
    reasons = [step["reason"] for step in artifact["steps"] if step["name"] in steps]
    assert not reason or reasons[0] == f"changed: {reason}"
    return artifact


@pytest.mark.slow
def test_inputs_that_need_no_compile(tmp_path):
    tiny = Tiny(tmp_path)
    first = expect(tiny, ALL)

    # None of these is an input.
    os.utime(tiny.source / "answer.c", (1, 1))
    tiny.append(tiny.toml, "# A comment.")
    edit(tiny.recipe / "patches/answer.patch", "off by one", "wrong")
    expect(tiny, [], "", "--jobs", "1", "--out", "elsewhere", "--remote-cache", "http://127.0.0.1:1")
    shutil.copytree(tiny.source, tmp_path / "moved")
    tiny.source = tmp_path / "moved"
    expect(tiny, [])

    tiny.append(tiny.recipe / "smoke_test.py", "assert tiny.__all__")
    expect(tiny, ["verify"], "tests")
    edit(tiny.toml, "[test]", '[test]\nrequires = ["six"]')
    expect(tiny, ["verify"], "tests, pins of test-packages")
    tiny.append(tiny.toml, '[repair]\nexclude = ["libnone*"]')
    # The check reads this key too.
    assert expect(tiny, ["repair", "verify"], "repair settings")["sha256"] == first["sha256"]
    edit(tiny.toml, "[repair]", '[repair]\nlibrary_paths = ["{{ paths.tools }}/lib"]')
    assert expect(tiny, ["repair"], "repair settings")["sha256"] == first["sha256"]
    tiny.append(tiny.toml, 'requires = { six = ["six>=1"] }')
    last = expect(tiny, ["repair", "verify"], "repair settings")

    name = Path(last["path"]).name
    (kept,) = (
        path
        for path in Cache().area("store").glob(f"repair-*/files/{name}")
        if sha256(path.read_bytes()) == last["sha256"]
    )
    kept.write_bytes(kept.read_bytes()[::-1])
    Path(last["path"]).write_text("damaged")
    assert sha256(Path(expect(tiny, ["repair"])["path"]).read_bytes()) == last["sha256"]

    tiny.append(tiny.source / "tiny/__init__.py", "EXTRA = 1")
    assert expect(tiny, ALL, "source")["compiled"] == 0


@pytest.mark.slow
def test_a_change_to_felloe_runs_the_steps_again(tmp_path):
    tiny = Tiny(tmp_path)
    first = expect(tiny, ALL)
    # The same felloe in another folder, and then with other code under the same version.
    copy = shutil.copytree(Path(felloe.__file__).parent, tmp_path / "pulled/felloe")
    pulled = {"PYTHONPATH": copy.parent}
    expect(tiny, [], env=pulled)
    edit(copy / "bazel/templates/felloe_toolchain/toolchain.bzl.j2", '"-g0", "-O2"', '"-g0", "-O0"')
    changed = expect(tiny, ALL, "felloe", env=pulled)
    assert (changed["compiled"], changed["sha256"] == first["sha256"]) == (2, False)
    assert expect(tiny, [])["sha256"] == first["sha256"]


@pytest.mark.slow
def test_inputs_of_the_compile(tmp_path):
    tiny = Tiny(tmp_path)
    expect(tiny, ALL)

    edit(tiny.recipe / "patches/answer.patch", "return 42;", "volatile int half = 21; return half * 2;")
    assert expect(tiny, ALL, "patches")["compiled"] == 1

    # The build runs, and what follows it does not where the wheel comes out the same.
    (tiny.source / "setup.py").chmod(0o755)
    expect(tiny, ["patch", "build"], "source")

    tiny.append(tiny.recipe / "bazelrc.j2", "build --copt=-O0")
    assert expect(tiny, ALL[1:], "bazelrc")["compiled"] == 2

    greeting = tomllib.loads(tiny.toml.read_text())["parameters"]["greeting"]["default"]
    expect(tiny, ALL[1:], "", "--greeting", f"{greeting}!")

    edit(tiny.toml, '"**/*.h"', '"**/*.h", "none"')
    expect(tiny, ["build"], "bazel, dependencies")

    edit(tiny.toml, 'requires = ["setuptools"]', 'requires = ["setuptools==75.1.0"]')
    expect(tiny, ALL[1:], "build, pins of build-packages")

    # A pin in the lock file, with the recipe unchanged.
    lock = Path("felloe.lock")
    newest, older = (line for line in lock.read_text().splitlines() if 'name = "setuptools"' in line)
    edit(lock, older, newest)
    expect(tiny, ["build"], "pins of build-packages")

    assert "build" in steps_that_ran(tiny.build("--bazel", "6.5.0"))
    tiny.append(tiny.toml, '[compiler]\ngcc = "9.5.*"')
    assert expect(tiny, ALL[1:])["compiled"] == 2

    archives = {}
    for name in ("/a", "/b"):
        tiny.append(tiny.source / "tiny/__init__.py", f"# {name}")
        archives[name] = tar_of(tiny.source)
    with serving(archives) as server:
        edit(
            tiny.toml,
            'url = "http://127.0.0.1:1/tiny.tar.gz"',
            f'url = "{server.url}/a"\nsha256 = "{sha256(archives["/a"])}"',
        )
        expect(tiny, ALL, "source", source=False)
        edit(
            tiny.toml, f'/a"\nsha256 = "{sha256(archives["/a"])}', f'/b"\nsha256 = "{sha256(archives["/b"])}'
        )
        expect(tiny, ALL, "source", source=False)
