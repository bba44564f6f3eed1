"""A remote cache or executor. Credentials go into one private file and nowhere else."""

import base64
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import SplitResult, unquote, urlsplit

from felloe.errors import UsageError
from felloe.system.redact import keep_secret, redact
from felloe.system.report import Reporter

_PORTS = {"http": 80, "https": 443, "grpc": 80, "grpcs": 443}


@dataclass(frozen=True)
class Remote:
    """The addresses of the services, without credentials, and the headers that carry those."""

    cache: str = ""
    executor: str = ""
    headers: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, cache: str, executor: str, headers: Sequence[str]) -> "Remote":
        pairs = []
        for header in headers:
            if not (pair := re.fullmatch(r"\s*([\w-]+)\s*[=:]\s*(\S.*?)\s*", header)):
                raise UsageError(
                    "A remote header is not NAME=VALUE.", "Write it as 'Authorization=Bearer TOKEN'."
                )
            pairs.append((pair[1], pair[2]))
        urls = [
            _checked(cache, "--remote-cache", list(_PORTS)),
            _checked(executor, "--remote-executor", ["grpc", "grpcs"]),
        ]
        for url in urls:
            if url.username:
                login = f"{unquote(url.username)}:{unquote(url.password or '')}"
                pairs.append(("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}"))
        for _, value in pairs:
            keep_secret(value)
            keep_secret(value.split()[-1])
        if executor and urls[0].scheme.startswith("http"):
            raise UsageError("Bazel cannot pair an HTTP cache with an executor.", "Leave out --remote-cache.")
        bare = [url._replace(netloc=url.netloc.rpartition("@")[2]).geturl() for url in urls]
        return cls(bare[0], bare[1], tuple(dict.fromkeys(pairs)))

    def __bool__(self) -> bool:
        return bool(self.cache or self.executor)

    @property
    def servers(self) -> tuple[tuple[str, int], ...]:
        """The host and port of each service."""
        return tuple(dict.fromkeys(_server_of(url) for url in (self.cache, self.executor) if url))

    def answering(self, reporter: Reporter) -> "Remote":
        """Without a service that is down, on which Bazel would give up or stall."""
        remote = self
        for role, url in (("cache", self.cache), ("executor", self.executor)):
            try:
                if url:
                    socket.create_connection(_server_of(url), 5).close()
            except OSError as error:
                reporter.warn(
                    f"The remote {role} {url} is down ({error.strerror or error}); building without it."
                )
                remote = replace(remote, cache="") if role == "cache" else replace(remote, executor="")
        return remote


def _server_of(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or _PORTS[parts.scheme]


def _checked(url: str, flag: str, schemes: list[str]) -> SplitResult:
    try:
        parts = urlsplit(url)
        if not url or (parts.scheme in schemes and parts.hostname and parts.port != 0):
            return parts
    except ValueError:
        pass
    shown = redact(url) if "://" in url else url.rpartition("@")[2]
    raise UsageError(
        f"{flag} cannot be '{shown}'.", f"Give SCHEME://HOST:PORT, with a scheme of {', '.join(schemes)}."
    )
