"""Choosing and refusing a Bazel, through the command line. Nothing here compiles one."""

import os
import re
import time
from pathlib import Path

import pytest

from felloe.bazel.releases import nearest
from felloe.recipe.loader import load_recipe
from felloe.tools.fetcher import Fetcher
from tests.support.cli import felloe
from tests.support.fake_bazel import fake_bazel, write_program
from tests.support.native import FOREIGN_LINUX, HOST, compile_library
from tests.support.server import serving
from tests.support.tensorflow import MINORS, plan
from tests.support.tiny import Tiny, edit

DIST_RELEASES = ["3.7.2", "4.2.1", "4.2.2", "5.0.0", "5.1.1", "5.3.0", "6.1.0", "6.5.0"]
ON_APPLE_SILICON = ["plan", "tensorflow-text", "--tf", "2.7", "--python", "3.9", "--host", "macos-arm64"]


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FELLOE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def tiny(tmp_path):
    return Tiny(tmp_path)


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    with serving() as server:
        monkeypatch.setenv("FELLOE_BAZEL_MIRROR", server.url)
        yield server


def test_an_unknown_release_lists_the_known_ones():
    result = felloe("build", "bazel", "--release", "3.7.9", code=2)
    assert ", ".join(sorted([*DIST_RELEASES, "4.2.3"])) in result.err


def test_only_debians_release_is_marked_as_run():
    (recipe,) = felloe("recipes", "bazel", "--json").json["recipes"]
    run = [(cell["release"], cell["platform"]) for cell in recipe["cells"] if cell["proof"] != "not run"]
    assert run == [("4.2.3", "linux-x86_64")]
    assert {cell["release"] for cell in recipe["cells"] if cell["platform"] == "macos-arm64"} == {
        *DIST_RELEASES
    }


@pytest.mark.parametrize("tf", MINORS)
def test_a_bazel_that_tensorflow_text_accepts_can_be_compiled(tf):
    """Not always the preferred one: no hash of 5.4.1's dist archive is on record."""
    settings = plan(tf).spec.bazel
    assert nearest(settings.version, settings.accepts, DIST_RELEASES)


@pytest.mark.parametrize(
    ("flags", "version", "route", "reason"),
    [
        ("", "4.2.2", "official", "failing that: conda-forge"),
        ("--bazel-from conda-forge", "4.2.2", "conda-forge", "--bazel-from names it"),
        ("--bazel 3.7.2 --bazel-from rosetta", "3.7.2", "rosetta", "--bazel-from names it"),
        ("--bazel 3.7.2 --bazel-from bootstrap", "3.7.2", "bootstrap", "--bazel-from names it"),
        ("--bazel 3.7.2", "3.7.2", "conda-forge", "failing that: bootstrap"),
    ],
)
def test_the_routes_to_bazel_3_on_apple_silicon(empty_cache, flags, version, route, reason):
    (cell,) = felloe(*ON_APPLE_SILICON, *flags.split(), "--json").json["cells"]
    assert (cell["bazel"], cell["bazel_from"]) == (version, route)
    assert reason in cell["bazel_reason"]
    assert "build --cpu=darwin_arm64" in cell["bazelrc"]


def test_apple_silicon_has_no_official_bazel_3():
    result = felloe(*ON_APPLE_SILICON, "--bazel", "3.7.2", "--bazel-from", "official", code=2)
    assert "--bazel-from bootstrap or rosetta" in result.err


def test_an_intel_binary_on_apple_silicon_is_refused_with_the_way_to_use_it(tmp_path):
    binary = compile_library(tmp_path / "bazel", "int answer;", "macos-x86_64")
    binary.chmod(0o755)
    result = felloe(*ON_APPLE_SILICON, "--bazel", binary, code=2)
    assert "is for macos-x86_64, not macos-arm64" in result.err
    assert "--bazel-from rosetta" in result.err


def refused(tiny, cache, *flags):
    result = tiny.run(*flags, code=2)
    assert "fix:" in result.err
    assert not list(cache.glob("store/*"))
    assert not list(cache.glob("downloads/*"))
    return result.err


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (fake_bazel("7.4.1"), "is Bazel 7.4.1, and the recipe accepts >=4.2,<7"),
        (fake_bazel("no_version"), "felloe build bazel --release 4.2.3"),
        (b"#!/bin/sh\necho GNU Make 4.3\n", "does not report a Bazel version"),
        (b"#!/bin/sh\necho libgpr.so.29: cannot open >&2; exit 127\n", "does not run (libgpr.so.29"),
        (b"#!/bin/sh\ntouch ran # bazelbuild/bazelisk\n", "is Bazelisk"),
        (b"\x7fELF\x02\x01\x01\x00 cut short", "is a damaged program"),
        (b"", "does not run"),
    ],
    ids=["version", "no version", "other program", "lost library", "bazelisk", "cut short", "empty"],
)
def test_a_wrong_binary_is_refused_before_any_work(tiny, empty_cache, content, problem):
    assert problem in refused(tiny, empty_cache, "--bazel", write_program(tiny.folder / "bazel", content))
    assert not Path("ran").exists()


