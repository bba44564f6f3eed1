import hashlib
import os
from pathlib import Path

import pytest

from felloe.errors import MissingError, UsageError
from felloe.net import http, indexes
from felloe.net.downloads import HashMismatch
from felloe.net.indexes import IndexSettings, index_settings
from felloe.net.pypi import PackageIndex
from felloe.net.variables import expand_variables, shareable
from felloe.system.report import StderrReporter
from tests.support.server import serving

PAGE = b'<a href="http://[broken">x</a><a href="/files/demo-1.0.tar.gz">demo</a>'


@pytest.fixture
def settings(monkeypatch):
    """The settings under these variables. What pip says is given, since asking it is slow."""
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_NO_CONFIG", "1")

    monkeypatch.setattr(indexes, "pip_default_index", lambda: "http://public/simple")

    def read(pip=None, options=indexes.NO_OPTIONS, **variables):
        monkeypatch.setattr(
            indexes, "pip_settings", lambda: {"index-url": "http://pip/simple", **(pip or {})}
        )
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return index_settings.__wrapped__(options)

    return read


@pytest.fixture
def server():
    files = {"/simple/demo/": PAGE, "/links": PAGE, "/files/demo-1.0.tar.gz": b"sdist"}
    with serving(files) as running:
        yield running


def index_at(*urls, links=()):
    return PackageIndex(StderrReporter(), IndexSettings(urls, tuple(links)))


def test_named_index_gets_its_login_from_uvs_variables(settings):
    found = settings(
        UV_DEFAULT_INDEX="main=http://a/simple",
        UV_INDEX="my-corp.eu=http://b/simple http://c/simple?x=1",
        UV_INDEX_MAIN_PASSWORD="token",
        UV_INDEX_MY_CORP_EU_USERNAME="me@corp",
        UV_INDEX_MY_CORP_EU_PASSWORD="p/w, d",
    )
    assert found.indexes == (
        "http://me%40corp:p%2Fw%2C%20d@b/simple",
        "http://c/simple?x=1",
        "http://:token@a/simple",
    )


def test_indexes_of_uv_toml(settings):
    Path("uv.toml").write_text("""
        index = [
          { name = "corp", url = "http://a/simple" },
          { name = "torch", url = "http://b/simple", explicit = true },
          { url = "http://c/files", format = "flat" },
        ]
    """)
    found = settings(UV_CONFIG_FILE="uv.toml", UV_INDEX_CORP_USERNAME="me", UV_INDEX_CORP_PASSWORD="pw")
    assert (found.indexes, found.find_links) == (
        ("http://me:pw@a/simple", "http://pip/simple"),
        ("http://c/files",),
    )
    Path("uv.toml").write_text("index = 1")
    with pytest.raises(UsageError, match="not valid uv settings"):
        settings()


def test_absent_folders_are_passed_over(settings, tmp_path):
    found = settings({"find-links": f"absent ~nobody-at-all/wheels {tmp_path} file:{tmp_path}/absent"})
    assert found.find_links == (tmp_path.as_uri(),)


@pytest.mark.parametrize("place", ["index", "find-links"])
def test_login_serves_the_files_on_its_host(server, place):
    server.login = "me:hunter22"
    server.files["/links"] = server.files["/simple/demo/"] = PAGE.replace(b'"/f', f'"{server.url}/f'.encode())
    own, other = (server.url.replace("://", f"://{login}@") for login in (server.login, "other:login"))
    if place == "index":
        index = index_at(f"{own}/simple")
    else:
        server.files["/files/"] = server.files["/links"]
        index = index_at(f"{other}/simple", links=[f"{own}/files/"])
    (file,) = index.files("demo")
    index.download(file.url, Path("got"))
    assert Path("got").read_bytes() == b"sdist"


def test_login_goes_to_no_other_host(server):
    index_at("http://me:hunter22@127.0.0.1:1/simple").download(f"{server.url}/links", Path("got"))
    assert "Authorization" not in server.requests[0][1]


def test_403_is_an_absent_page_and_is_said(server, capsys):
    server.absent = 403
    index = index_at(f"{server.url}/simple")
    assert index.files("other") == []
    assert "/simple/other/: HTTP 403" in capsys.readouterr().err
    assert "HTTP 403" in index.fault("other").message
    assert index.fault("demo") is None


@pytest.mark.parametrize(("status", "fix"), [(401, "password"), (503, "network")])
def test_failure_gives_the_status_and_the_cause(server, monkeypatch, status, fix):
    monkeypatch.setattr(http, "_FIRST_PAUSE", 0.001)
    server.absent = status
    with pytest.raises(MissingError, match=rf"\*\*\*@127.*/simple/other/: HTTP {status}") as raised:
        index_at(server.url.replace("://", "://me:hunter22@") + "/simple").files("other")
    assert fix in raised.value.fix


@pytest.mark.parametrize("public", ["http://pip/simple/", "http://public/simple"])
def test_the_usual_index_comes_last_whichever_option_names_it(settings, public):
    options = indexes.IndexOptions(main="http://corp/simple", extra=(public,))
    assert settings(options=options).indexes == ("http://corp/simple", public)


def test_an_index_url_in_a_file_drops_the_users_other_indexes(settings):
    options = indexes.IndexOptions(main="http://corp/simple", drops_users=True)
    assert settings({"extra-index-url": "http://mine/simple"}, options).indexes == ("http://corp/simple",)


@pytest.mark.parametrize(("login", "status"), [("", 401), ("me:expired@", 401), ("me:expired@", 403)])
def test_a_refused_login_never_falls_to_the_next_index(server, login, status):
    with serving({}) as private:
        private.absent = status
        index = index_at(private.url.replace("://", f"://{login}") + "/simple", f"{server.url}/simple")
        with pytest.raises(MissingError, match=f"HTTP {status}"):
            list(index.sdists("demo"))


@pytest.mark.parametrize("kind", ["md5", "sha384", "sha512"])
def test_every_kind_of_listed_hash_is_held_to(server, kind):
    digits = hashlib.new(kind, b"sdist").hexdigest()
    server.files["/simple/demo/"] = f'<a href="/files/demo-1.0.tar.gz#{kind}={digits}">x</a>'.encode()
    index = index_at(f"{server.url}/simple")
    (file,) = index.files("demo")
    index.download(file.url, Path("got"))
    server.files["/files/demo-1.0.tar.gz"] = b"other"
    with pytest.raises(HashMismatch, match=digits):
        index.download(file.url, Path("changed"))
    assert not Path("changed").exists()


@pytest.mark.parametrize(
    ("typed", "shared"),
    [
        ("https://me:${OUR_PASS}@h/simple", "https://me:${OUR_PASS}@h/simple"),
        (
            "https://h/${ENTITLEMENT}/simple?k=${OUR_PASS}&t=abc",
            "https://h/${ENTITLEMENT}/simple?k=${OUR_PASS}&t=***",
        ),
        ("https://me:hunter22@h/simple", "https://h/simple"),
        ("ssh://git@h/ours.git", "ssh://git@h/ours.git"),
    ],
)
def test_a_shared_address_keeps_its_variables_and_no_secret(monkeypatch, typed, shared):
    monkeypatch.setenv("OUR_PASS", "made-up-pass")
    monkeypatch.setenv("ENTITLEMENT", "Xk3madeUp9Qz")
    assert (shareable(expand_variables(typed)), shareable(typed)) == (shared, shared)
