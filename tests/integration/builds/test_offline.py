"""Bazel's own downloads, the lock file, and bundles."""

import shutil
from pathlib import Path

import pytest

from felloe.store.cache import Cache
from felloe.system.files import remove
from tests.support.isolation import NO_NETWORK
from tests.support.plain import sha256
from tests.support.server import serving, tar_of
from tests.support.sources import git_daemon
from tests.support.tiny import Tiny, allow, depend_on, edit
from tests.support.upstream import Upstream


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def daemon(tmp_path):
    with git_daemon(tmp_path / "served") as running:
        yield running


def test_fetched_bundled_and_built_with_no_network(tmp_path, server, daemon):
    tiny = Tiny(tmp_path / "online")
    hashes = {
        "plain": depend_on(tiny, server, "plain"),
        "moved": depend_on(tiny, server, "moved", listed_at="dead"),
    }
    mirror = f'mirrors = [{{ sha256 = "{hashes["moved"]}", urls = ["{server.url}/moved.tar.gz"] }}]'
    edit(tiny.toml, "downloads = false", mirror)
    upstream = Upstream(tiny, server, daemon)
    upstream.declare_every_kind()
    server.files["/tiny.tar.gz"] = tar_of(tiny.source)
    edit(tiny.toml, "http://127.0.0.1:1", server.url)
    tiny.run("--bundle", tmp_path / "tiny.bundle", command="fetch", source=False)
    pins = upstream.pins()
    archives = {name: pin["sha256"] for name, pin in pins.items() if "file" not in pin}
    assert archives == {**hashes, "hashed": upstream.hashes["hashed"]}
    upstream.assert_pinned()
    upstream.vanish()

    away = {
        "source": False,
        "cwd": tmp_path,
        "env": {"FELLOE_CACHE": tmp_path / "cache"},
        "prefix": NO_NETWORK,
    }
    assert f"nothing was fetched for {server.url}/tiny.tar.gz" in tiny.run("--offline", code=3, **away).err
    artifact = tiny.build("--offline", "--locked", "--bundle", "tiny.bundle", **away)
    assert (artifact["verified"], artifact["compiled"]) == ("tested", 2)
    upstream.assert_recorded(artifact)
    sbom = Path(artifact["path"] + ".cdx.json").read_text()
    assert all(digest in sbom for digest in [*hashes.values(), sha256(server.files["/tiny.tar.gz"])])

    # With one archive gone from both of the places that hold it, that one is named.
    (tmp_path / "cache/downloads" / hashes["plain"]).unlink()
    shutil.rmtree(tmp_path / "cache/bazel/repositories")
    tiny.append(tiny.recipe / "bazelrc.j2", "build --copt=-w")
    assert "Bazel's repository plain is not in the cache" in tiny.run("--offline", code=3, **away).err


@pytest.mark.slow
def test_locked_download_whose_address_holds_a_secret(tmp_path, server):
    tiny = Tiny(tmp_path)
    pin = depend_on(tiny, server, "private", query="?auth=S3cretValue")
    edit(tiny.toml, "downloads = false", "")
    printed = tiny.run(command="fetch").text
    assert "private.tar.gz?auth=***" in (tmp_path / "felloe.lock").read_text()
    # As on another machine, which has only the lock file's masked address.
    remove(Cache().area("downloads") / pin)
    remove(Cache().area("bazel") / "repositories/content_addressable/sha256" / pin)
    printed += tiny.run("--locked", command="fetch").text
    assert (Cache().area("downloads") / pin).exists()
    assert "S3cretValue" not in printed


def test_downloads_stay_off_unless_the_recipe_allows_them(tmp_path, server):
    tiny = Tiny(tmp_path)
    pin = depend_on(tiny, server, "loose")
    assert "was not fetched beforehand" in tiny.run(code=1).err
    assert not server.requests
    edit(tiny.toml, "downloads = false", "")
    # Bazel itself refuses plain HTTP without a hash.
    (tmp_path / "loose.tar.gz").write_bytes(server.files["/loose.tar.gz"])
    edit(tiny.source / "WORKSPACE", f'sha256 = "{pin}", url = "{server.url}', f'url = "file://{tmp_path}')
    assert f'sandbox.read = ["{tmp_path}/loose.tar.gz"]' in tiny.run("--until", "provision", code=1).err
    allow(tiny.toml, "read", tmp_path / "loose.tar.gz")
    assert "Bazel's repository loose has no hash in the workspace" in tiny.run("--until", "provision").err
    assert f'received = "{pin}"' in (tmp_path / "felloe.lock").read_text()


def test_dead_download_is_named(tmp_path, server):
    tiny = Tiny(tmp_path)
    depend_on(tiny, server, "gone", listed_at="dead")
    edit(tiny.toml, "downloads = false", "")
    assert f"{server.url}/dead.tar.gz: HTTP 404" in tiny.run(code=3).err