def test_a_binary_of_another_architecture_is_refused_before_any_work(tiny, empty_cache):
    binary = compile_library(tiny.folder / "bazel", "int answer;", FOREIGN_LINUX)
    binary.chmod(0o755)
    assert f"is for {FOREIGN_LINUX}, not {HOST}" in refused(tiny, empty_cache, "--bazel", binary)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--bazel 7.4.1", "accepts Bazel >=4.2,<7, not 7.4.1"),
        ("--bazel 5.4", "not a whole version"),
        ("--bazel ./nowhere", "no such file"),
        ("--bazel src/BUILD", "chmod"),
        ("--bazel src/BUILD --bazel-from official", "disagree"),
        ("--bazel-from oficial", "Did you mean official?"),
        ("--bazel-from rosetta", "is for Apple Silicon"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(tiny, empty_cache, flags, problem):
    assert problem in refused(tiny, empty_cache, *flags.split())


@pytest.mark.parametrize(("need", "word"), [("memory_mb", "memory"), ("disk_mb", "disk")])
def test_too_small_a_machine_is_reported_before_any_download(empty_cache, need, word):
    Path("recipe.toml").write_text(f'schema = 3\nextends = "bazel"\n[needs]\n{need} = 999999999\n')
    result = felloe("build", "./recipe.toml", "--release", "4.2.3", code=3)
    assert re.search(f"^error: .*bazel needs 999999999 MiB of {word}", result.err, re.MULTILINE)
    assert not list(empty_cache.glob("downloads/*"))


def test_missing_debian_packages_make_one_line(empty_cache, tmp_path, monkeypatch):
    write_program(tmp_path / "dpkg-query", b"#!/bin/sh\necho installed zip\necho not-installed velocity\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    result = felloe("build", "bazel", "--release", "4.2.3", code=3)
    (line,) = re.findall(r"apt-get install (.*)", result.err)
    assert {"velocity", "libgrpc++-dev", "openjdk-17-jdk-headless"} <= set(line.split())
    assert "zip" not in line.split()
    assert not list(empty_cache.glob("downloads/*"))


@pytest.mark.slow
def test_another_recipes_build_starts_the_bootstrap(tiny, mirror, monkeypatch):
    """The engine is the real one. The `bazel` recipe is a fake, of a release that nobody has."""
    version = f"4.99.{time.time_ns()}"
    folder = tiny.folder / "recipes" / "bazel"
    folder.mkdir(parents=True)
    write_program(folder / "fake", fake_bazel(version))
    place = next(place for place in load_recipe("bazel").recipe.overlays[0].source)
    (folder / "recipe.toml").write_text(f"""
        schema = 3
        compiler.native = "system"
        name = "bazel"
        product = "program"
        python = ["3.13"]
        releases = [{{ version = "{version}" }}]
        source = [{{ debian = "{place.debian}", file = "{place.file}", sha256 = "{place.sha256}" }}]
        build.files = ["fake"]
        build.commands = [["cp", "{{{{ paths.recipe }}}}/fake", "."]]
        build.artifact = "fake"
        test.commands = [["{{{{ paths.artifact }}}}", "--version"]]
    """)
    edit(tiny.toml, 'version = "5.4.1"\naccepts = ">=4.2,<7"', 'version = "4.99.0"\naccepts = "4.99"')

    first = tiny.run("--until", "provision")
    assert "conda-forge: it has no Bazel" in first.err
    assert f"bazel {version}, {HOST}" in first.err
    binary = f"/4.99.0/bazel-4.99.0-{HOST.replace('aarch', 'arm')}"
    assert [path for path, _ in mirror.requests] == [f"{binary}.sha256", binary]
    (cell,) = tiny.run("--json", command="plan").json["cells"]
    assert (cell["bazel"], cell["bazel_reason"]) == (version, "already pinned, from bootstrap")
    assert "Compiling Bazel" not in tiny.run("--until", "provision").err

    result = tiny.run("--bazel", "4.99.1", code=3)
    assert re.search(r"(?s)conda-forge: .*official: .*404.*bootstrap: .* no release ==4.99.1", result.err)


@pytest.mark.slow
def test_the_bazel_of_a_users_conda_environment_builds_and_is_left_alone(tiny):
    fetcher = Fetcher.standalone()
    prefix = fetcher.conda_install("users-environment", fetcher.conda_pins(["bazel ==5.4.1"]))
    helper = next(prefix.glob("share/bazel/install/*/process-wrapper"))
    os.utime(helper)  # To Bazel, a date so near is a sign of tampering.
    before = helper.stat().st_mtime, sorted(prefix.glob("share/bazel/*"))
    assert tiny.build("--bazel", prefix / "bin" / "bazel")["verified"] == "tested"
    assert (helper.stat().st_mtime, sorted(prefix.glob("share/bazel/*"))) == before


@pytest.mark.slow
def test_bazel_7_builds_a_workspace_with_felloes_toolchain(tiny):
    edit(tiny.toml, 'version = "5.4.1"\naccepts = ">=4.2,<7"', 'version = "7.4.1"')
    tiny.append(tiny.recipe / "bazelrc.j2", "common --noenable_bzlmod")
    # Bazel 7's own toolchains load these two.
    skylib = load_recipe("labmaze").recipe.bazel.modules["bazel_skylib"].source[0]
    tiny.append(
        tiny.toml,
        f"""
        [[bazel.repositories.bazel_skylib.source]]
        debian = "{skylib.debian}"
        file = "{skylib.file}"
        sha256 = "{skylib.sha256}"

        [bazel.repositories.rules_python.files]
        "python/BUILD" = ""
        "python/defs.bzl" = "py_binary, py_test = native.py_binary, native.py_test"
        """,
    )
    artifact = tiny.build("--bazel-from", "conda-forge")
    assert (artifact["verified"], artifact["compiled"]) == ("tested", 2)
    assert '"version": "7.4.1"' in Path(artifact["manifest"]).read_text()
