"""`doctor RECIPE`, with an empty cache, and a loopback server as every source and channel."""

import re
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.plain import write_files
from tests.support.server import serving, tar_of
from tests.support.sources import commit, git, only_index, serve_sdist

RECIPE = """\
schema = 3
name = "demo"
python = ["3.13"]
releases = [{ version = "1.0" }]
parameters.tf = { help = "", default = "1" }
needs.disk_mb = 1
build.requires = ["setuptools"]
test.commands = [["true"]]
bazel = { version = "5.4.1", downloads = false }
"""


@pytest.fixture
def server(tmp_path):
    subdirs = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64")
    files = {f"/conda-forge/{subdir}/repodata.json": b"{}" for subdir in subdirs}
    source = write_files(tmp_path / "empty", {"a": ""})
    with serving({**files, "/demo.tar.gz": tar_of(source)}) as server:
        serve_sdist(server, source, "setuptools", "1.0")
        yield server


def doctor(server, *words, source=None, extra="", code=0, env=None):
    source = source or f"{{ url = '{server.url}/absent' }}, {{ url = '{server.url}/demo.tar.gz' }}"
    write_files(Path(), {"recipes/demo/recipe.toml": f"{RECIPE}source = [{source}]\n{extra}"})
    write_files(Path(), {"condarc": f"mirrored_channels: {{conda-forge: ['{server.url}/conda-forge']}}"})
    variables = {"FELLOE_CACHE": Path("cache").absolute(), "MAMBARC": "condarc", **only_index(server)}
    return felloe("doctor", "demo", *words, env={**variables, **(env or {})}, code=code)


def ids(result):
    return [finding["id"] for finding in result.json["findings"]]


@pytest.mark.more
def test_passed_checks_are_shown_and_nothing_is_kept(server):
    out = doctor(server, "--tf", "2.8").out
    assert out.startswith("demo 1.0, tf 2.8, Python 3.13")
    passed = re.findall(r"^  ok  (\S+(?: \S+)?)  ", out, re.MULTILINE)
    assert {"memory", "disk", "compiler", "bazel", "source", "conda-forge", "package index"} <= set(passed)
    assert f"{server.url}/demo.tar.gz can be reached" in out
    assert not Path("felloe.lock").exists()
    assert not list(Path("cache").glob("downloads/*"))


@pytest.mark.more
def test_the_recipes_mirrors_are_asked(server, monkeypatch):
    mirrors = [
        f"{{ sha256 = '{digit * 64}', urls = ['{server.url}/{name}'] }}"
        for digit, name in (("a", "demo.tar.gz"), ("b", "gone.zip"))
    ]
    monkeypatch.setitem(
        globals(),
        "RECIPE",
        RECIPE.replace("false }", f"true, targets = ['//:a'], mirrors = [{', '.join(mirrors)}] }}"),
    )
    (finding,) = doctor(server, "--json").json["findings"]
    assert (finding["id"], finding["severity"]) == ("mirror-unreachable", "warning")
    assert "gone.zip" in finding["message"]


@pytest.mark.more
def test_every_fault_is_reported_in_one_run(server):
    server.files.clear()
    extra = "needs.memory_mb = 999999999\ntools.programs = ['no-such-program']"
    result = doctor(server, "--bazel", "./absent", "--json", extra=extra, code=1)
    assert ids(result) == [
        *("low-memory", "missing-program", "bazel-unusable", "source-unreachable"),
        *("channel-unreachable", "channel-unreachable"),
    ]
    assert "HTTP 404" in result.json["findings"][3]["message"]
    assert all(finding["fix"] for finding in result.json["findings"])


def test_offline_asks_nobody_and_knows_what_is_cached(server, tmp_path):
    assert ids(doctor(server, "--offline", "--json", code=1)) == ["source-not-cached", "tools-not-cached"]
    assert server.requests == []
    felloe("build", "demo", "--until", "fetch", env={"FELLOE_CACHE": tmp_path / "cache"})
    assert ids(doctor(server, "--offline", "--json", code=1)) == ["tools-not-cached"]


def test_locked_needs_pins(server):
    assert ids(doctor(server, "--locked", "--json", code=1)) == ["unpinned-source", "tools-not-pinned"]


@pytest.mark.more
def test_a_git_source_needs_git_and_an_unmoved_tag(server, tmp_path):
    pinned = commit(tmp_path / "upstream", {"a": "1"})
    git(tmp_path / "upstream", "tag", "v1")
    source = f"{{ git = '{(tmp_path / 'upstream').as_uri()}', tag = 'v1', commit = '{pinned}' }}"
    assert ids(doctor(server, "--json", source=source)) == []
    assert "conda-forge's git" in doctor(server, source=source, env={"PATH": tmp_path}).out
    files, server.files = server.files, {}
    assert "git-missing" in ids(doctor(server, "--json", source=source, env={"PATH": tmp_path}, code=1))
    server.files = files
    commit(tmp_path / "upstream", {"a": "2"})
    git(tmp_path / "upstream", "tag", "--force", "v1")
    assert f"not the pinned {pinned}" in doctor(server, source=source, code=1).out


@pytest.mark.parametrize("words", [["labmaze", "--env", "."], ["--offline"]])
def test_the_two_kinds_of_flags_do_not_mix(words):
    assert "with a recipe" in felloe("doctor", *words, code=2).err
