"""Edits and signs Mach-O files: with Apple's tools on a Mac, and in place elsewhere."""

import os
import posixpath
import sys
from pathlib import Path

from felloe.errors import FelloeError
from felloe.wheels.formats.editing import Editor, Relink, editing, run_tool
from felloe.wheels.formats.macho import apple_tools, strip
from felloe.wheels.formats.macho.checks import has_strict_layout
from felloe.wheels.formats.macho.image import MachO, images
from felloe.wheels.formats.macho.macos import MacOS
from felloe.wheels.formats.macho.signature import refresh_signature, signature_state

ON_A_MAC = sys.platform == "darwin"


class MachOEditor(Editor):
    """Names each library by its path from the binary, so search paths are only ever dropped."""

    def machine_folders(self, *, use_variables: bool) -> list[str]:
        variables = MacOS.search_variables if use_variables else ()
        return [folder for name in variables for folder in os.environ.get(name, "").split(":") if folder]

    def library_folder(self, package: str) -> str:
        return f"{package}/.dylibs" if package else f"{self._project}.dylibs"

    def strip_debug(self, path: Path) -> None:
        with editing(path) as data:
            with_debug_map = list(filter(strip.has_debug_map, images(data)))
            for image in [] if ON_A_MAC else with_debug_map:
                strip.drop_debug_map(image)
        if with_debug_map and ON_A_MAC:
            apple_tools.strip_debug(path)

    def relink(self, path: Path, relink: Relink) -> None:
        if relink.unlinked:
            raise FelloeError(
                f"It is linked against {relink.unlinked[0]}, and a second Python would crash the first.",
                "Link it with -undefined dynamic_lookup in place of that library.",
            )
        self._edit_load_commands(path, relink)
        _fix_layout(path)
        self._sign(path)

    def _edit_load_commands(self, path: Path, relink: Relink) -> None:
        with editing(path) as data:
            slices = [image.outline() for image in images(data)]
        binary, install_name = relink.binary, self._install_name(relink)
        if all(code.soname in (None, install_name) for code in slices):
            install_name = None
        dropped = {entry for code in slices for entry in code.rpaths} - set(relink.rpaths)
        paths = {
            old: binary.format.relative_path(binary.folder, new.path) for old, new in relink.links.items()
        }
        renamed = {old: new for old, new in paths.items() if old != new}
        has_repeats = any(len(set(code.rpaths)) < len(code.rpaths) for code in slices)
        if not (dropped or renamed or install_name or has_repeats):
            return
        if ON_A_MAC:
            apple_tools.edit(path, dropped, renamed, install_name)
            return
        with editing(path) as data:
            for image in images(data):
                image.edit(dropped, renamed, install_name)

    def _install_name(self, relink: Relink) -> str | None:
        """Return the binary's new install name; None if the present one will do."""
        if relink.is_bundled:
            return f"/DLC/{self._project}/{relink.binary.file_name}"
        own = relink.binary.slice.soname or ""
        names_the_build = "/" in own and not own.startswith(("@", "/DLC/", "/usr/lib/"))
        return f"@rpath/{posixpath.basename(own)}" if names_the_build else None

    def _sign(self, path: Path) -> None:
        """Sign ad hoc, as the linker does, whatever lacks a valid signature and needs one."""
        with editing(path) as data:
            unsigned = list(filter(_needs_signing, images(data)))
            if not ON_A_MAC:
                unsigned = [image for image in unsigned if not refresh_signature(image)]
        if not unsigned:
            return
        if ON_A_MAC:
            apple_tools.sign(path)
        else:
            folder = str(self._signing_tools()) if self._signing_tools else ""
            fix = "Repair this wheel on a Mac."
            run_tool("codesign", "--force", "--sign", "-", path, folder=folder, fix=fix)


def _fix_layout(path: Path) -> None:
    """Fix what macOS 27 refuses. Apple's tools cannot, and their `strip` may be the cause."""
    with editing(path) as data:
        for image in images(data):
            if has_strict_layout(image.outline()):
                image.clear_zero_fill_offsets()
                image.align_strings()


def _needs_signing(image: MachO) -> bool:
    state = signature_state(image)
    return state == "stale" or (state == "missing" and image.arch == "arm64")
