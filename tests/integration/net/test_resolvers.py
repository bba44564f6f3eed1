"""pip, uv and rattler against servers on loopback. These hold them to the wording that felloe reads."""

import json
import os
import sys
from pathlib import Path

import pytest

from felloe.errors import MissingError
from felloe.net import indexes
from felloe.net.indexes import index_settings, pip_settings
from felloe.store.cache import Cache
from felloe.system.report import Reporter
from felloe.targets import LINUX_X86_64
from felloe.tools import conda, conda_settings
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import foreign_target
from felloe.tools.uv_settings import resolver_variables
from tests.support.fake_bazel import write_program
from tests.support.index_samples import wheel
from tests.support.server import private_authority, serving

LOGIN = "me@corp:hunter,22"


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path):
    for name in [
        name for name in os.environ if name.startswith(("PIP_", "UV_", "SSL_", "REQUESTS_", "CURL_"))
    ]:
        monkeypatch.delenv(name)
    own = {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "UV_HTTP_RETRIES": "0"}
    # Nothing listens there, so that no test falls back on a real index.
    own |= {"PIP_INDEX_URL": "http://127.0.0.1:1/simple", "FELLOE_CACHE": str(tmp_path / "cache")}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    yield
    index_settings.cache_clear()
    pip_settings.cache_clear()
    conda_settings._settings.cache_clear()


@pytest.fixture
def files():
    file = wheel(Path("wheels"))
    page = f'<a href="/files/{file.name}">it</a>'.encode()
    return {"/simple/demo/": page, "/links": page, f"/files/{file.name}": file.read_bytes()}


@pytest.fixture
def resolve(monkeypatch):
    """Resolves a requirement under these variables, and downloads its file."""

    def run(requirement="demo", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        index_settings.cache_clear()
        pip_settings.cache_clear()
        fetcher = Fetcher.standalone()
        (pin,) = fetcher.package_pins([requirement], foreign_target("3.13", LINUX_X86_64))
        (Cache().area("downloads") / pin.sha256).unlink(missing_ok=True)
        return fetcher.package_file(pin).read_bytes()

    return run


def test_pip_lists_its_settings_as_felloe_reads_them(monkeypatch):
    Path("pip.conf").write_text(
        "[global]\nproxy = a\ncert = it's\n[install]\nproxy = b\nfind-links =\n c\n d\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    found = indexes.pip_settings.__wrapped__()  # Another test may have filled its cache.
    assert (found["proxy"], found["cert"], found["no-index"]) == ("b", "it's", "1")
    assert found["find-links"].split() == ["c", "d"]


def test_pip_names_its_default_index_in_its_help(monkeypatch):
    monkeypatch.delenv("PIP_INDEX_URL")
    default = indexes.pip_default_index()
    assert default.startswith("https://")
    assert default.endswith("/simple")


def test_named_index_with_a_wrong_password_and_then_the_right_one(files, resolve):
    with serving(files) as server:
        server.login = LOGIN
        named = {"UV_DEFAULT_INDEX": f"corp={server.url}/simple", "UV_INDEX_CORP_USERNAME": "me@corp"}
        with pytest.raises(MissingError, match="/simple/demo/: HTTP 401") as raised:
            resolve(**named, UV_INDEX_CORP_PASSWORD="Wrong-one")
        assert "password" in raised.value.fix
        assert "Wrong-one" not in raised.value.message
        assert resolve(UV_INDEX_CORP_PASSWORD="hunter,22") in files.values()


def test_find_links_with_a_login(files, resolve):
    with serving(files) as server:
        server.login = LOGIN
        with pytest.raises(MissingError, match="401") as raised:
            resolve(PIP_NO_INDEX="1", PIP_FIND_LINKS=f"{server.url}/links")
        assert "password" in raised.value.fix
        assert resolve(PIP_FIND_LINKS=server.url.replace("//", f"//{LOGIN}@") + "/links") in files.values()


def test_403_for_absent_pages(files, resolve):
    with serving(files) as server:
        server.absent = 403
        others = {"PIP_EXTRA_INDEX_URL": f"{server.url}/other", "PIP_FIND_LINKS": f"{server.url}/absent"}
        assert resolve(PIP_INDEX_URL=f"{server.url}/simple", **others) in files.values()


def test_uv_says_that_requirements_are_unsatisfiable_as_felloe_expects(files, resolve):
    with serving(files) as server, pytest.raises(MissingError, match="demo") as raised:
        resolve("demo>5", PIP_INDEX_URL=f"{server.url}/simple")
    assert "loosen the requirements" in raised.value.fix


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux can a test add to the system's store")
def test_uv_trusts_the_systems_store(files, resolve, tmp_path):
    with serving(files, private_authority(tmp_path / "trust")) as server:
        with pytest.raises(MissingError) as raised:
            resolve(PIP_INDEX_URL=f"{server.url}/simple")
        assert "certificate authority" in raised.value.fix
        assert resolve(SSL_CERT_DIR=str(tmp_path / "trust")) in files.values()
    assert resolver_variables(Fetcher.standalone().index)["UV_SYSTEM_CERTS"] == "1"


@pytest.mark.skipif(sys.platform != "linux", reason="macOS hides such variables from a shell script")
def test_uv_starts_a_python_that_needs_its_library_path(files, resolve, monkeypatch, tmp_path):
    """The script is a fake of a cluster's Python, which finds libpython only through the variable."""
    script = f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = {tmp_path} ] && exec {sys.executable} "$@"\n'
    write_program(tmp_path / "python", script.encode())
    fake = type("sys", (), {"executable": str(tmp_path / "python"), "version": sys.version})
    monkeypatch.setattr("felloe.tools.fetcher.sys", fake)
    with serving(files) as server:
        assert resolve(PIP_INDEX_URL=f"{server.url}/simple", LD_LIBRARY_PATH=str(tmp_path)) in files.values()


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux can a test add to the system's store")
def test_conda_mirror_with_a_private_authority_and_403_for_absent_pages(monkeypatch, tmp_path):
    record = {"name": "a", "version": "1", "build": "0", "build_number": 0, "sha256": "a" * 64}
    listings = {"noarch": {"packages": {"a-1-0.tar.bz2": record}}, "linux-64": {}}
    files = {f"/conda-forge/{name}/repodata.json": json.dumps(it).encode() for name, it in listings.items()}
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "trust"))
    with serving(files, private_authority(tmp_path / "trust")) as server:
        monkeypatch.setattr(conda, "channel_url", lambda: f"{server.url}/conda-forge")
        server.absent, server.login = 403, LOGIN
        with pytest.raises(MissingError, match="401") as raised:
            conda.solve(["a"], LINUX_X86_64, Cache(), Reporter())
        assert "login" in raised.value.fix
        server.login = ""
        assert [pin.file for pin in conda.solve(["a"], LINUX_X86_64, Cache(), Reporter())] == [
            "a-1-0.tar.bz2"
        ]
