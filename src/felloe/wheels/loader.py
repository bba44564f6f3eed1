"""Works out what the dynamic loader will find inside an installed wheel."""

import posixpath
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from felloe.wheels.contents import Binary, normal_path, path_between
from felloe.wheels.names import PlatformTag
from felloe.wheels.policy import policy_for

_ORIGIN = re.compile(r"(?:\$ORIGIN|\$\{ORIGIN\}|@loader_path)(?=/|$)")
_BAZEL_FOLDER = re.compile(r"(?:^|/)(?:_solib_[^/]*|[^/]*\.runfiles|bazel-(?:out|bin))(?:/|$)")
MACOS_SYSTEM = re.compile(r"/(?:usr/lib|System)(?:/|$)")
_MACOS_RUNTIME = re.compile(r"@rpath/lib(?:c\+\+|swift|z\.|System\.)")
PYTHON_LIBRARY = re.compile(r"(?:^|/)libpython\d[^/]*$|(?:^|/)Python3?T?\.framework/")
_STARTS_PYTHON = ("Py_Initialize", "Py_InitializeEx", "Py_InitializeFromConfig", "Py_Main", "Py_BytesMain")


def is_system_library(binary: Binary, needed: str, target: PlatformTag) -> bool:
    if target.os == "linux":
        return policy_for(target).allows(needed)
    if _MACOS_RUNTIME.match(needed):
        return any(map(MACOS_SYSTEM.match, binary.slice.rpaths))
    return bool(MACOS_SYSTEM.match(needed))


def is_excluded(needed: str, patterns: Sequence[str]) -> bool:
    """Whether a glob matches the library's name as the binary gives it, or its file name."""
    names = (needed, posixpath.basename(needed))
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def expand(folder: str, entry: str) -> str | None:
    """Where a path that starts at the binary's own folder leads; None for any other path."""
    match = _ORIGIN.match(entry)
    return normal_path(f"{folder or '.'}{entry[match.end() :]}") if match else None


def relative_to(binary: Binary, path: str) -> str:
    """How `binary` can name an installed path."""
    origin = "$ORIGIN" if binary.slice.os == "linux" else "@loader_path"
    step = path_between(binary.folder, path)
    return origin if step == "." else f"{origin}/{step}"


def starts_python(binary: Binary) -> bool:
    """It is a program, or a library that initialises the interpreter itself."""
    if binary.slice.kind == "program":
        return True
    return not binary.is_extension and not binary.slice.imports.isdisjoint(_STARTS_PYTHON)


def supplied(binary: Binary, library: Binary) -> int:
    """How many of a binary's imports a library has."""
    return len(binary.slice.imports & library.slice.exports)


def fitness(binary: Binary, needed: str, library: Binary) -> tuple[int, bool, int]:
    """How likely it is that a library of the right name is the one meant: by symbols, SONAME, then place."""
    shared = posixpath.commonprefix([binary.folder.split("/"), library.folder.split("/")])
    return supplied(binary, library), library.slice.soname == needed, len(shared)


def build_paths(binary: Binary, folders: Collection[str]) -> list[str]:
    """The search paths that mean something only on the machine that built it. `folders` hold binaries."""

    def is_build_path(entry: str) -> bool:
        if (inside := expand(binary.folder, entry)) is not None:
            return bool(_BAZEL_FOLDER.search(entry)) and inside not in folders
        return binary.slice.os == "linux" or not (entry.startswith("@") or MACOS_SYSTEM.match(entry))

    return list(filter(is_build_path, binary.slice.rpaths))


