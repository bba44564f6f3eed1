"""Works out what the dynamic loader will find inside an installed wheel."""

import posixpath
import re
from collections import deque
from collections.abc import Collection, Sequence

from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import matches_library

_BAZEL_FOLDER = re.compile(r"(?:^|/)(?:_solib_[^/]*|[^/]*\.runfiles|bazel-(?:out|bin))(?:/|$)")
_STARTS_PYTHON = ("Py_Initialize", "Py_InitializeEx", "Py_InitializeFromConfig", "Py_Main", "Py_BytesMain")


def is_excluded(needed: str, patterns: Sequence[str]) -> bool:
    """Return whether a glob matches the library's name as the binary gives it, or its file name."""
    names = (needed, posixpath.basename(needed))
    return any(matches_library(name, pattern) for name in names for pattern in patterns)


def is_python_library(binary: Binary, needed: str) -> bool:
    return bool(binary.format.python_library.search(needed))


def starts_python(binary: Binary) -> bool:
    """Return whether it is a program, or a library that initialises the interpreter itself."""
    if binary.slice.kind == "program":
        return True
    return not binary.is_extension and not binary.slice.imports.isdisjoint(_STARTS_PYTHON)


def supplied(binary: Binary, library: Binary) -> int:
    """Count how many of a binary's imports a library has."""
    return len(binary.slice.imports & library.slice.exports)


def fitness(binary: Binary, needed: str, library: Binary) -> tuple[int, bool, int]:
    """Rank a library of the right name as the one that is meant: by symbols, SONAME, then place."""
    shared = posixpath.commonprefix([binary.folder.split("/"), library.folder.split("/")])
    return supplied(binary, library), library.slice.soname == needed, len(shared)


def build_paths(binary: Binary, folders: Collection[str]) -> list[str]:
    """Return the search paths that work only where it was built. `folders` are those that hold binaries."""

    def is_build_path(entry: str) -> bool:
        inside = binary.format.expand(binary.folder, entry)
        if inside is None:
            return binary.format.is_machine_path(entry)
        return bool(_BAZEL_FOLDER.search(entry)) and inside not in folders

    return list(filter(is_build_path, binary.slice.rpaths))


class Loader:
    """The binaries of one platform, and which loads which. Python code puts `added_folders` in the search."""

    def __init__(self, binaries: Sequence[Binary], added_folders: Sequence[str] = ()) -> None:
        self.binaries, self._added_folders = binaries, added_folders
        self._by_path = {binary.format.fold(binary.path): binary for binary in binaries}
        self._by_name: dict[str, list[Binary]] = {}
        for binary in binaries:
            for name in {binary.file_name, posixpath.basename(binary.slice.soname or "")} - {""}:
                self._by_name.setdefault(binary.format.fold(name), []).append(binary)
        self._found: dict[tuple[Binary, str], Binary | None] = {}
        self._links: dict[Binary, dict[str, Binary]] = {binary: {} for binary in binaries}
        self._closures: dict[Binary, list[Binary]] = {}
        for binary in binaries:
            self._load(binary)

    def __contains__(self, binary: Binary) -> bool:
        return binary in self._links

    def reaches(self, binary: Binary, needed: str) -> bool:
        """Return whether a search path, its own or an inherited one, leads the binary to the library."""
        return needed in self._links[binary]

    def reaches_unaided(self, binary: Binary, needed: str) -> bool:
        """Return whether the binary finds the library through its own search paths, whatever loads it."""
        folders = binary.format.search_folders(binary, binary)
        return binary.format.find_library(binary, binary, needed, folders, self._by_path) is not None

    def namesakes(self, binary: Binary, needed: str) -> list[Binary]:
        """Return the other binaries that have this file name or SONAME, the fittest first."""
        found = [other for other in self._by_name.get(posixpath.basename(needed), ()) if other is not binary]
        if len(found) > 1:
            found.sort(key=lambda library: fitness(binary, needed, library), reverse=True)
        return found

    def embedders(self) -> set[Binary]:
        """Return the binaries that run where no interpreter has been loaded, and so must bring their own."""
        return {
            library for binary in self.binaries if starts_python(binary) for library in self.closure(binary)
        }

    def is_loaded_by_any(self, library: Binary) -> bool:
        return any(library in links.values() for links in self._links.values())

    def find(self, binary: Binary, needed: str) -> Binary | None:
        """Return the library in the wheel that is meant, whether or not a search path leads to it."""
        links = self._links.get(binary, {})
        if needed in links or binary.format.is_system_path(needed):
            return links.get(needed)
        if (binary, needed) not in self._found:
            self._found[binary, needed] = next(iter(self.namesakes(binary, needed)), None)
        return self._found[binary, needed]

    def closure(self, root: Binary) -> list[Binary]:
        """Return a binary, and all in the wheel that it needs."""
        if root not in self._closures:
            found, seen = [root], {root}
            for binary in found:
                for needed in binary.slice.needed:
                    library = self.find(binary, needed)
                    if library and library not in seen:
                        seen.add(library)
                        found.append(library)
            self._closures[root] = found
        return self._closures[root]

    def _load(self, root: Binary) -> None:
        loaded: dict[str | None, Binary] = {root.slice.soname: root}
        added = [] if root.slice.kind == "program" else list(self._added_folders)
        pending: deque[tuple[Binary, list[str]]] = deque([(root, added)])
        seen = {root}
        while pending:
            binary, inherited = pending.popleft()
            own = binary.format.search_folders(root, binary)
            folders = own if binary.slice.is_runpath else [*own, *inherited]
            for needed in binary.slice.needed:
                library = loaded.get(needed) or binary.format.find_library(
                    root, binary, needed, folders, self._by_path
                )
                if library:
                    loaded[library.slice.soname or needed] = library
                    if binary is root or needed not in self._links[binary]:
                        self._links[binary][needed] = library
                    if library not in seen:
                        seen.add(library)
                        pending.append((library, inherited if binary.slice.is_runpath else folders))
