"""Changes the binaries of an unpacked wheel, and adds libraries to it, so that they load on any machine."""

import posixpath
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from felloe.errors import FelloeError
from felloe.system.files import sha256_of, walk_files
from felloe.wheels.check.loading import opened_at_run_time
from felloe.wheels.contents import binaries_in
from felloe.wheels.faults import Warn
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.editing import Relink, editing
from felloe.wheels.formats.editors import Editors
from felloe.wheels.loader import build_paths, is_excluded, is_python_library, starts_python
from felloe.wheels.names import WheelName
from felloe.wheels.paths import installed_path
from felloe.wheels.repair.link_graph import LinkGraph, Node, can_name, reach_of, side_of

_LAUNCHER = """\
#!python
import os
import signal
import sys

# The program lies in site-packages, from where it can name its libraries.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
for folder in sys.path:
    program = os.path.join(folder, {member!a})
    if os.path.isfile(program):
        os.execv(program, sys.argv)
sys.exit({member!a} + " is not installed for this Python.")
"""


@dataclass(frozen=True)
class RepairOptions:
    """What the caller wants of a repair."""

    exclude: Sequence[str]
    keep_machine_paths: bool
    strip_debug: bool


@dataclass(eq=False)
class _Placed:
    """A binary at its place in the repaired wheel."""

    node: Node
    member: str
    user: "_Placed | None" = None  # For a copy: the binary that it was made for.
    links: dict[str, "_Placed"] = field(default_factory=dict)  # Those that it does not find as it is.

    @property
    def binary(self) -> Binary:
        return replace(self.node.first, member=self.member)


def read_tree(tree: Path) -> list[Binary]:
    found = []
    for name in sorted(name for name, _ in walk_files(tree)):
        with editing(tree / name) as data:
            found += binaries_in(name, data)
    return found


def _is_loaded_by_path(binary: Binary) -> bool:
    return binary.is_extension or binary.slice.kind == "program"


