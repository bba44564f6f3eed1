"""HTTP with time-outs, retries and resume. requests reads the proxy, certificate and .netrc settings."""

import os
import shutil
import ssl
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote
from urllib.request import getproxies

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth

from felloe import __version__
from felloe.net.addresses import local_path, login_of, parts_of
from felloe.net.errors import CERTIFICATE_FIX, Forbidden, NotFound, Unauthorized, Unreachable
from felloe.net.indexes import http_timeout
from felloe.system.redact import keep_proxy_secret, mask_address
from felloe.system.report import Reporter

MAX_DOWNLOAD_BYTES = 16 << 30
_ATTEMPTS = 4
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_LOGIN_FIX = "Check the user name and password, in the address or in .netrc."
_PROXY_FIX = "Check the proxy's address and login, in HTTPS_PROXY and its kin, or list the host in NO_PROXY."

Result = TypeVar("Result")


class _SystemTrust(HTTPAdapter):
    """Trusts the system's certificate store, which on a Mac is the keychain, beside the file in `verify`."""

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        super().init_poolmanager(*arguments, **options, ssl_context=self._context)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **options, ssl_context=self._context)


class _Retryable(Exception):
    """A transient fault, and how long the server asked to be left alone."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


class HttpClient:
    """One session. `verify` is a file of more certificate authorities, or False to check none."""

    def __init__(
        self, reporter: Reporter, *, verify: str | bool | None = None, proxy: str = "", client_cert: str = ""
    ) -> None:
        self.reporter = reporter
        self.session = requests.Session()
        self.session.headers["User-Agent"] = f"felloe/{__version__}"
        self.session.cert = client_cert or None
        if verify is None and not os.environ.get("REQUESTS_CA_BUNDLE"):
            verify = os.environ.get("SSL_CERT_FILE") or None
        if verify is not False:
            self.session.mount("https://", _SystemTrust())
        self.verify = verify
        keep_proxy_secret(proxy)
        self.proxies = {"http": proxy, "https": proxy} if proxy else {}

    def page(self, url: str, accept: str = "*/*") -> requests.Response:
        return self._retrying(lambda: self._get(url, {"Accept": accept}, stream=False))

    def probe(self, url: str) -> None:
        """Raise Unreachable unless the address starts to answer."""
        self.size(url)

    def size(self, url: str) -> int | None:
        """The file's size, if the server tells it. Only the headers are read: some mirrors refuse HEAD."""
        if source := _local_file(url):
            return source.stat().st_size
        with self._retrying(lambda: self._get(url, {"Accept-Encoding": "identity"}, stream=True)) as response:
            length = response.headers.get("Content-Length", "")
        return int(length) if length.isdecimal() else None

    def read(self, url: str) -> bytes:
        """The content of a small file."""
        return source.read_bytes() if (source := _local_file(url)) else self.page(url).content

    def download(self, url: str, part: Path) -> None:
        if source := _local_file(url):
            shutil.copyfile(source, part)
        else:
            self._retrying(
                lambda: self._continue(url, part), lambda: part.stat().st_size if part.exists() else 0
            )

    def _get(self, url: str, headers: dict[str, str], *, stream: bool) -> requests.Response:
        timeout, login = http_timeout(), login_of(url)
        redirects: list[str] = []

        def note_redirect(response: requests.Response, **_: object) -> None:
            if response.is_redirect:
                redirects.append(response.headers["Location"])

        try:
            response = self.session.get(
                url,
                headers=headers,
                # Left to itself, requests would prefer .netrc, and could send only Latin-1.
                auth=login and HTTPBasicAuth(*login),
                stream=stream,
                timeout=(min(timeout, 15), timeout),
                verify=self.verify,
                proxies=dict(self.proxies),
                hooks={"response": note_redirect},
            )
        except requests.TooManyRedirects:
            raise Unreachable(
                f"it redirects in a loop, through {mask_address(redirects[-1])}",
                "Check the address. A server that wants a sign-in may answer so.",
            ) from None
        except (requests.exceptions.InvalidProxyURL, urllib3.exceptions.ProxySchemeUnknown):
            raise Unreachable("the proxy's address is malformed", _PROXY_FIX) from None
        except ValueError:
            if redirects:
                raise Unreachable(
                    f"it redirects to a malformed address, {mask_address(redirects[-1])}",
                    "Tell the server's owner, or name a mirror.",
                ) from None
            if parts_of(url).hostname and self._has_proxy(url):
                raise Unreachable("it, or its proxy, is not an http or https address", _PROXY_FIX) from None
            raise Unreachable("not an http or https address", "Correct the address.") from None
        if response.ok or (response.status_code == 416 and "Range" in headers):
            return response
        response.close()
        reason = f"HTTP {response.status_code} {response.reason}"
        if response.status_code in _TRANSIENT_STATUSES:
            asked = response.headers.get("Retry-After", "")
            raise _Retryable(reason, float(asked) if asked.isdecimal() else 0)
        if response.status_code == 401:
            raise Unauthorized(reason, _LOGIN_FIX)
        if response.status_code == 403:
            raise Forbidden(reason, "Check the address, and that your login or token may read it.")
        if response.status_code == 407:
            raise Unreachable(reason, _PROXY_FIX)
        if response.status_code in (404, 410):
            raise NotFound(reason, "Check the address, or name a mirror that has the file.")
        raise Unreachable(reason)

    def _has_proxy(self, url: str) -> bool:
        return bool({*self.proxies, *getproxies()} & {parts_of(url).scheme, "all"})

    def _continue(self, url: str, part: Path) -> None:
        start = part.stat().st_size if part.exists() else 0
        headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={start}-"} if start else {})}
        with self._get(url, headers, stream=True) as response:
            resumed = response.status_code == 206
            if response.status_code == 416 or (
                resumed and not response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
            ):
                part.unlink(missing_ok=True)
                raise _Retryable("the server cannot resume")
            done = start if resumed else 0
            length = response.headers.get("Content-Length", "")
            total = done + int(length) if length.isdecimal() else 0
            name = unquote(parts_of(url).path.rpartition("/")[2])
            with part.open("ab" if resumed else "wb") as file:
                # Not decoded: some servers label a .tar.gz as gzip-encoded, and the pin is of the archive.
                while block := response.raw.read1(1 << 18, decode_content=False):
                    if not done and block[:200].lstrip().lower().startswith((b"<!doctype html", b"<html")):
                        raise Unreachable(
                            "it answered with a web page, as a proxy's or a network's sign-in does"
                        )
                    done += file.write(block)
                    if max(done, total) > MAX_DOWNLOAD_BYTES:
                        part.unlink()
                        raise Unreachable(f"it is larger than the limit of {MAX_DOWNLOAD_BYTES >> 30} GiB")
                    text = f"MiB of {name}" if total >> 20 else f"downloading {name}"
                    self.reporter.progress(done >> 20, total >> 20, text)
            if done < total:
                raise _Retryable("the connection dropped")

    def _retrying(self, attempt: Callable[[], Result], received: Callable[[], int] = lambda: 0) -> Result:
        failures, furthest = 0, received()
        while True:
            try:
                return attempt()
            except _Retryable as error:
                reason, pause = str(error), error.pause
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                reason, pause = _reason(error), 0
            # A connection that keeps dropping is worth following for as long as it gets further.
            failures = 1 if received() > furthest else failures + 1
            furthest = max(furthest, received())
            if failures == _ATTEMPTS:
                raise Unreachable(f"{reason} ({_ATTEMPTS} attempts)")
            time.sleep(min(max(pause, _FIRST_PAUSE * 2 ** (failures - 1)), _LONGEST_PAUSE))


