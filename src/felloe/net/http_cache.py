"""Serves ccache's remote storage on loopback, from an HTTP cache such as Bazel uses.

ccache speaks neither TLS nor that cache's format, and runs in the sandbox, which must not hold the login.
Here its keys are also tied to one project, so that a build can neither read nor plant another's objects.
"""

import hashlib
import re
import secrets
import socketserver
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

import requests

from felloe.net.http import HttpClient
from felloe.system.report import Reporter

_LARGEST_ENTRY = 1 << 29
# To connect, and between two blocks. ccache itself gives up after ten seconds.
_TIMEOUTS = (5, 10)
_HASH_FIELD = re.compile(rb"\x0a\x40([0-9a-f]{64})")


class HttpCache:
    """One project's entries at `url`. After a fault it leaves the server alone, since a build can do without.

    An entry is a file in /cas, named by an action's result in /ac. Servers check both, and may drop either.
    """

    def __init__(self, url: str, headers: Mapping[str, str], project: str) -> None:
        self._url, self._headers, self._project = url.rstrip("/"), headers, project
        self._client = HttpClient(Reporter())
        # The first fault of each kind.
        self.read_fault = self.write_fault = ""

    def has(self, key: str) -> bool:
        return self._read(self._result_path(key)) is not None

    def get(self, key: str) -> bytes | None:
        named = _HASH_FIELD.search(self._read(self._result_path(key)) or b"")
        content = self._read(f"cas/{named[1].decode()}") if named else None
        is_whole = named and content and hashlib.sha256(content).hexdigest() == named[1].decode()
        return content if is_whole else None

    def put(self, key: str, content: bytes) -> None:
        sha256 = hashlib.sha256(content).hexdigest()
        entries = {f"cas/{sha256}": content, self._result_path(key): _action_result(sha256, len(content))}
        for path, body in entries.items():
            if self.read_fault or self.write_fault:
                return
            try:
                self._request("PUT", path, body)
            except OSError as error:
                self.write_fault = _reason(error)

    def _result_path(self, key: str) -> str:
        return "ac/" + hashlib.sha256(f"felloe ccache\0{self._project}\0{key}".encode()).hexdigest()

    def _read(self, path: str) -> bytes | None:
        if self.read_fault:
            return None
        try:
            return self._request("GET", path)
        except OSError as error:
            self.read_fault = _reason(error)
            return None

    def _request(self, method: str, path: str, body: bytes | None = None) -> bytes | None:
        response = self._client.session.request(
            method,
            f"{self._url}/{path}",
            data=body,
            headers=self._headers,
            # Left to itself, requests would put a login from .netrc in the place of the headers' own.
            auth=(lambda request: request) if self._headers else None,
            timeout=_TIMEOUTS,
            verify=self._client.verify,
            allow_redirects=False,
        )
        if method == "GET" and response.status_code == HTTPStatus.NOT_FOUND:
            return None
        if response.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            raise OSError(f"HTTP {response.status_code} {response.reason}")
        return response.content


@contextmanager
def serving_ccache(cache: HttpCache) -> Iterator[tuple[int, str]]:
    """Yield the port, and the address to give ccache. The block's end waits for the last upload."""
    # Other users of this machine can reach the port too.
    prefix = f"/{secrets.token_hex(16)}/"

    class Handler(BaseHTTPRequestHandler):
        """One request of ccache's."""

        timeout = _TIMEOUTS[1]

        def do_HEAD(self) -> None:
            self._answer(b"" if self._key and cache.has(self._key) else None)

        def do_GET(self) -> None:
            self._answer(cache.get(self._key) if self._key else None)

        def do_PUT(self) -> None:
            length = self.headers.get("Content-Length", "")
            if not (self._key and re.fullmatch("[0-9]{1,12}", length) and int(length) <= _LARGEST_ENTRY):
                self._answer(None)
                return
            content = self.rfile.read(int(length))
            self._answer(b"")  # First, so that the next compile need not wait for the upload.
            if len(content) == int(length):
                cache.put(self._key, content)

        def handle(self) -> None:
            with suppress(OSError):  # The build has ended, or ccache has given up.
                super().handle()

        def log_message(self, format: str, *args: object) -> None:
            pass

        @property
        def _key(self) -> str:
            return self.path.removeprefix(prefix) if self.path.startswith(prefix) else ""

        def _answer(self, content: bytes | None) -> None:
            self.send_response(HTTPStatus.NOT_FOUND if content is None else HTTPStatus.OK)
            self.send_header("Content-Length", str(len(content or b"")))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content or b"")

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        port = server.socket.getsockname()[1]
        try:
            yield port, f"http://127.0.0.1:{port}{prefix}"
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    """Has room in its queue for a request from every core."""

    request_queue_size = 256


def _action_result(sha256: str, size: int) -> bytes:
    """Return the Remote Execution API's ActionResult, as a protocol buffer, with one file as its output."""
    digest = _field(1, sha256.encode()) + b"\x10" + _varint(size)
    return _field(2, _field(1, b"ccache") + _field(2, digest))


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _reason(error: OSError) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "the TLS handshake failed"
    if isinstance(error, requests.Timeout):
        return "timed out"
    return "cannot connect" if isinstance(error, requests.ConnectionError) else str(error)
