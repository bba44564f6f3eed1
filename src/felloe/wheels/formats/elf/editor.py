"""Edits ELF files: in place where the change fits, and otherwise with patchelf."""

import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from felloe.system.files import sha256_of
from felloe.wheels.formats.editing import Editor, Relink, editing, run_tool
from felloe.wheels.formats.elf.dynamic import Elf
from felloe.wheels.formats.elf.layout import SMALLEST_PAGE
from felloe.wheels.formats.elf.policy import CXX_LIBRARY
from felloe.wheels.formats.elf.strip import strip_debug


class ElfEditor(Editor):
    """Gives each bundled library a unique SONAME, and each binary a search path to its libraries."""

    def machine_folders(self, *, use_variables: bool) -> list[str]:
        # auditwheel takes longer to import than most repairs take.
        from auditwheel.lddtree import load_ld_paths
        from auditwheel.libc import Libc

        paths = load_ld_paths(Libc.detect() if sys.platform == "linux" else None)
        return [*(paths["env"] if use_variables else ()), *paths["conf"]]

    def library_folder(self, package: str) -> str:
        return f"{self._project}.libs"

    def prepare_copy(self, path: Path, file_name: str, *, strip_debug: bool) -> str:
        """Put the library's hash into its name, since a process has one namespace for all libraries."""
        if strip_debug:
            self.strip_debug(path)
        if file_name == CXX_LIBRARY:  # Or it would share the numbers of its locale facets with the system's.
            with editing(path) as data:
                Elf(data).weaken_unique_symbols()
        _edit_in_place(path, rpaths=())  # So that the hash does not depend on where it was built.
        stem, dot, rest = file_name.partition(".")
        return f"{stem}-{sha256_of(path)[:8]}{dot}{rest}"

    def strip_debug(self, path: Path) -> None:
        with editing(path) as data:
            size = strip_debug(data)
        os.truncate(path, size)

    def relink(self, path: Path, relink: Relink) -> None:
        binary = relink.binary
        clears_stack = binary.slice.has_executable_stack and relink.is_opened and relink.libc != "musl"
        if clears_stack:
            self._warn(
                f"{binary.member} no longer asks for an executable stack, which glibc 2.41 refuses.",
                "If it takes the address of a nested function, it will crash there: test it.",
            )
        added = [binary.format.relative_path(binary.folder, other.folder) for other in relink.links.values()]
        rpaths = tuple(dict.fromkeys([*relink.rpaths, *added]))
        remaining = _edit_in_place(path, rpaths, relink.unlinked, clears_stack=clears_stack)
        names = []
        for needed, library in relink.links.items():
            if needed != library.file_name:
                names += ["--replace-needed", needed, library.file_name]
        if relink.is_bundled and binary.file_name != binary.slice.soname:
            names += ["--set-soname", binary.file_name]
        for words in filter(None, [names, *remaining]):
            run_tool("patchelf", *words, path, folder=sysconfig.get_path("scripts"), fix="Install patchelf.")


def _edit_in_place(
    path: Path, rpaths: tuple[str, ...], unlinked: Sequence[str] = (), *, clears_stack: bool = False
) -> list[list[str]]:
    """Make the changes that need no more room. Return the arguments of a patchelf run for each other one."""
    remaining = []
    with editing(path) as data:
        file = Elf(data)
        code = file.read()
        # patchelf leaves the old path in the file, so it is blanked first, and patchelf only ever adds.
        if (rpaths != code.rpaths or unlinked) and not file.edit(rpaths, unlinked):
            kind = [] if code.is_runpath else ["--force-rpath"]
            remaining.append([*kind, "--set-rpath", ":".join(rpaths)])
        if code.breaks_its_alignment and code.largest_page >= SMALLEST_PAGE:
            file.declare_true_alignment()
        if clears_stack and not file.clear_executable_stack():
            remaining.append(["--clear-execstack"])
    return remaining