def _local_file(url: str) -> Path | None:
    path = local_path(url)
    if path and not path.is_file():
        raise NotFound("no such file", "Check its name and folder. A file: address needs the full path.")
    return path


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and each one that led to it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _reason(error: Exception) -> str:
    """Why a transient fault happened. Raises for one that a retry will not fix."""
    causes = list(_causes(error))

    def is_from(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if untrusted := next((c for c in causes if isinstance(c, ssl.SSLCertVerificationError)), None):
        why = getattr(untrusted, "verify_message", None) or untrusted
        raise Unreachable(
            f"its TLS certificate is not trusted ({why})",
            CERTIFICATE_FIX,
        )
    if is_from(requests.exceptions.ProxyError):
        raise Unreachable("the proxy does not let the connection through", _PROXY_FIX)
    if is_from(requests.ConnectTimeout):
        raise Unreachable("no answer to the connection")
    if is_from(urllib3.exceptions.NameResolutionError):
        raise Unreachable("its host name does not resolve")
    if is_from(urllib3.exceptions.NewConnectionError):
        return "cannot connect"
    if is_from(TimeoutError, urllib3.exceptions.ReadTimeoutError):
        return "timed out"
    if is_from(requests.exceptions.SSLError):
        return "the TLS handshake failed"
    return "the connection dropped"
