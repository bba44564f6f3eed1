"""The editor for each format. They are apart from `registry`, so that `check` and `retag` start quickly."""

from collections.abc import Callable, Mapping
from pathlib import Path

from felloe.wheels.faults import Warn
from felloe.wheels.formats.binary import BinaryFormat
from felloe.wheels.formats.editing import Editor
from felloe.wheels.formats.elf.editor import ElfEditor
from felloe.wheels.formats.elf.linux import Linux
from felloe.wheels.formats.macho.editor import MachOEditor
from felloe.wheels.formats.macho.macos import MacOS
from felloe.wheels.formats.pe.editor import PeEditor
from felloe.wheels.formats.pe.windows import Windows

Editors = Mapping[BinaryFormat, Editor]

_EDITORS: dict[BinaryFormat, type[Editor]] = {
    Linux.format: ElfEditor,
    MacOS.format: MachOEditor,
    Windows.format: PeEditor,
}


def editors_for(project: str, signing_tools: Callable[[], Path] | None, warn: Warn) -> Editors:
    return {known: editor(project, signing_tools, warn) for known, editor in _EDITORS.items()}
