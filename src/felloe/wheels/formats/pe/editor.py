"""Edits PE files. delvewheel changes the names of the DLLs that a file imports."""

import os
import sysconfig
from pathlib import Path

from felloe.errors import FelloeError, MissingError
from felloe.system.files import sha256_of
from felloe.wheels.formats.editing import Editor, Relink, run_tool
from felloe.wheels.formats.pe.image import SIGNATURE, Image
from felloe.wheels.formats.pe.strip import strip_debug


class PeEditor(Editor):
    """Gives each bundled DLL a unique name. It lies beside its user, so no Python code has to change."""

    renames_reexported = False  # A forwarded export spells the DLL's name, which delvewheel leaves.

    def machine_folders(self, *, use_variables: bool) -> list[str]:
        return []

    def library_folder(self, package: str) -> str:
        return package

    def prepare_copy(self, path: Path, file_name: str, *, strip_debug: bool) -> str:
        """Put the DLL's hash into its name, since Windows takes any loaded DLL of a name for all of them."""
        if strip_debug:
            self.strip_debug(path)
        stem, ending = os.path.splitext(file_name)
        return f"{stem}-{sha256_of(path)[:8]}{ending}"

    def strip_debug(self, path: Path) -> None:
        path.write_bytes(strip_debug(path.read_bytes()))

    def relink(self, path: Path, relink: Relink) -> None:
        changes = []
        for needed, library in relink.links.items():
            if needed != library.file_name.lower():
                changes += ["-change", needed, library.file_name]
        if not changes:
            return
        was_signed = bool(Image(path.read_bytes()).directory(SIGNATURE))
        try:
            _replace_needed(path, changes)
        except MissingError:
            raise
        except FelloeError:
            self._make_room(path, relink.binary.member)
            _replace_needed(path, changes)
        if was_signed:
            message = f"{relink.binary.member} has lost its signature, since it names bundled DLLs."
            self._warn(message, "Sign it again if its users need that.")

    def _make_room(self, path: Path, member: str) -> None:
        """Remove what follows the last section, so that one for the longer names can be added."""
        content = path.read_bytes()
        stripped = strip_debug(content)
        if stripped != content:
            path.write_bytes(stripped)
            self._warn(f"{member} has lost its debug information, to make room for the names of DLLs.", "")
        elif Image(content).end_of_sections < len(content):
            raise FelloeError(
                "It has no room for the names of the bundled DLLs, and data is appended to it.",
                "Repair the wheel before that data is added, or put the DLLs beside this file yourself.",
            )


def _replace_needed(path: Path, changes: list[str]) -> None:
    scripts = sysconfig.get_path("scripts")
    run_tool("delvewheel", "replace-needed", *changes, path, folder=scripts, fix="Install delvewheel.")
