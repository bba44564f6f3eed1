"""A set is proven, written and installed as a whole."""

import json
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.pylock import Pylock

from tests.support.cli import felloe
from tests.support.isolation import NO_NETWORK
from tests.support.sets import (
    build,
    commit,
    install_as_printed,
    lacking,
    project,
    refusal,
    requirements,
    run,
    uv,
)
from tests.support.small_index import sdist_recipe, source_tree

HERE = "{}.{}".format(*sys.version_info)
NOWHERE = {"PIP_INDEX_URL": "http://127.0.0.1:1/simple", "PIP_FIND_LINKS": None}
BY_PLATFORM = "import sys; REQUIRES = ['on-mac'] if sys.platform == 'darwin' else []"


def names(result):
    return sorted(Path(artifact["path"]).name for artifact in result.json["artifacts"])


def pins_of(installed):
    return [line.split()[0] for line in Path(installed["path"]).read_text().splitlines() if "==" in line]


def test_missing_prints_one_grid_of_what_each_package_takes(index, env):
    index.sdist("plain")
    index.sdist("native", files={"fast.c": ""})
    index.wheel("native", tag="py3-none-win_amd64")
    requirements("plain", "native")
    platforms = "--platform=linux-x86_64,musllinux-x86_64,windows-x86_64"
    out = felloe("missing", "-r", "requirements.txt", "--python=3.13", platforms, env=env, code=1).out
    rows = [" ".join(line.split()) for line in out.splitlines()[-3:]]
    assert rows[0] == "package linux-x86_64 musllinux-x86_64 windows-x86_64 needed by"
    assert rows[1].startswith("native 1.0 native other machine - requirements.txt, line 2")
    assert rows[2].startswith("plain 1.0 pure pure pure")


def test_rust_for_a_platform_without_a_rust_needs_another_machine(index, env):
    index.sdist("rusty", builds_with=["maturin"])
    words = ["--package=rusty", "--python=3.13", "--platform=macos-arm64,windows-x86_64", "--json"]
    found = felloe("missing", *words, env=env, code=1).json["missing"]
    assert [wheel["kind"] for wheel in found] == ["native", "other-machine"]
    refused = felloe("build", *words[:2], "--platform=windows-x86_64", env=env, code=1)
    assert "felloe cannot compile Rust for windows-x86_64: " in refused.err


def test_a_wheelhouse_of_every_kind_of_source_installs_with_no_index(index, env):
    index.wheel("base")
    index.sdist("plain", requires=["in-git"], code="import in_git")
    pinned = commit(source_tree(Path("repository"), "in-git", "1.2", ["base"], code="import base"), "v1")
    source_tree(Path("vendor"), "in-folder")
    project(["plain"])
    requirements("-e .", f"in-git @ git+{Path('repository').absolute().as_uri()}@v1", "./vendor")
    (installed,) = build(env, "--wheelhouse", python=HERE).json["installs"]
    assert pins_of(installed) == ["base==1.0", "in-folder==1.0", "in-git==1.2", "plain==1.0"]
    assert pinned in Path("felloe.lock").read_text()
    assert (install_as_printed(installed, NOWHERE) / "in_git").is_dir()
    assert len(Pylock.from_dict(tomllib.loads(Path("dist/pylock.toml").read_text())).packages) == 4
    uv({**env, **NOWHERE}, "pip", "install", "--offline", "--target=by-uv", "-r", "dist/pylock.toml")
    assert Path("by-uv/base.py").exists()


@pytest.mark.slow
def test_pip_installs_the_pylock_of_a_wheelhouse(index, env):
    index.wheel("base")
    index.sdist("plain", requires=["base"], code="import base")
    requirements("plain")
    build(env, "--wheelhouse", python=HERE)
    run(sys.executable, "-m", "venv", "app")
    run("app/bin/pip", "install", "pip==26.3.*")
    run("app/bin/pip", "install", "-r", "dist/pylock.toml", env=NOWHERE)
    run("app/bin/python", "-I", "-c", "import plain")


