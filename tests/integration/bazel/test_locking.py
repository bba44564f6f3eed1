"""Repositories that the workspace gives no hash for, and patches of repositories, under real Bazel."""

import json
import os
import re
from pathlib import Path

import pytest

from felloe.recipe.loader import load_recipe
from felloe.store.cache import Cache
from tests.support.isolation import NO_NETWORK
from tests.support.plain import write_files
from tests.support.server import serving
from tests.support.sources import git_daemon
from tests.support.tiny import Tiny, edit
from tests.support.upstream import LIBRARY, Upstream, header

PROVISION = ("--until", "provision")


@pytest.fixture
def upstream(tmp_path):
    tiny = Tiny(tmp_path)
    edit(tiny.toml, "downloads = false", "")
    with serving() as server, git_daemon(tmp_path / "served") as daemon:
        yield Upstream(tiny, server, daemon)


def lose_snapshots(upstream):
    """As on another machine, which has only the lock file."""
    for pin in upstream.pins().values():
        if "file" in pin:
            (Cache().area("downloads") / pin["sha256"]).unlink()


@pytest.mark.slow
def test_a_moved_tag_is_refused_until_it_is_pinned_anew_and_then_builds_again(upstream):
    tiny = upstream.tiny
    upstream.declare("git_repository", "moving", remote=upstream.publish("moving"), tag="v1")
    first, lock = upstream.commits["moving"], tiny.folder / "felloe.lock"
    tiny.run("--until", "build")
    locked = lock.read_text()

    upstream.publish("moving")
    assert tiny.run("--until", "build").err.endswith("up to date\n")
    lose_snapshots(upstream)
    tiny.append(tiny.source / "answer.c", "// Another build.")
    refusal = tiny.run(*PROVISION, code=1).err
    assert f"pinned   commit {first}" in refusal
    assert f"received commit {upstream.commits['moving']}" in refusal
    assert lock.read_text() == locked

    edit(tiny.source / "answer.c", "\n// Another build.\n", "")
    assert re.search(r"build .*changed: .*unhashed downloads", tiny.run("--until", "build", "--refresh").text)
    assert upstream.pins()["moving"]["commit"] == upstream.commits["moving"]


@pytest.mark.slow
def test_a_snapshot_never_stands_for_a_rule_that_has_changed(upstream):
    tiny, workspace = upstream.tiny, upstream.tiny.source / "WORKSPACE"
    remote = upstream.publish("dep", {"dep.h": header("dep")})
    first = upstream.commits["dep"]
    upstream.declare("new_git_repository", "dep", remote=remote, commit=first, build_file="//:library.txt")
    tiny.run(*PROVISION)
    before = upstream.pins()["dep"]

    tiny.append(tiny.source / "answer.c", "// No rule reads this.")
    tiny.run(*PROVISION, "--offline", "--locked")
    tiny.append(tiny.source / "library.txt", "# Its rule reads this.")
    assert "definitions have changed" in tiny.run(*PROVISION, "--offline", code=3).err
    assert "dep is pinned anew" in tiny.run(*PROVISION).err
    assert upstream.pins()["dep"]["sha256"] != before["sha256"]

    upstream.publish("dep", {"dep.h": header("dep")})
    edit(workspace, first, upstream.commits["dep"])
    assert f"repository dep at {upstream.commits['dep']}" in tiny.run(*PROVISION, "--locked", code=2).err


@pytest.mark.slow
def test_a_changed_download_is_refused(upstream):
    upstream.declare("generated", "generated", url=upstream.unhashed("list", header("generated").encode()))
    upstream.tiny.run(*PROVISION)
    lose_snapshots(upstream)
    upstream.unhashed("list", header("generated").encode())
    assert "generated does not match its pin" in upstream.tiny.run(*PROVISION, "--locked", code=1).err


