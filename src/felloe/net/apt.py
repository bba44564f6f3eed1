"""Debian's pool through apt's own transport, which needs no root and changes none of apt's state."""

import os
import platform
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed
from felloe.net.errors import Unreachable

_HELPER = Path("/usr/lib/apt/apt-helper")
_ROLLING_SUITES = ("oldstable", "stable", "testing", "unstable", "sid")


@cache
def mirrors() -> tuple[str, ...]:
    """The distribution's own mirrors in apt's settings, not those of third parties. Empty without apt."""
    listing = Executor().capture(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    )
    if not listing or not _HELPER.exists():
        return ()
    suites = set(_ROLLING_SUITES)
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        suites |= {value for key, value in release.items() if key.endswith("_CODENAME")}
    targets = (line.rpartition(" ") for line in listing.splitlines())
    return tuple(dict.fromkeys(uri for uri, _, suite in targets if suite in suites))


def pool_urls(package: str, file_name: str) -> list[str]:
    shelf = package[:4] if package.startswith("lib") else package[0]
    return [
        f"{mirror.rstrip('/')}/pool/{component}/{shelf}/{package}/{file_name}"
        for mirror in mirrors()
        for component in (("main", "universe") if "ubuntu" in mirror else ("main",))
    ]


def upstream_version(package: str) -> str:
    """The version that apt's lists have of a source package, without Debian's own parts. Empty if none."""
    for entry in (Executor().capture(["apt-cache", "dumpavail"]) or "").split("\n\n"):
        if package in entry:
            fields = dict(line.partition(": ")[::2] for line in entry.splitlines())
            name, _, own = fields.get("Source", fields.get("Package", "")).partition(" ")
            if name == package:
                return (own.strip("()") or fields["Version"]).rpartition(":")[2].rsplit("-", 1)[0]
    return ""


def download(url: str, part: Path, on_line: Callable[[str], None] = lambda line: None) -> None:
    part.unlink(missing_ok=True)
    try:
        words: list[str | Path] = [_HELPER, "-o", "Acquire::Retries=2", "download-file", url, part]
        Executor().run(words, env=os.environ, on_line=on_line)
    except CommandFailed as error:
        reasons = [line.partition("  ")[2] for line in error.tail if line.startswith("E: Failed to fetch")]
        raise Unreachable(reasons[0] if reasons else error.message) from None


def probe(url: str) -> None:
    """Raise Unreachable unless the file starts to arrive. apt has no way to ask for less than all of it."""

    def stop_once_begun(line: str) -> None:
        if line.startswith("Get:"):
            raise InterruptedError

    with tempfile.TemporaryDirectory() as scratch, suppress(InterruptedError):
        download(url, Path(scratch, "file"), stop_once_begun)


def missing_packages(names: Sequence[str]) -> list[str] | None:
    """Those that are not installed, or None where there is no dpkg to ask."""
    listing = Executor().capture(
        ["dpkg-query", "--show", "--showformat", "${db:Status-Status} ${Package} ${Provides}\n"]
    )
    if listing is None:
        return None
    installed = (
        line.replace(",", " ").split() for line in listing.splitlines() if line.startswith("installed ")
    )
    present = {word for words in installed for word in words[1:]}
    return [name for name in names if name not in present]