@pytest.mark.slow
def test_sources_stay_pinned_until_they_change_and_travel_in_a_bundle(index, env, tmp_path):
    commit(source_tree(Path("repository"), "in-git", code="V = 1"), "v1")
    source_tree(Path("vendor"), "in-folder", code="V = 1")
    requirements(f"git+{Path('repository').absolute().as_uri()}", "./vendor")
    before = {artifact["recipe"]: artifact["sha256"] for artifact in build(env).json["artifacts"]}
    commit(source_tree(Path("repository"), "in-git", code="V = 2"), "v2")
    source_tree(Path("vendor"), "in-folder", code="V = 2")
    assert "vendor has changed" in refusal(env, "requirements.txt", "--locked", command="build")
    felloe("fetch", "-r", "requirements.txt", "--python=3.13", "--bundle=set.bundle", env=env)
    words = [
        "-r",
        "requirements.txt",
        "--python=3.13",
        "--offline",
        "--bundle=set.bundle",
        "--wheelhouse",
        "--json",
    ]
    Path("repository").rename("gone")
    again = felloe("build", *words, env={**env, "FELLOE_CACHE": tmp_path / "cache"}, prefix=NO_NETWORK)
    after = {artifact["recipe"]: artifact["sha256"] for artifact in again.json["artifacts"]}
    assert after["in-folder"] != before["in-folder"]


@pytest.mark.slow
def test_a_local_wheel_that_was_rebuilt_is_taken_anew(index, env):
    for text in ("old", "new"):
        index.wheel("local", code=f"V = '{text}'")
        next(index.folder.glob("simple/local/*.whl")).rename("local-1.0-py3-none-any.whl")
        requirements("./local-1.0-py3-none-any.whl")
        (installed,) = build(env).json["installs"]
        assert text in (install_as_printed(installed, env) / "local.py").read_text()


@pytest.mark.slow
def test_a_pure_sdist_is_built_once_with_no_compiler_and_its_proof_never_goes_down(index, env):
    index.sdist("plain")
    requirements("plain")
    others = "musllinux-aarch64,windows-x86_64,macos-arm64,linux-aarch64"
    result = build(env, f"--platform=linux-x86_64,{others}")
    assert (names(result), len(result.json["installs"])) == (["plain-1.0-py3-none-any.whl"], 5)
    (artifact,) = build(env, f"--platform={others}").json["artifacts"]
    manifest = json.loads(Path(artifact["manifest"]).read_text())
    assert (manifest["verified"], manifest.get("compiler", "")) == ("tested", "")
    assert [step["status"] for step in artifact["steps"] if step["name"] == "build"] == ["cached"]
    assert not {"gcc", "zig", "qemu"} & set(Path("felloe.lock").read_text().replace('"', " ").split())


@pytest.mark.slow
def test_a_script_that_asks_for_the_platform_is_told_the_targets(index, env):
    index.sdist("asking", static=False, before=BY_PLATFORM)
    index.sdist("on-mac")
    requirements("asking")
    assert lacking(env, "requirements.txt", "--platform=macos-arm64") == ["asking==1.0", "on-mac==1.0"]
    result = build(env, "--platform=linux-x86_64,macos-arm64,windows-x86_64")
    assert names(result)[:2] == ["asking-1.0-py3-none-any.whl", "asking-1.0-py3-none-macosx_11_0_arm64.whl"]
    assert [len(pins_of(installed)) for installed in result.json["installs"]] == [1, 2, 1]


