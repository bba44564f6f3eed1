"""Where a command gets its pins from: the lock file, then a bundle, then the cache, and last a resolver."""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from felloe.errors import OFFLINE_FIX, MissingError, UsageError
from felloe.store.cache import Cache
from felloe.store.entries import digest
from felloe.store.lock_file import LOCK_NAME, Key, Pin, PinGroup, answer_in, keys_of, read_lock, write_lock
from felloe.store.requests import Request
from felloe.system.files import write_atomically
from felloe.system.redact import MASK, mask_address, redact
from felloe.system.report import Reporter

# Gives a digest of the indexes that would answer a request. Finding that out is slow, so it is put off.
Scope = Callable[[], str]


def _unscoped() -> str:
    return ""


def _group_of(request: Request, files: Sequence[Pin]) -> PinGroup:
    def masked(url: str) -> str:
        return url if "${" in url else mask_address(url)  # One with a variable has been masked around that.

    pins = (msgspec.structs.replace(pin, urls=tuple(map(masked, pin.urls))) for pin in files)
    return PinGroup(request.KIND, request.fields(), tuple(pins))


def _may_stay(group: PinGroup) -> bool:
    """Whether a group may stay as it is: a text of schema 1 may hold a secret, or mask several addresses."""
    return not isinstance(group.request, str) or MASK not in redact(group.request)


class PinCache:
    """The cache's earlier answers, so that a new folder needs no network. Each serves only its `scope`."""

    def __init__(self, cache: Cache) -> None:
        self._folder = cache.area("pins")

    def get(self, request: Request, scope: str = "") -> tuple[Pin, ...] | None:
        group = self.group(request, scope)
        return group.files if group else None

    def group(self, request: Request, scope: str = "") -> PinGroup | None:
        for key in keys_of(request):
            with suppress(OSError, ValueError):
                return msgspec.json.decode(self._path(key, scope).read_bytes(), type=PinGroup)
        return None

    def put(self, request: Request, files: Sequence[Pin], scope: str = "") -> None:
        if self.get(request, scope) != tuple(files):
            self.put_group(_group_of(request, files), scope)

    def put_group(self, group: PinGroup, scope: str = "") -> None:
        write_atomically(self._path(group.key, scope), msgspec.json.encode(group))

    def _path(self, key: Key, scope: str) -> Path:
        # The hash is of the request itself, as it was for schema 1, so that older caches still answer.
        parts = (key[0], digest(msgspec.json.decode(key[1]))[:20], scope)
        return self._folder / f"{'-'.join(filter(None, parts))}.json"


