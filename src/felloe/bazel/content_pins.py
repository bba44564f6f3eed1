"""Pins of the repositories that the workspace gives no hash for: each is pinned by what its rule made."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from felloe.bazel.external import ExternalRepositories
from felloe.bazel.logs import Activity, ResolvedRule
from felloe.bazel.snapshots import portable
from felloe.errors import OFFLINE_FIX, MissingError
from felloe.net.downloads import HashMismatch
from felloe.store.entries import digest
from felloe.store.lock_file import LOCK_NAME, Pin
from felloe.store.requests import SnapshotsRequest
from felloe.system.files import sha256_of, walk_files
from felloe.system.redact import request_text

_STARLARK = re.compile(r"(.*/)?(WORKSPACE[^/]*|[^/]*MODULE\.bazel|[^/]*\.bzl)")


def snapshots_among(pins: Iterable[Pin]) -> tuple[Pin, ...]:
    return tuple(pin for pin in pins if pin.file)


class ContentPins:
    """Takes, checks and replays the snapshots of one workspace.

    An override hides the rule that it stands for. So the cache, and a bundle, also record the Starlark files
    and the `settings` that the snapshots were taken under, and after a change the rules run again.
    """

    def __init__(self, external: ExternalRepositories, known: Iterable[Pin], settings: object) -> None:
        self._external, self._workspace = external, external.workspace
        self._fetcher = external.workspace.fetcher
        self._known = {pin.name: pin for pin in snapshots_among(known)}
        self._definitions = digest([settings, self._starlark()])
        self._files_read: set[str] = set()
        self.pins: dict[str, Pin] = {}
        # Those that use the network in a way that Bazel's log does not show.
        self.suspects = {name for name, pin in self._known.items() if not pin.urls}

    def replay(self) -> bool:
        """Put the known snapshots in place, if all are in the cache and still stand for their rules."""
        files = self._fetcher.pins.cached.get(self._request(self._known)) if self._known else ()
        is_current = files is not None and files == self._pins_of_files(pin.name for pin in files)
        if self._fetcher.offline:
            for pin in self._known.values():
                self._archive(pin)
            if not is_current:
                names = ", ".join(self._known)
                message = f"Offline, and the workspace's definitions have changed since {names} was fetched."
                raise MissingError(message, OFFLINE_FIX)
        if not (is_current and all(map(self._is_held, self._known.values()))):
            return False
        self.pins, self._files_read = dict(self._known), {pin.name for pin in files or ()}
        self.restore()
        return True

    def restore(self) -> None:
        for name, pin in self.pins.items():
            self._external.restore(name, self._archive(pin))

    def to_take(self) -> list[str]:
        analysis = self._external.analysis
        loose = {name for name, activity in analysis.activities.items() if activity.is_loose} | self.suspects
        return sorted(
            name for name in loose if analysis.has_fetched(name) and not self._external.is_overridden(name)
        )

    def take(self, name: str) -> None:
        """Pin a repository that Bazel has just fetched. Refuses one that differs from its pin."""
        analysis = self._external.analysis
        activity = analysis.activities.get(name, Activity())
        resolution = analysis.resolutions.get(name, ResolvedRule())
        addresses = [resolution.remote] if resolution.remote else activity.loose_addresses
        pin = Pin(
            name,
            resolution.reference,
            file=f"{name.rpartition(':')[2].replace('/', '_')}.tar",
            sha256=self._external.snapshot(name),
            commit=resolution.commit,
            received=resolution.sha256,
            urls=tuple(request_text(portable(url, self._workspace), is_address=True) for url in addresses),
        )
        self.pins[name] = self._checked(pin)
        self._files_read |= analysis.files_read_by(name)
        self._external.restore(name, self._archive(pin))

    def record(self) -> None:
        if self.pins:
            request, files = self._request(self.pins), self._pins_of_files(self._files_read)
            self._fetcher.pins.cached.put(request, files)
            self._fetcher.pins.use(request, files)

    def _checked(self, new: Pin) -> Pin:
        old, pins, warn = self._known.get(new.name), self._fetcher.pins, self._fetcher.reporter.warn
        title = f"Bazel's repository {new.name}"
        if old and old.sha256 == new.sha256:
            return old if pins.locked else new
        if not old or (old.urls, old.version) != (new.urls, new.version):
            pins.require_open(" ".join([title, *(["at", new.version] if new.version else [])]))
            if not (new.commit and new.commit == new.version.lower()):
                warn(
                    f"{title} has no hash in the workspace. {LOCK_NAME} now holds what arrived: {_shown(new)}"
                )
            return new
        if (new.commit or new.received) and (old.commit, old.received) == (new.commit, new.received):
            pins.require_open(f"{title} as the workspace now defines it")
            warn(f"{title} is pinned anew: its upstream is the same, and its rule made something else of it.")
            return new
        raise HashMismatch(
            "\n".join(
                [
                    f"{title} does not match its pin:",
                    *new.urls,
                    f"  pinned   {_shown(old)}",
                    f"  received {_shown(new)}",
                ]
            ),
            "Find out why it has changed. --refresh pins what is there now; a bundle keeps what was there.",
        )

    def _archive(self, pin: Pin) -> Path:
        return self._fetcher.downloads.fetch(f"Bazel's repository {pin.name}", pin.sha256, [])

    def _is_held(self, pin: Pin) -> bool:
        with suppress(MissingError):  # It was damaged, and is now gone.
            return self._fetcher.downloads.holds(pin.sha256) and self._archive(pin).exists()
        return False

    def _request(self, pins: Mapping[str, Pin]) -> SnapshotsRequest:
        return SnapshotsRequest(self._definitions, {name: pins[name].sha256 for name in sorted(pins)})

    def _pins_of_files(self, names: Iterable[str]) -> tuple[Pin, ...]:
        paths = {name: self._workspace.tree / name for name in sorted(names)}
        return tuple(Pin(name, sha256=sha256_of(path)) for name, path in paths.items() if path.is_file())

    def _starlark(self) -> Sequence[tuple[str, str]]:
        """Each file of the tree and of the replaced repositories that can declare a repository."""
        folder = self._workspace.folder
        names = (
            f"{top}/{name}" for top in ("source", "repositories") for name, _ in walk_files(folder / top)
        )
        return [
            (name, digest(portable((folder / name).read_text("latin-1"), self._workspace)))
            for name in sorted(filter(_STARLARK.fullmatch, names))
            if os.path.isfile(folder / name)
        ]


def _shown(pin: Pin) -> str:
    return f"commit {pin.commit}" if pin.commit else pin.received or f"content {pin.sha256}"
