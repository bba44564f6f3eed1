"""The files that Bazel reads from registries: pinned in felloe.lock, and handed back without the registry."""

import hashlib
import re
from pathlib import Path

from felloe.bazel.module_lock import NOT_FOUND, ModuleLock
from felloe.bazel.repository_cache import cached, is_cached
from felloe.errors import OFFLINE_FIX, FelloeError, MissingError, UsageError
from felloe.execution.logs import CommandFailed
from felloe.net.downloads import HashMismatch
from felloe.store.lock_file import LOCK_NAME, Pin
from felloe.store.requests import Request
from felloe.system.files import link_or_copy
from felloe.system.redact import mask_address
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Pinned

_NOTHING = hashlib.sha256().hexdigest()
_NOT_READ = re.compile(r"Failed to fetch registry file (\S+): (.*?)(?:\. Type 'bazel help.*)?$", re.MULTILINE)
_CHANGED_FIX = "A registry's files must never change. Find out why; --refresh pins what is there now."


class RegistryFilesRequest(Request, frozen=True):
    """The registry files of all cells of a release, which mostly have one graph."""

    KIND = "bazel-registry"
    recipe: str
    release: str
    bazel: str


class RegistryFiles:
    """Those of one workspace. Without a request, the recipe allows none.

    A pin's `build` is the version of Bazel's lock file. One whose `version` is "not found" records that a
    registry lacks the file, so that Bazel goes on to the next without asking.
    """

    def __init__(self, request: RegistryFilesRequest | None, lock: ModuleLock, fetcher: Fetcher) -> None:
        self._request, self._lock, self._fetcher = request, lock, fetcher
        known = fetcher.pins.known(request) if request else ()
        self._known = {pin.urls[0]: pin for pin in known or () if pin.urls}
        self._used: dict[str, Pin] = {}

    def provide(self) -> None:
        """Tell Bazel each known hash, and give it each file that is at hand."""
        pins = self._known | self._used
        for pin in pins.values():
            is_held = not pin.version and self._fetcher.downloads.holds(pin.sha256)
            if is_held and not is_cached(self._fetcher, pin.sha256):
                link_or_copy(self._file(pin), cached(self._fetcher, pin.sha256))
        if version := next((pin.build for pin in pins.values() if pin.build.isdecimal()), ""):
            self._lock.add_hashes(version, {url: pin.version or pin.sha256 for url, pin in pins.items()})

    def observe(self) -> None:
        """After a run that has resolved the graph: take in the files that it read, or refuse them."""
        version, pins = self._lock.version, self._fetcher.pins
        for address, sha256 in self._lock.hashes().items():
            url, is_absent = mask_address(address), sha256 == NOT_FOUND
            new = Pin(
                _name_of(url),
                NOT_FOUND if is_absent else "",
                build=version,
                sha256=_NOTHING if is_absent else sha256,
                urls=(url,),
            )
            old = self._known.get(url)
            if not self._request or (not old and (pins.locked or pins.offline)):
                raise self._unpinned(url)
            if old and old.sha256 != new.sha256 and not (old.version or is_absent):
                message = f"{url} does not match its pin:\n  pinned   {old.sha256}\n  received {new.sha256}"
                raise HashMismatch(message, _CHANGED_FIX)
            self._used[url] = new

    def files(self) -> dict[str, Path]:
        """Those that the graph needs, by hash. Each is then among felloe's downloads, and so in a bundle."""
        return {pin.sha256: self._file(pin) for pin in self._used.values() if not pin.version}

    def record(self) -> Pinned:
        assert self._request
        self.files()
        pins, found = self._fetcher.pins, tuple(pin for _, pin in sorted((self._known | self._used).items()))
        if not (pins.locked or pins.offline):
            pins.cached.put(self._request, found)
        pins.lock(self._request, found)
        return found

    def error_for(self, failure: CommandFailed) -> FelloeError | None:
        """Why Bazel could not read a registry, if that is the failure."""
        if not (found := _NOT_READ.search("\n".join(failure.tail))):
            return None
        url, reason, pins = mask_address(found[1]), found[2], self._fetcher.pins
        if "Checksum was" in reason:
            return HashMismatch(f"{url} does not match its pin: {reason}", _CHANGED_FIX)
        if not self._request or (url not in self._known and (pins.locked or pins.offline)):
            return self._unpinned(url)
        if pins.offline:
            return MissingError(f"Offline, and {_name_of(url)} is not in the cache.", OFFLINE_FIX)
        return MissingError(
            f"Bazel cannot reach a registry:\n{url}: {reason}",
            "Check the network, the proxy settings and any login in ~/.netrc, which sandbox.read must list, "
            "or name a mirror in bazel.registries.\n"
            "A bundle from `fetch --bundle` builds without the registry, given --offline.",
        )

    def _unpinned(self, url: str) -> FelloeError:
        name = _name_of(url)
        if not self._request:
            return UsageError(
                f"Bazel needs {name} from a registry, and the recipe sets bazel.downloads = false.",
                "Take that out and name the targets in bazel.fetch, or replace the module in bazel.modules.",
            )
        message = f"{LOCK_NAME} no longer fits MODULE.bazel and the registries: it has no pin for {name}."
        if self._fetcher.pins.locked:
            return UsageError(message, "Run once without --locked and --offline, and keep the lock file.")
        return MissingError(message, OFFLINE_FIX)

    def _file(self, pin: Pin) -> Path:
        downloads = self._fetcher.downloads
        if not downloads.holds(pin.sha256) and is_cached(self._fetcher, pin.sha256):
            downloads.add(cached(self._fetcher, pin.sha256))
        return downloads.fetch(f"the registry's {pin.name}", pin.sha256, pin.urls)


def _name_of(url: str) -> str:
    """As in `abseil-cpp/20240722.0/MODULE.bazel`."""
    return url.rpartition("/modules/" if "/modules/" in url else "/")[2]
