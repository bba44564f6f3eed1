"""Edits and signs Mach-O files with Apple's own tools, through delocate. This is the way on a Mac."""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from felloe.errors import FelloeError, MissingError
from felloe.wheels.formats.macho.image import NoRoom, images
from felloe.wheels.formats.slices import Slice

_INSTALL = "Install the Command Line Tools: xcode-select --install"


def edit(path: Path, dropped: Collection[str], renamed: Mapping[str, str], install_name: str | None) -> None:
    """Do what `MachO.edit` does, for each slice. The file is left to be signed."""
    slices = _outlines(path)
    if len({found.rpaths for found in slices}) > 1:
        _edit_slice_by_slice(path, dropped, renamed, install_name)
        return
    with _delocate() as tools:
        # Paths go first, to make room. Versions differ in whether one deletion takes every repeat.
        for entry in dict.fromkeys(slices[0].rpaths):
            wanted = 0 if entry in dropped else 1
            for _ in range(slices[0].rpaths.count(entry) - wanted):
                if _outlines(path)[0].rpaths.count(entry) > wanted:
                    tools._delete_rpaths(str(path), [entry], ad_hoc_sign=False)
            if wanted and entry not in _outlines(path)[0].rpaths:
                tools.add_rpath(str(path), entry, ad_hoc_sign=False)
        if install_name and slices[0].soname:
            tools.set_install_id(str(path), install_name, ad_hoc_sign=False)
        for old, new in renamed.items():
            if any(old in found.needed for found in slices):
                tools.set_install_name(str(path), old, new, ad_hoc_sign=False)


def sign(path: Path) -> None:
    with _delocate() as tools:
        tools.replace_signature(str(path), "-")


def strip_debug(path: Path) -> None:
    with _delocate() as tools:
        tools._run(["strip", "-S", str(path)], check=True)


def _edit_slice_by_slice(
    path: Path, dropped: Collection[str], renamed: Mapping[str, str], install_name: str | None
) -> None:
    """Edit each slice apart, since install_name_tool will not delete a search path that one lacks."""
    with tempfile.TemporaryDirectory() as scratch:
        parts = []
        for index, image in enumerate(images(path.read_bytes())):
            parts.append(Path(scratch, str(index)))
            parts[-1].write_bytes(image.take(0, image.size, "slices"))
            edit(parts[-1], dropped, renamed, install_name)
        with _delocate() as tools:
            tools._run(["lipo", "-create", *map(str, parts), "-output", str(path)], check=True)


def _outlines(path: Path) -> list[Slice]:
    return [image.outline() for image in images(path.read_bytes())]


@contextmanager
def _delocate() -> Iterator[ModuleType]:
    """Yield delocate's functions, with their failures as felloe's errors."""
    from delocate import tools  # Slow to import, and most repairs do without it.

    try:
        yield tools
    except FileNotFoundError as error:
        raise MissingError(f"This repair needs {error.filename}, which is not on PATH.", _INSTALL) from None
    except (RuntimeError, tools.InstallNameError) as error:
        if "headerpad" in str(error):
            raise NoRoom from None
        if "xcode-select" in str(error) or "xcrun: error" in str(error):
            raise MissingError(
                "This repair needs Apple's install_name_tool and codesign.", _INSTALL
            ) from None
        reason = str(error).rpartition("stderr:")[2].strip()
        raise FelloeError(
            f"Apple's tools failed: {reason}", "See what `felloe check` says of the wheel."
        ) from None