class Pins:
    """One command's pins. Without a path there is no lock file; `read_only` never writes to it."""

    def __init__(
        self,
        cache: Cache,
        reporter: Reporter,
        path: Path | None,
        *,
        locked: bool = False,
        offline: bool = False,
        refresh: bool = False,
        read_only: bool = False,
    ) -> None:
        self.cache, self.reporter, self.path = cache, reporter, path
        self.locked, self.offline, self.refresh = locked, offline, refresh
        self.cached = PinCache(cache)
        # All that this command has used, which is what a bundle carries.
        self.used: dict[Key, PinGroup] = {}
        self._writes = not (locked or read_only)
        self._in_lock_file = read_lock(path) if path else {}
        self._in_bundle: dict[Key, PinGroup] = {}

    def reporting_to(self, reporter: Reporter) -> "Pins":
        """Return the same pins, for another process of the command."""
        other = copy.copy(self)
        other.reporter = reporter
        return other

    def apart(self) -> "Pins":
        """Return pins for work that is no part of a build, which stay out of the lock file and bundle."""
        modes = {"offline": self.offline, "refresh": self.refresh}
        return Pins(self.cache, self.reporter, self.path, read_only=True, **modes)

    def known(
        self, request: Request, *, from_cache: bool = True, scope: Scope = _unscoped
    ) -> tuple[Pin, ...] | None:
        """Return the answer that is to be had without resolving anything."""
        for groups in (self.used, {} if self.refresh else self._in_lock_file, self._in_bundle):
            if group := answer_in(groups, request):
                return group.files
        if self.locked or self.refresh or not from_cache:
            return None
        files = self.cached.get(request, scope())
        # What an earlier bundle brought has no scope, since it came from another machine's indexes.
        return self.cached.get(request) if files is None and self.offline else files

    def get(
        self, request: Request, title: str, resolve: Callable[[], Sequence[Pin]], scope: Scope = _unscoped
    ) -> tuple[Pin, ...]:
        """Return the known answer or a new one, which the lock file then holds. `title` is for people."""
        files = self.known(request, scope=scope)
        if files is None:
            self.require_open(title)
            name = digest([request.KIND, request.fields()])[:20]
            with self.cache.lock("pins", name, f"the pins of {title}", self.reporter.note):
                # A build that resolved this meanwhile has already installed its answer.
                files = self.known(request, scope=scope)
                files = tuple(resolve()) if files is None else files
                self.cached.put(request, files, scope())
        self.lock(request, files)
        return files

    def has_kind(self, request: Request) -> bool:
        """Return whether the lock file answers any request of this one's kind."""
        return not self.refresh and any(kind == request.KIND for kind, _ in self._in_lock_file)

    def require_open(self, title: str) -> None:
        """Refuse to choose a new pin where that is forbidden or impossible."""
        if self.locked:
            raise UsageError(
                f"{LOCK_NAME} has no pin for {title}, and --locked forbids choosing one.",
                "Run the same command once without --locked, and keep the lock file.",
            )
        if self.offline:
            raise MissingError(f"Offline, and nothing was fetched for {title}.", OFFLINE_FIX)

    def use(self, request: Request, files: Sequence[Pin]) -> PinGroup:
        """Make this the answer for the rest of the command, and for its bundle."""
        group = _group_of(request, files)
        self.used[group.key] = group
        return group

    def lock(self, request: Request, files: Sequence[Pin]) -> None:
        """Use this answer, and write it to the lock file unless that gives it already."""
        group, before = self.use(request, files), answer_in(self._in_lock_file, request)
        if self.path and self._writes and not (before and before.files == group.files and _may_stay(before)):
            self._write(self.path, group, before)

    def lock_group(self, group: PinGroup) -> None:
        """Write an answer that was found for another request, unless the lock file has a better one."""
        self.used[group.key] = group
        if self.path and self._writes and (self.refresh or group.key not in self._in_lock_file):
            self._write(self.path, group, None)

    def recorded(self, request: Request) -> tuple[dict[str, Any], ...] | None:
        """Return the facts that are on record for a request, from the same places as its pins would be."""
        for groups in (self.used, {} if self.refresh else self._in_lock_file, self._in_bundle):
            if group := answer_in(groups, request):
                return group.facts
        group = None if self.locked or self.refresh else self.cached.group(request)
        return group.facts if group else None

    def record(self, request: Request, facts: Sequence[dict[str, Any]]) -> None:
        """Keep the facts that answer a request. That there are none is worth no entry in the lock file."""
        group = PinGroup(request.KIND, request.fields(), (), tuple(facts))
        before = answer_in(self._in_lock_file, request)
        self.used[group.key] = group
        if self.cached.group(request) != group:
            self.cached.put_group(group)
        if self.path and self._writes and (before.facts if before else ()) != group.facts:
            self._write(self.path, group, before)

    def _write(self, path: Path, group: PinGroup, before: PinGroup | None) -> None:
        with self.cache.lock("lockfile", digest(str(path.resolve()))[:20], "", self.reporter.note):
            self._in_lock_file = read_lock(path)
            if before:
                self._in_lock_file.pop(before.key, None)
            self._in_lock_file[group.key] = group
            write_lock(path, self._in_lock_file)

    def add_bundle(self, groups: Iterable[PinGroup]) -> None:
        """Take a bundle's pins, for the requests that the lock file does not answer."""
        for group in groups:
            self._in_bundle[group.key] = group
            self.cached.put_group(group)