@pytest.mark.slow
def test_sets_for_other_pythons_and_files_do_not_spoil_each_other(index, env):
    index.sdist(
        "asking", static=False, before="import sys; REQUIRES = ['late'] * (sys.version_info >= (3, 13))"
    )
    index.wheel("late")
    index.wheel("linter")
    requirements("asking")
    requirements("linter", name="dev.txt")
    (first,) = build(env, python="3.12").json["installs"]
    assert names(build(env)) == ["asking-1.0-cp313-none-any.whl"]
    (dev,) = build(env, file="dev.txt", python="3.12").json["installs"]
    assert (pins_of(first), pins_of(dev)) == (["asking==1.0"], ["linter==1.0"])
    assert (install_as_printed(first, env) / "asking").is_dir()
    assert len([*Path("dist").glob("pylock*.toml")]) == 3


@pytest.mark.slow
def test_an_undeclared_import_and_a_circle_are_no_failures_if_the_set_has_them(index, env):
    index.sdist("forgetful", code="import published, hen")
    index.wheel("published")
    index.sdist("above", requires=["forgetful"], code="import forgetful")
    index.sdist("hen", requires=["egg"], code="import egg")
    index.sdist("egg", requires=["hen"], code="import hen")
    requirements("above", "published", "hen")
    result = build(env)
    assert [artifact["verified"] for artifact in result.json["artifacts"]] == ["tested"] * 4
    assert "error" not in result.err
    requirements("forgetful")
    assert "No module named 'published'" in build(env, code=1).err


def test_a_lock_that_lacks_a_requirement_fails_and_withdraws_its_pins(index, env):
    index.wheel("web", requires=["core"])
    index.wheel("core")
    locked = {"_meta": {"sources": []}, "default": {name: {"version": "==1.0"} for name in ("web", "core")}}
    Path("Pipfile.lock").write_text(json.dumps(locked))
    build(env, file="Pipfile.lock")
    del locked["default"]["core"]
    Path("Pipfile.lock").write_text(json.dumps(locked))
    assert "requires core, and the set lacks it" in build(env, file="Pipfile.lock", code=1).err
    assert not [*Path("dist").iterdir()]


def test_two_packages_that_write_one_module_differently_are_reported(index, env):
    index.wheel("first", module="shared", code="A = 1")
    index.wheel("fork", module="shared", code="A = 2")
    requirements("first", "fork")
    assert "first and fork each install shared.py" in build(env).err


@pytest.mark.slow
def test_uvs_settings_for_builds_are_followed(index, env):
    index.wheel("tool", "1.0", code="OLD = True")
    index.wheel("tool", "2.0")
    index.wheel("unlisted")
    before = "import os, tool, unlisted; assert tool.OLD and os.environ['MODE'] == 'fast'"
    index.sdist("core", before=before, builds_with=["tool"])
    settings = 'build-constraint-dependencies = ["tool<2"]\nextra-build-dependencies.core = ["unlisted"]\n'
    project(["core"], f'[tool.uv]\n{settings}extra-build-variables.core.MODE = "fast"')
    build(env, file="pyproject.toml")


@pytest.mark.slow
def test_a_wheel_is_not_tested_beside_a_release_that_it_excludes(index, env, tmp_path):
    sdist_recipe(tmp_path, "low", index.sdist("low"))
    depends = 'depends = [{ recipe = "low", for = "test" }]'
    sdist_recipe(tmp_path, "high", index.sdist("high", requires=["low>=2"]), depends)
    assert (
        "low>=2 is required, and [[depends]] builds low 1.0" in felloe("build", "high", env=env, code=1).err
    )


@pytest.mark.parametrize("size", [10, 9 << 20], ids=["on disk", "in memory"])
def test_a_set_with_a_wheel_that_cannot_be_installed_is_refused(index, env, size):
    index.wheel("sound", code="#" * size)
    requirements("sound")
    assert pins_of(build(env).json["installs"][0]) == ["sound==1.0"]
    index.wheel("damaged", code="#" * size)
    wheel, page = (
        index.folder / "simple/damaged" / name for name in ("damaged-1.0-py3-none-any.whl", "index.html")
    )
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("damaged-1.0.data/nowhere/file", "")
    page.write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    requirements("sound", "damaged")
    assert "The set does not install" in build(env, code=1).err
