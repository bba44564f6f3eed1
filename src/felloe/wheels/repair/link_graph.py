"""Decides which library each binary of a wheel means, and where each must be installed to be found."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from felloe.errors import FelloeError
from felloe.system.files import sha256_of
from felloe.wheels.faults import some_of
from felloe.wheels.formats.binary import Binary, BinaryFormat
from felloe.wheels.formats.registry import any_machine
from felloe.wheels.formats.system import System
from felloe.wheels.loader import Loader, fitness, is_excluded, is_python_library, supplied
from felloe.wheels.paths import installed_path
from felloe.wheels.repair.libraries import Library, LibraryFinder, NeededLibrary


@dataclass(eq=False)
class Node:
    """One binary file, of the wheel or of this machine."""

    source: Path
    slices: list[Binary]  # Those for the wheel's platforms.
    libc: str | None
    library: Library | None = None  # Set if it is this machine's.
    user: "Node | None" = None  # For one of this machine's: the first binary that needed it.
    links: dict[str, "Node"] = field(default_factory=dict)  # By the name that it needs each under.
    reached: set[str] = field(default_factory=set)  # Those of `links` that it finds as it is.
    left_out: list[str] = field(default_factory=list)  # Excluded libraries, and libpython.

    @property
    def first(self) -> Binary:
        return self.slices[0]

    @property
    def is_test_data(self) -> bool:
        return not self.library and not self.first.is_essential

    @property
    def origins(self) -> list[str]:
        """Its own folder on this machine: as it was found, and through any link."""
        if not self.library:
            return []
        return list(dict.fromkeys(str(path.parent) for path in (self.source, self.source.resolve())))

    @property
    def folders(self) -> list[str]:
        """The folders of this machine in which its libraries may be."""
        entries = [entry for binary in self.slices for entry in binary.slice.rpaths]
        own = [
            self.first.format.expand(origin, entry) or entry
            for entry in entries
            for origin in self.origins or [""]
        ]
        inherited = self.user.folders if self.user else []
        return list(dict.fromkeys([*filter(posixpath.isabs, own), *inherited, *self.origins]))

    def closure(self) -> list["Node"]:
        found = [self]
        for node in found:
            found += [other for other in dict.fromkeys(node.links.values()) if other not in found]
        return found


class LinkGraph:
    """The wheel's binaries for `platforms`, and all that they need of this machine."""

    def __init__(
        self,
        tree: Path,
        binaries: Sequence[Binary],
        platforms: Sequence[str],
        libc: str | None,
        exclude: Sequence[str],
        finder: LibraryFinder,
        added_folders: Sequence[str],
        *,
        bundles_cxx: bool = False,
    ) -> None:
        self._exclude, self._finder, self._bundles_cxx = exclude, finder, bundles_cxx
        self.loaders = {
            platform: Loader(
                [binary for binary in binaries if binary.slice.platform == platform], added_folders
            )
            for platform in platforms
        }
        self.members: dict[str, Node] = {}
        for binary in binaries:
            if binary.slice.platform in platforms:
                node = Node(tree / binary.member, [], binary.libc or libc)
                self.members.setdefault(binary.member, node).slices.append(binary)
        self._outside: dict[str, Node] = {}
        self.nodes = list(self.members.values())
        for node in self.nodes:  # It grows as libraries are found.
            for binary in node.slices:
                for needed in binary.slice.needed:
                    self._link(node, binary, needed)

    def outgrows_cxx(self) -> bool:
        """Return whether a library to bundle needs a newer C++ runtime than the oldest systems have."""
        slices = (binary.slice for node in self._outside.values() for binary in node.slices)
        return any(any_machine(code.platform).system.outgrows_cxx_runtime(code) for code in slices)

    def _replaces(self, system: System, needed: str) -> bool:
        """Return whether the copy that was compiled against takes the place of the system's library."""
        if is_excluded(needed, self._exclude) or not self._finder.supplies(needed):
            return False
        return system.may_bundle(needed, with_cxx_runtime=self._bundles_cxx)

    def _link(self, node: Node, binary: Binary, needed: str) -> None:
        loader = self.loaders[binary.slice.platform]
        if needed in node.links:
            return
        library = loader.find(binary, needed) if binary in loader and loader.reaches(binary, needed) else None
        if library:
            node.links[needed] = self.members[library.member]
            if binary.format.keeps_inherited_paths or loader.reaches_unaided(binary, needed):
                node.reached.add(needed)
            return
        target = any_machine(binary.slice.platform, node.libc)
        if target.system.has_library(target, binary, needed) and not self._replaces(target.system, needed):
            return
        namesakes = loader.namesakes(binary, needed)
        if is_excluded(needed, self._exclude) or (is_python_library(binary, needed) and not namesakes):
            node.left_out.append(needed)
        elif namesakes or needed not in binary.slice.optional:
            platforms = [other.slice.platform for other in node.slices]
            need = NeededLibrary(binary, needed, platforms, node.libc, node.origins, node.folders)
            if chosen := self._choose(node, need, namesakes):
                node.links[needed] = chosen

    def _choose(self, node: Node, need: NeededLibrary, namesakes: Sequence[Binary]) -> Node | None:
        """Choose the wheel's own library of that name, unless the binary is seen to mean another.

        Return None if test data needs one that is nowhere.
        """
        binary, platform = need.binary, need.binary.slice.platform
        if not namesakes:
            if library := self._finder.find(need):
                return self._node_of(library, node)
            if node.is_test_data:
                return None
            raise self._finder.not_found(need)
        if named := self._finder.named_by_binary(need):
            if same := next(self._copies_of(named, namesakes, platform), None):
                return same
            if named.slices[platform].slice.build_id and all(other.slice.build_id for other in namesakes):
                return self._node_of(named, node)
        if library := self._finder.find(need):
            if same := next(self._copies_of(library, namesakes, platform), None):
                return same
            if supplied(binary, library.slices[platform]) > supplied(binary, namesakes[0]):
                return self._node_of(library, node)
        best = fitness(binary, need.name, namesakes[0])
        tied = [other for other in namesakes if fitness(binary, need.name, other) == best]
        if len({other.slice.build_id or sha256_of(self.members[other.member].source) for other in tied}) > 1:
            raise FelloeError(
                f"{binary.member} needs {need.name}, and the wheel holds different libraries of that name: "
                f"{some_of(other.member for other in tied)}.",
                "Link it with a search path to the right one, or give them different names.",
            )
        return self.members[namesakes[0].member]

    def _copies_of(self, library: Library, namesakes: Sequence[Binary], platform: str) -> Iterator[Node]:
        build_id = library.slices[platform].slice.build_id
        for other in namesakes:
            node = self.members[other.member]
            if (build_id and build_id == other.slice.build_id) or sha256_of(node.source) == library.sha256:
                yield node

    def _node_of(self, library: Library, user: Node) -> Node:
        if library.sha256 not in self._outside:
            slices = [binary for platform, binary in library.slices.items() if platform in self.loaders]
            self._outside[library.sha256] = Node(library.path, slices, user.libc, library, user)
            self.nodes.append(self._outside[library.sha256])
        return self._outside[library.sha256]


def reach_of(member: str, binary_format: BinaryFormat) -> str:
    """Return a name for the members that can all use one copy of a library."""
    return side_of(member) if binary_format.has_search_paths else posixpath.dirname(installed_path(member))


def side_of(member: str) -> str:
    """Return which folder a member is installed under: `site`, `prefix` or `headers`."""
    if not installed_path(member).startswith("../"):
        return "site"
    return "headers" if member.split("/")[1] == "headers" else "prefix"


def can_name(user: str, library: str, binary_format: BinaryFormat) -> bool:
    """Return whether one relative path leads from one member to the other, under every Python.

    The way from site-packages up to the prefix is always the same. The way down has Python's version in it.
    """
    if reach_of(user, binary_format) == reach_of(library, binary_format):
        return True
    return binary_format.has_search_paths and (side_of(user), side_of(library)) == ("site", "prefix")