@pytest.mark.slow
def test_fetch_finds_a_rule_that_downloads_by_a_script(upstream):
    tiny, server = upstream.tiny, upstream.server
    server.files["/scripted.h"] = header("scripted").encode()
    upstream.declare("scripted", "scripted", url=f"{server.url}/scripted.h")
    assert tiny.run("--json", command="fetch").json["complete"]
    assert upstream.pins()["scripted"]["file"] == "scripted.tar"
    upstream.vanish()
    tiny.run("--until", "build", "--offline", "--locked", prefix=NO_NETWORK)


@pytest.mark.slow
def test_bazel_gets_a_git_where_the_machine_has_none_and_a_dead_remote_is_named(upstream, tmp_path):
    upstream.declare("git_repository", "dep", remote=upstream.publish("dep"), branch="main")
    upstream.declare("git_repository", "gone", remote=f"{upstream.daemon.url}/gone", branch="main")
    write_files(tmp_path, {"bin/git": "#!/bin/sh\nexit 1\n"})
    (tmp_path / "bin/git").chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    assert f"{upstream.daemon.url}/gone" in upstream.tiny.run(*PROVISION, env=env, code=3).err
    upstream.publish("gone")
    upstream.tiny.run(*PROVISION, env=env)
    assert upstream.pins()["dep"]["commit"] == upstream.commits["dep"]


@pytest.mark.slow
def test_a_patch_of_a_local_repository_needs_no_downloads_and_must_apply(upstream):
    tiny = upstream.tiny
    edit(tiny.toml, "stubs =", "downloads = false\nstubs =")
    write_files(tiny.source / "vendored", {"local.h": "#define LOCAL 0\n"})
    upstream.declare("new_local_repository", "local", path="vendored", build_file_content=LIBRARY)
    edits = 'reason = "Why."\n[[edits]]\nfiles = "local.h"\nfind = "L 0"\nreplace = "L 1"\n'
    patch = write_files(tiny.recipe / "patches", {"one.toml": edits}) / "one.toml"
    upstream.patch("local", ("one.toml", ""))
    upstream.patch("absent", ("one.toml", ""))
    assert "absent" not in tiny.run("--until", "build").err
    edit(patch, "Why.", "Better words.")
    assert tiny.run("--until", "build").err.endswith("up to date\n")
    edit(patch, "L 0", "L 2")
    assert "Patch @local:one.toml does not apply" in tiny.run("--until", "build", code=1).err


@pytest.mark.slow
@pytest.mark.parametrize("version", ["4.2.2", "6.5.0", "7.4.1"])
def test_each_bazel_gives_the_same_pins_again_and_builds_from_them(upstream, version):
    tiny = upstream.tiny
    edit(tiny.toml, 'version = "5.4.1"\naccepts = ">=4.2,<7"', f'version = "{version}"')
    upstream.declare_every_kind()
    if version == "7.4.1":  # Its own toolchains load these two.
        tiny.append(tiny.recipe / "bazelrc.j2", "common --noenable_bzlmod")
        skylib = load_recipe("labmaze").recipe.bazel.modules["bazel_skylib"].source[0]
        place = "\n".join(
            f"{key} = {json.dumps(getattr(skylib, key))}" for key in ("debian", "file", "sha256")
        )
        tiny.append(
            tiny.toml,
            f"""
            [[bazel.repositories.bazel_skylib.source]]
            {place}
            [bazel.repositories.rules_python.files]
            "python/BUILD" = ""
            "python/defs.bzl" = "py_binary, py_test = native.py_binary, native.py_test"
            """,
        )
    tiny.run(*PROVISION)
    upstream.assert_pinned()
    lose_snapshots(upstream)
    tiny.run("--locked", command="fetch")
    upstream.vanish()
    artifact = tiny.build("--offline", "--locked", prefix=NO_NETWORK)
    upstream.assert_recorded(artifact)
    assert f'"version": "{version}"' in Path(artifact["manifest"]).read_text()
