"""Finds on this machine the libraries that a wheel's binaries need."""

import hashlib
import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from felloe.errors import MissingError
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.editors import Editors
from felloe.wheels.formats.registry import format_of
from felloe.wheels.formats.slices import MalformedBinary
from felloe.wheels.loader import is_excluded, supplied


@dataclass(frozen=True)
class Library:
    """A file of this machine. Two with the same content are one library."""

    path: Path
    sha256: str
    slices: dict[str, Binary]  # By platform.


@dataclass(frozen=True)
class NeededLibrary:
    """A library that a binary names, and where the binary would have looked for it on this machine."""

    binary: Binary
    name: str
    platforms: Collection[str]  # The library must have code for all of these.
    libc: str | None
    origins: Sequence[str]  # The binary's own folder; none if it came in the wheel.
    folders: Sequence[str]

    def own_candidates(self) -> Iterator[Path]:
        expand = self.binary.format.expand
        paths = [expand(origin, self.name) or self.name for origin in self.origins] or [self.name]
        yield from map(Path, filter(posixpath.isabs, paths))
        yield from self.candidates_in(self.folders)

    def candidates_in(self, folders: Iterable[str | Path]) -> Iterator[Path]:
        tails = dict.fromkeys((self.binary.format.search_tail(self.name), posixpath.basename(self.name)))
        paths = (Path(folder, tail) for folder in folders for tail in tails if not tail.startswith("/"))
        return map(_in_any_case, paths) if self.binary.format.ignores_case else paths


class LibraryFinder:
    """Finds libraries in `library_paths`, then where the binary says, then where this machine's loader would.

    Without `use_variables`, LD_LIBRARY_PATH and its kin do not count. Outside `library_paths`, it takes only
    what matches a glob of `from_machine`. What `supplied` holds is bundled even if systems have it too.
    """

    def __init__(
        self,
        library_paths: Sequence[Path],
        editors: Editors,
        *,
        use_variables: bool = True,
        supplied: Sequence[Path] = (),
        from_machine: Sequence[str] = ("*",),
    ) -> None:
        self._library_paths = list(dict.fromkeys([*library_paths, *supplied]))
        self._editors, self._use_variables = editors, use_variables
        self._supplied, self._from_machine = supplied, from_machine
        self._read = cache(_read_library)

    def supplies(self, name: str) -> bool:
        return "/" not in name and any((folder / name).is_file() for folder in self._supplied)

    def named_by_binary(self, need: NeededLibrary) -> Library | None:
        return next(self._fitting(need, need.own_candidates()), None)

    def find(self, need: NeededLibrary) -> Library | None:
        """Find a library. Of several with the name, take the first with most of what the binary imports."""
        named = [*need.candidates_in(self._library_paths), *need.own_candidates()]
        platform = need.binary.slice.platform
        found = list(self._fitting(need, named))
        best = max(found, key=lambda library: supplied(need.binary, library.slices[platform]), default=None)
        return best or next(self._fitting(need, self._system_candidates(need)), None)

    def not_found(self, need: NeededLibrary) -> MissingError:
        paths = (
            *need.candidates_in(self._library_paths),
            *need.own_candidates(),
            *self._system_candidates(need),
        )
        if own := next(self._fitting(need, paths, anywhere=True), None):
            return MissingError(
                f"{need.binary.member} needs {need.name}, and only this machine has it: {own.path}",
                "Add its conda-forge package to libraries.conda. To bundle this machine's copy, add under "
                f'[libraries]: system = ["{posixpath.basename(need.name)}"]',
            )
        others = {
            f"{platform} with {libc}" if platform in need.platforms and libc else platform
            for library in filter(None, map(self._read, paths))
            for platform, binary in library.slices.items()
            for libc in [binary.format.linked_libc(binary.slice)]
        }
        note = f" There is one, but for {' and '.join(sorted(others))}." if others else ""
        return MissingError(
            f"{need.binary.member} needs {need.name}, "
            f"which was not found for {' and '.join(sorted(need.platforms))}.{note}",
            "Name its folder with --library-path (in a recipe: repair.library_paths, or its package in "
            "libraries.conda). If a dependency or the "
            f"machine supplies it: --exclude {posixpath.basename(need.name)} (repair.exclude)",
        )

    def _system_candidates(self, need: NeededLibrary) -> list[Path]:
        folders = self._editors[need.binary.format].machine_folders(use_variables=self._use_variables)
        return [Path(folder, posixpath.basename(need.name)) for folder in folders if folder]

    def _fitting(
        self, need: NeededLibrary, paths: Iterable[Path], *, anywhere: bool = False
    ) -> Iterator[Library]:
        if not (anywhere or is_excluded(need.name, self._from_machine)):
            named = [folder.resolve() for folder in self._library_paths]
            paths = (path for path in paths if any(map(path.parent.resolve().is_relative_to, named)))
        for library in filter(None, map(self._read, paths)):
            if set(need.platforms) <= library.slices.keys():
                libc = need.binary.format.linked_libc(library.slices[need.binary.slice.platform].slice)
                if not (libc and need.libc) or libc == need.libc:
                    yield library


def _in_any_case(path: Path) -> Path:
    """Return the file whose name differs from this path's only in case, or else the path."""
    with suppress(OSError):
        alike = (other for other in path.parent.iterdir() if other.name.lower() == path.name.lower())
        return min(alike, default=path)
    return path


def _read_library(path: Path) -> Library | None:
    try:
        content = path.read_bytes() if path.is_file() else b""
        binary_format = format_of(content)
        if not binary_format:
            return None
        slices = {
            code.platform: Binary(str(path), code, binary_format) for code in binary_format.read(content)
        }
    except (OSError, ValueError, MalformedBinary):
        return None
    return Library(path.absolute(), hashlib.sha256(content).hexdigest(), slices) if slices else None