class Relinker:
    """Carries out in `tree`, which holds a wheel's binaries by member name, what a `LinkGraph` calls for."""

    def __init__(
        self,
        name: WheelName,
        tree: Path,
        members: Collection[str],
        graph: LinkGraph,
        options: RepairOptions,
        editors: Editors,
        warn: Warn,
    ) -> None:
        self._name, self._tree, self._graph, self._options = name, tree, graph, options
        self._editors, self._warn = editors, warn
        self._taken = {installed_path(member).casefold() for member in members}
        tops = (member.partition("/")[0] for member in members if "/" in member)
        self._data = next((top for top in tops if top.endswith(".data")), "")
        self._folders = {node.first.folder for node in graph.members.values()}
        self._embedders = {
            other for node in graph.members.values() if starts_python(node.first) for other in node.closure()
        }
        self._reexported = {
            node.links.get(name) for node in graph.nodes for name in node.first.slice.reexported
        }
        self._copies: dict[tuple[Node, str], _Placed] = {}

    def run(self) -> dict[str, Path]:
        """Relink every binary. Return the members that were copied from this machine, with their sources."""
        own = {node: _Placed(node, self._new_member(node)) for node in self._graph.members.values()}
        everything = list(own.values())
        for placed in everything:  # It grows as copies are made.
            stays = placed.user is None and placed.member == placed.node.first.member
            for needed, node in placed.node.links.items():
                if stays and needed in placed.node.reached:
                    continue
                binary_format = node.first.format
                if node in own and can_name(placed.member, own[node].member, binary_format):
                    placed.links[needed] = own[node]
                    continue
                if not (binary_format.has_search_paths or node.library) and _is_loaded_by_path(node.first):
                    continue  # A copy would be a second instance of it.
                key = (node, reach_of(placed.member, binary_format))
                if key not in self._copies:
                    self._copies[key] = self._copy(node, needed, placed)
                    everything.append(self._copies[key])
                placed.links[needed] = self._copies[key]
        opened = self._opened_afterwards()
        for placed in everything:
            if placed.user is None and placed.member != placed.node.first.member:
                self._put_behind_launcher(placed)
            try:
                self._relink(placed, is_opened=placed.node in opened)
            except FelloeError as error:
                error.message = f"{placed.member}: {error.message}"
                raise
        return {copy.member: copy.node.source for copy in self._copies.values() if copy.node.library}

    def _opened_afterwards(self) -> set[Node]:
        """Return what `dlopen` may load by the new links, as a library that a program leaves for a copy."""
        before = (binary for loader in self._graph.loaders.values() for binary in opened_at_run_time(loader))
        roots = [
            *(self._graph.members[binary.member] for binary in before),
            *(node for node, _ in self._copies),
        ]
        return {node for root in roots for node in root.closure()}

    def _new_member(self, node: Node) -> str:
        """Return a binary's new name. A program among the scripts moves to its libraries in site-packages."""
        member = node.first.member
        top, scheme, name = (*member.split("/", 2), "", "")[:3]
        is_script = top.endswith(".data") and scheme == "scripts" and node.first.slice.kind == "program"
        if not (is_script and node.first.format.has_search_paths):
            return member
        others = (other for needed, other in node.links.items() if needed not in node.reached)
        if all(
            not other.library and can_name(member, other.first.member, node.first.format) for other in others
        ):
            return member
        return f"{self._name.name}.scripts/{name}"

    def _put_behind_launcher(self, placed: _Placed) -> None:
        (target := self._tree / placed.member).parent.mkdir(parents=True, exist_ok=True)
        placed.node.source.rename(target)
        placed.node.source.write_text(_LAUNCHER.format(member=placed.member), encoding="ascii")

    def _copy(self, node: Node, needed: str, user: _Placed) -> _Placed:
        """Put a library where `user` can name it, under a name that no different library has."""
        folder, file_name = self._library_folder(user), posixpath.basename(needed)
        (copy := self._tree / folder / ".copy").parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(node.source, copy)
        editor = self._editors[node.first.format]
        # The wheel's own library keeps its name, so that it is loaded once.
        if node.library and (editor.renames_reexported or node not in self._reexported):
            file_name = editor.prepare_copy(copy, file_name, strip_debug=self._options.strip_debug)
        if installed_path(posixpath.join(folder, file_name)).casefold() in self._taken:
            stem, dot, rest = posixpath.basename(needed).partition(".")
            file_name = f"{stem}-{sha256_of(node.source)[:12]}{dot}{rest}"
        member = posixpath.join(folder, file_name)
        self._taken.add(installed_path(member).casefold())
        copy.rename(self._tree / member)
        return _Placed(node, member, user)

    def _library_folder(self, user: _Placed) -> str:
        if user.user or not user.node.first.format.has_search_paths:
            return posixpath.dirname(user.member)
        editor, side = self._editors[user.node.first.format], side_of(user.member)
        if side == "site":
            return editor.library_folder(user.binary.folder.partition("/")[0])
        return f"{self._data}/{'headers' if side == 'headers' else 'data/lib'}/{editor.library_folder('')}"

    def _relink(self, placed: _Placed, *, is_opened: bool) -> None:
        node, path = placed.node, self._tree / placed.member
        editor = self._editors[node.first.format]
        # First, since patchelf puts new segments behind the debug sections.
        if self._options.strip_debug and not node.is_test_data:
            editor.strip_debug(path)
        relink = Relink(
            binary=placed.binary,
            rpaths=self._search_paths(placed),
            links={needed: library.binary for needed, library in placed.links.items()},
            unlinked=self._unlinked(placed),
            is_bundled=node.library is not None,
            is_opened=is_opened,
            libc=node.libc,
        )
        editor.relink(path, relink)

    def _unlinked(self, placed: _Placed) -> list[str]:
        """Return the links to libpython to drop: the interpreter that loads the binary has those symbols."""
        pythons = [name for name in placed.node.left_out if not is_excluded(name, self._options.exclude)]
        if pythons and placed.node in self._embedders:
            self._warn(
                f"{placed.member} embeds Python, so it stays linked against {pythons[0]}.",
                "It runs only where the loader finds that library. Say so, or link Python statically.",
            )
            return []
        return pythons

    def _search_paths(self, placed: _Placed) -> list[str]:
        """Return its search paths less those of the build, spelt from where it now lies."""
        node, kept = placed.node, []
        for binary in node.slices:
            of_the_build = build_paths(binary, self._folders)
            for entry in binary.slice.rpaths:
                if binary.format.is_system_path(entry):
                    kept.append(entry)
                elif entry in of_the_build:
                    kept += [entry] if self._leads_to_left_out(placed, entry) else []
                elif not node.library:
                    kept += self._respelt(entry, binary, placed)
        # What is left out was to be found from the wheel's binary, whose DT_RUNPATH is not inherited.
        leaves_out = any(not is_python_library(node.first, name) for name in node.left_out)
        if node.library and placed.user and leaves_out:
            root = placed.user
            while root.user:
                root = root.user
            for entry in self._search_paths(root) if root.node.first.slice.is_runpath else ():
                kept += self._respelt(entry, root.binary, placed)
        return kept

    def _respelt(self, entry: str, old: Binary, placed: _Placed) -> list[str]:
        target = old.format.expand(old.folder, entry, in_program=old.slice.kind == "program")
        if target is None or old.folder == placed.binary.folder:
            return [entry]
        is_nameable = side_of(placed.member) == "site" or target.startswith("../")
        return [old.format.relative_path(placed.binary.folder, target)] if is_nameable else []

    def _leads_to_left_out(self, placed: _Placed, entry: str) -> bool:
        """Return whether an absolute path is how the binary finds a library that is left to the machine."""
        if not (self._options.keep_machine_paths and posixpath.isabs(entry)):
            return False
        return any(
            Path(entry, node.first.format.search_tail(name)).is_file()
            for node in placed.node.closure()
            for name in node.left_out
            if not posixpath.isabs(name)
            and (node in self._embedders or not is_python_library(node.first, name))
        )
