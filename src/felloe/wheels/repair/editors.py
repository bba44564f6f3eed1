"""Edits one binary: in place or with patchelf for ELF; for Mach-O, with Apple's tools on a Mac."""

import mmap
import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from felloe.errors import FelloeError, MissingError
from felloe.execution.executor import Executor
from felloe.wheels.binary import debug, elf, macho
from felloe.wheels.binary.elf_layout import SMALLEST_PAGE
from felloe.wheels.binary.signature import refresh_signature, signature_state
from felloe.wheels.repair import apple_tools

ON_A_MAC = sys.platform == "darwin"


@dataclass(frozen=True)
class Edit:
    """What a binary is to become. A part that is so already costs nothing."""

    rpaths: Sequence[str]
    renamed: Mapping[str, str] = field(default_factory=dict)  # Needed libraries.
    own_name: str | None = None  # The SONAME or install name.
    unlinked: Sequence[str] = ()
    clears_executable_stack: bool = False


@contextmanager
def editing(path: Path) -> Iterator[mmap.mmap]:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        yield data


class Editors:
    """The means of editing on this machine. `macos_tools` fetches a codesign for Linux, if one is needed."""

    def __init__(self, macos_tools: Callable[[], Path] | None) -> None:
        self._macos_tools = macos_tools

    def edit_elf(self, path: Path, edit: Edit) -> None:
        rpaths, steps = tuple(dict.fromkeys(edit.rpaths)), []
        with editing(path) as data:
            found = (file := elf.Elf(data)).read()
            # patchelf leaves the old path in the file, so it is blanked first, and patchelf only ever adds.
            if (rpaths != found.rpaths or edit.unlinked) and not file.edit(rpaths, edit.unlinked):
                steps.append(
                    [*([] if found.is_runpath else ["--force-rpath"]), "--set-rpath", ":".join(rpaths)]
                )
            if found.breaks_its_alignment and found.largest_page >= SMALLEST_PAGE:
                file.declare_true_alignment()
            if edit.clears_executable_stack and not file.clear_executable_stack():
                steps.append(["--clear-execstack"])
        names = [
            word for old, new in edit.renamed.items() if old != new for word in ("--replace-needed", old, new)
        ]
        if edit.own_name and edit.own_name != found.soname:
            names += ["--set-soname", edit.own_name]
        for words in filter(None, [names, *steps]):
            _run("patchelf", *words, path, folder=sysconfig.get_path("scripts"), fix="Install patchelf.")

    def edit_mach_o(self, path: Path, edit: Edit) -> None:
        """Search paths are only ever dropped. The file ends up signed, if it was or must be."""
        with editing(path) as data:
            slices = [image.outline() for image in macho.images(data)]
        listed = [found.rpaths for found in slices]
        dropped = {entry for entries in listed for entry in entries} - set(edit.rpaths)
        renamed = {old: new for old, new in edit.renamed.items() if old != new}
        own_name = edit.own_name if any(s.soname not in (None, edit.own_name) for s in slices) else None
        if dropped or renamed or own_name or any(len(set(entries)) < len(entries) for entries in listed):
            if ON_A_MAC:
                apple_tools.edit(path, dropped, renamed, own_name)
            else:
                with editing(path) as data:
                    for image in macho.images(data):
                        image.edit(dropped, renamed, own_name)
        self.sign(path)

    def strip_debug(self, path: Path) -> None:
        """Remove debug information. A Mach-O file must be signed afterwards."""
        with editing(path) as data:
            size = debug.strip_elf(data) if data[:4] == elf.MAGIC else None
            images = [] if size else list(filter(debug.has_debug_map, macho.images(data)))
            for image in [] if ON_A_MAC else images:
                debug.strip_mach_o(image)
        if size:
            os.truncate(path, size)
        elif images and ON_A_MAC:
            apple_tools.strip_debug(path)

    def sign(self, path: Path) -> None:
        """Sign ad hoc, as the linker does, whatever lacks a valid signature and needs one."""
        with editing(path) as data:
            unsigned = list(filter(_needs_signing, macho.images(data)))
            if not ON_A_MAC:
                unsigned = [image for image in unsigned if not refresh_signature(image)]
        if not unsigned:
            return
        if ON_A_MAC:
            apple_tools.sign(path)
        else:
            folder = str(self._macos_tools()) if self._macos_tools else ""
            _run("codesign", "--force", "--sign", "-", path, folder=folder, fix="Repair this wheel on a Mac.")


def _needs_signing(image: macho.MachO) -> bool:
    state = signature_state(image)
    return state == "stale" or (state == "missing" and image.arch == "arm64")


def _run(name: str, *words: str | Path, folder: str, fix: str) -> None:
    """Run a tool from `folder`, or else from PATH."""
    path = os.pathsep.join(filter(None, [folder, os.environ.get("PATH", os.defpath)]))
    if not (program := shutil.which(name, path=path)):
        raise MissingError(f"This repair needs {name}, which is not on PATH.", fix)
    answer = Executor().ask([program, *words], os.environ | {"PATH": path})
    if answer.code:
        last_lines = "\n".join(answer.messages.strip().splitlines()[-3:])
        raise FelloeError(f"{name} failed: {last_lines}", "See what `felloe check` says of the wheel.")
