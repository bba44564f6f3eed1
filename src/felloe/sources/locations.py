"""A source, and how each kind of location gives one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import Version

from felloe.errors import OFFLINE_FIX, FelloeError, MissingError
from felloe.net import apt, git
from felloe.net.addresses import parts_of
from felloe.net.downloads import HashMismatch
from felloe.recipe.model import Location
from felloe.sources.local_source import LocalSource
from felloe.store.lock_file import Pin
from felloe.store.requests import GitArchiveRequest, SourceRequest
from felloe.system.archives import unpack
from felloe.system.files import remove
from felloe.system.redact import mask_address, request_text
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import git_for


@dataclass(frozen=True)
class Source:
    """A source whose content is known. `sha256` is of the archive, or of the listing of a local tree."""

    origin: str
    sha256: str
    commit: str = ""
    location: Location | None = None
    local: LocalSource | None = None

    @property
    def identity(self) -> object:
        location = self.location
        return [self.commit or self.sha256, location and location.subdir, location and location.submodules]

    def archive(self, fetcher: Fetcher) -> Path:
        assert self.location
        return obtain(self.location, self.commit or self.sha256, fetcher)[0]

    def unpack(self, folder: Path, fetcher: Fetcher) -> None:
        if self.local:
            self.local.copy_to(folder, self.sha256)
        elif self.location and self.location.subdir:
            whole = folder.with_name(f"{folder.name}.whole")
            unpack(self.archive(fetcher), whole, self.origin)
            wanted = whole / self.location.subdir
            if not wanted.is_dir() or not wanted.resolve().is_relative_to(whole.resolve()):
                raise FelloeError(
                    f"{self.origin} has no folder {self.location.subdir}.", "Correct its subdir."
                )
            wanted.replace(folder)
            remove(whole)
        else:
            unpack(self.archive(fetcher), folder, self.origin)


def origin_of(location: Location, shown: Callable[[str], str] = mask_address) -> str:
    """Where a source comes from, in one line, with its address as `shown` gives it."""
    if location.git:
        return f"git+{shown(location.git)}@{location.tag or location.commit}"
    if location.debian:
        return f"debian:{location.debian}/{location.file}"
    return f"pypi:{location.pypi}" if location.pypi else shown(location.url)


def known_pin(location: Location, fetcher: Fetcher) -> str:
    # Only offline does the cache stand in for the lock file: deleting a pin is how one asks for a new one.
    pins = fetcher.pins.known(source_request(location), from_cache=fetcher.offline)
    return location.commit or location.sha256 or (pins[0].commit or pins[0].sha256 if pins else "")


def source_request(location: Location) -> SourceRequest:
    return SourceRequest(
        origin_of(location, partial(request_text, is_address=True)), origin_of(location, str)
    )


def held_archive(location: Location, pin: str, fetcher: Fetcher) -> str:
    """The hash of the pinned archive, if the cache has it."""
    if location.git:
        archive = fetcher.pins.cached.get(GitArchiveRequest(pin, location.submodules))
        pin = archive[0].sha256 if archive else ""
    return pin if pin and fetcher.downloads.holds(pin) else ""


def is_cached(location: Location, fetcher: Fetcher) -> bool:
    return bool(held_archive(location, known_pin(location, fetcher), fetcher))


def obtain(location: Location, pin: str, fetcher: Fetcher) -> tuple[Path, str]:
    """The archive, and the pin that it satisfies."""
    if location.git:
        return _from_git(location, pin, fetcher)
    if location.debian:
        archive = fetcher.downloads.fetch(location.file, pin, lambda: debian_urls(location), apt.download)
    elif location.pypi:
        archive = fetcher.downloads.fetch(
            f"the sdist of {location.pypi}",
            pin,
            lambda: sdist_urls(location, fetcher),
            lambda url, part: fetcher.index.download(url, part),
        )
    else:
        name = parts_of(origin_of(location)).path.rpartition("/")[2] or origin_of(location)
        archive = fetcher.downloads.fetch(name, pin, [location.url, *location.mirrors])
    return archive, archive.name


def debian_urls(location: Location) -> list[str]:
    if not (urls := apt.pool_urls(location.debian, location.file)):
        raise MissingError(f"{origin_of(location)} needs apt, and its package lists (apt-get update).")
    return urls


def sdist_urls(location: Location, fetcher: Fetcher) -> list[str]:
    project, _, wanted = location.pypi.partition("==")
    files = [file for _, file in fetcher.index.sdists(project, Version(wanted))]
    if not files:
        indexes = ", ".join(map(mask_address, fetcher.index.settings.indexes))
        raise fetcher.index.fault(project) or MissingError(
            f"No sdist of {location.pypi} on: {indexes}",
            "Check the name and the version, and pip's settings.",
        )
    return [file.url for file in sorted(files, key=lambda file: file.sha256 != location.sha256)]


def _from_git(location: Location, commit: str, fetcher: Fetcher) -> tuple[Path, str]:
    origin = origin_of(location)
    if sha256 := held_archive(location, commit, fetcher):
        with suppress(MissingError):  # It was damaged, and is now gone.
            return fetcher.downloads.fetch(origin, sha256, []), commit
    if fetcher.offline:
        raise MissingError(f"Offline, and {origin} is not in the cache.", OFFLINE_FIX)
    fetcher.reporter.progress(0, 0, f"fetching {origin}")
    with fetcher.cache.scratch("git") as scratch:
        found, archive = git.export(
            location.git, commit, location.tag, location.submodules, scratch, git_for(fetcher)
        )
        if commit and found != commit:
            raise HashMismatch(
                f"{origin} is not the pinned commit, and was not kept:\n"
                f"  pinned   {commit}\n  received {found}",
                "Find out why the tag has moved before you change the pin.",
            )
        sha256 = fetcher.downloads.add(archive)
    fetcher.pins.cached.put(GitArchiveRequest(found, location.submodules), [Pin(sha256=sha256)])
    return fetcher.downloads.fetch(origin, sha256, []), found
