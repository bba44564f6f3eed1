"""ccache's remote storage, in an HTTP cache."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from felloe.net.http_cache import HttpCache, serving_ccache
from tests.support.services import free_port

LOGIN = {"Authorization": "Bearer made-up"}


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            is_known = self.headers["Authorization"] == LOGIN["Authorization"]
            self.answer(401 if not is_known else 200 if self.path in server.files else 404)

        def do_PUT(self):
            content = self.rfile.read(int(self.headers["Content-Length"]))
            if server.is_writable:
                server.files[self.path] = content
            self.answer(200 if server.is_writable else 403)

        def answer(self, status):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(server.files[self.path] if (self.command, status) == ("GET", 200) else b"")

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.is_writable = {}, 0, True
        server.url = f"http://127.0.0.1:{server.server_port}/team"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_project_finds_only_its_own_entries_and_only_by_the_secret_address(server):
    with serving_ccache(HttpCache(server.url, LOGIN, "a")) as (port, address):
        assert requests.put(f"{address}ab/cd", b"object").ok
        assert not requests.put(f"http://127.0.0.1:{port}/ab/ef", b"other").ok
    assert len(server.files) == 2
    for project, expected in (("a", b"object"), ("b", b"")):
        with serving_ccache(HttpCache(server.url, LOGIN, project)) as (_, address):
            assert requests.get(f"{address}ab/cd").content == expected
            assert requests.head(f"{address}ab/cd").ok == bool(expected)


def test_an_entry_is_an_actions_result_and_a_damaged_one_is_a_miss(server):
    cache, content = HttpCache(server.url, LOGIN, "a"), b"x" * 300
    cache.put("key", content)
    sha256 = hashlib.sha256(content).hexdigest()
    blob, result = server.files
    assert (blob, result[:9]) == (f"/team/cas/{sha256}", "/team/ac/")
    assert server.files[result] == b"\x12\x4f\x0a\x06ccache\x12\x45\x0a\x40%b\x10\xac\x02" % sha256.encode()
    server.files[blob] = b"y" * 300
    assert (cache.get("key"), cache.read_fault) == (None, "")


def test_a_server_that_refuses_or_is_down_is_asked_once(server):
    refused = HttpCache(server.url, {"Authorization": "Bearer wrong"}, "a")
    assert [refused.get("key"), refused.get("other"), refused.put("key", b"x")] == [None] * 3
    assert (refused.read_fault, server.requests, server.files) == ("HTTP 401 Unauthorized", 1, {})
    down = HttpCache(f"http://127.0.0.1:{free_port()}", {}, "a")
    assert (down.get("key"), down.read_fault) == (None, "cannot connect")


def test_a_read_only_cache_is_still_read(server):
    cache = HttpCache(server.url, LOGIN, "a")
    cache.put("key", b"object")
    server.is_writable = False
    cache.put("other", b"object")
    assert (cache.get("key"), cache.write_fault) == (b"object", "HTTP 403 Forbidden")