class Loader:
    """The binaries of one platform, and which loads which."""

    def __init__(self, binaries: Sequence[Binary]) -> None:
        self.binaries = binaries
        self._by_path = {binary.path: binary for binary in binaries}
        self._by_name: dict[str, list[Binary]] = {}
        for binary in binaries:
            for name in {binary.file_name, posixpath.basename(binary.slice.soname or "")} - {""}:
                self._by_name.setdefault(name, []).append(binary)
        self._found: dict[tuple[Binary, str], Binary | None] = {}
        self._links: dict[Binary, dict[str, Binary]] = {binary: {} for binary in binaries}
        self._closures: dict[Binary, list[Binary]] = {}
        for binary in binaries:
            self._load(binary)

    def __contains__(self, binary: Binary) -> bool:
        return binary in self._links

    def reaches(self, binary: Binary, needed: str) -> bool:
        return needed in self._links[binary]

    def reaches_unaided(self, binary: Binary, needed: str) -> bool:
        """By its own search paths, and so whatever loads it."""
        folders = list(filter(None, (_locate(binary, binary, entry) for entry in binary.slice.rpaths)))
        return any(path in self._by_path for path in _candidates(binary, binary, needed, folders))

    def namesakes(self, binary: Binary, needed: str) -> list[Binary]:
        """The other binaries that have this file name or SONAME, the fittest first."""
        found = [other for other in self._by_name.get(posixpath.basename(needed), ()) if other is not binary]
        if len(found) > 1:
            found.sort(key=lambda library: fitness(binary, needed, library), reverse=True)
        return found

    def embedders(self) -> set[Binary]:
        """The binaries that run where no interpreter has been loaded, and so must bring their own."""
        return {
            library for binary in self.binaries if starts_python(binary) for library in self.closure(binary)
        }

    def is_loaded_by_any(self, library: Binary) -> bool:
        return any(library in links.values() for links in self._links.values())

    def find(self, binary: Binary, needed: str) -> Binary | None:
        """The library in the wheel that is meant, whether or not a search path leads to it."""
        links = self._links.get(binary, {})
        if needed in links or (binary.slice.os == "macos" and MACOS_SYSTEM.match(needed)):
            return links.get(needed)
        if (binary, needed) not in self._found:
            self._found[binary, needed] = next(iter(self.namesakes(binary, needed)), None)
        return self._found[binary, needed]

    def closure(self, root: Binary) -> list[Binary]:
        """A binary, and all in the wheel that it needs."""
        if root not in self._closures:
            found, seen = [root], {root}
            for binary in found:
                for needed in binary.slice.needed:
                    if (library := self.find(binary, needed)) and library not in seen:
                        seen.add(library)
                        found.append(library)
            self._closures[root] = found
        return self._closures[root]

    def _load(self, root: Binary) -> None:
        loaded: dict[str | None, Binary] = {root.slice.soname: root}
        pending: deque[tuple[Binary, list[str]]] = deque([(root, [])])
        seen = {root}
        while pending:
            binary, inherited = pending.popleft()
            own = list(filter(None, (_locate(root, binary, entry) for entry in binary.slice.rpaths)))
            folders = own if binary.slice.is_runpath else [*own, *inherited]
            for needed in binary.slice.needed:
                candidates = (self._by_path.get(path) for path in _candidates(root, binary, needed, folders))
                if library := loaded.get(needed) or next(filter(None, candidates), None):
                    loaded[library.slice.soname or needed] = library
                    if binary is root or needed not in self._links[binary]:
                        self._links[binary][needed] = library
                    if library not in seen:
                        seen.add(library)
                        pending.append((library, inherited if binary.slice.is_runpath else folders))


def _locate(root: Binary, binary: Binary, entry: str) -> str | None:
    if entry.startswith("@executable_path") and root.slice.kind == "program":
        return expand(root.folder, entry.replace("@executable_path", "@loader_path"))
    return expand(binary.folder, entry)


def _candidates(root: Binary, binary: Binary, needed: str, folders: Sequence[str]) -> Iterator[str]:
    if path := _locate(root, binary, needed):
        yield path
    elif needed.startswith("@rpath/") or "/" not in needed:
        yield from (normal_path(f"{folder}/{needed.removeprefix('@rpath/')}") for folder in folders)
