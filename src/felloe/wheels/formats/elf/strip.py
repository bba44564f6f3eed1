"""Removes debug information from an ELF file of any architecture, in place.

No loaded byte moves, and the names of functions stay, so a backtrace can still be read. A toolchain's `strip`
would not do: bundled libraries have been through patchelf, and GNU strip can misalign such files.
"""

import mmap
import struct
import sys
from array import array
from dataclasses import astuple, dataclass

from felloe.wheels.formats.elf.layout import ElfLayout
from felloe.wheels.formats.slices import MalformedBinary, Strings, encode, take

_DEBUG = (".debug", ".zdebug", ".stab", ".gdb_index", ".rel.debug", ".rela.debug")
_SYMTAB, _RELA, _NOBITS, _REL, _DYNSYM, _GROUP, _SYMTAB_SHNDX = 2, 4, 8, 9, 11, 17, 18
_ALLOC, _INFO_LINK = 0x2, 0x40
_ABSOLUTE = 0xFFF1


@dataclass
class _Section:
    """One section header."""

    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    @property
    def end(self) -> int:
        return self.offset + (0 if self.type == _NOBITS else self.size)


def strip_debug(data: mmap.mmap) -> int:
    """Strip the file, and return the size to cut it to. One with a payload appended is left as it is."""
    file = ElfLayout(data)
    if not (file.sections_at and 0 < file.section_names_index < file.section_count):
        return len(data)
    table = _SectionTable(file)
    if len(table.kept) == len(table.sections) or table.is_unusual():
        return len(data)
    writes = table.zeroed_gaps()
    tail = table.move_unloaded_sections(writes)
    headers_at = table.loaded_end + len(tail)
    tail += table.headers()
    if table.loaded_end + len(tail) > len(data):
        return len(data)
    for offset, content in [*writes, (table.loaded_end, tail)]:
        data[offset : offset + len(content)] = content
    struct.pack_into(file.order + ("Q" if file.wide else "L"), data, 40 if file.wide else 32, headers_at)
    counts = (len(table.kept), table.kept[file.section_names_index])
    struct.pack_into(file.order + "2H", data, 60 if file.wide else 48, *counts)
    return table.loaded_end + len(tail)


class _SectionTable:
    """A file's sections. `kept` leads from the old index of each that stays to its new one."""

    def __init__(self, file: ElfLayout) -> None:
        self._file = file
        self._layout = struct.Struct(file.order + ("2L4Q2L2Q" if file.wide else "10L"))
        rows = file.table(self._layout.format[1:], file.sections_at, file.section_count, "sections")
        self.sections = [_Section(*row) for row in rows]
        self._name_table = self.sections[file.section_names_index]
        strings = Strings(take(file.data, self._name_table.offset, self._name_table.size, "section names"))
        self._names = strings.many([section.name for section in self.sections])
        self.kept: dict[int, int] = {}
        for index, section in enumerate(self.sections):
            if section.flags & _ALLOC or not self._names[index].startswith(_DEBUG):
                self.kept[index] = len(self.kept)
        ends = (segment.offset + segment.size for segment in file.segments)
        self.loaded_end = max(64, file.headers_end, *ends)

    def is_unusual(self) -> bool:
        """Return whether the file has section groups, loaded section names or an appended payload."""
        if any(section.type in (_GROUP, _SYMTAB_SHNDX) for section in self.sections):
            return True
        headers_end = self._file.sections_at + len(self.sections) * self._layout.size
        end = max(self.loaded_end, headers_end, *(section.end for section in self.sections))
        data = self._file.data
        return bool(self._name_table.flags & _ALLOC or end > len(data) or data[end:].strip(b"\0"))

    def zeroed_gaps(self) -> list[tuple[int, bytes]]:
        """Return zeros, which pack to nothing, for unloaded sections that patchelf put segments behind."""
        return [
            (section.offset, bytes(section.end - section.offset))
            for section in self.sections[1:]
            if not self._is_loaded(section) and section.end <= self.loaded_end
        ]

    def move_unloaded_sections(self, writes: list[tuple[int, bytes]]) -> bytes:
        """Return the kept sections that follow the loaded part. Changes within it are added to `writes`."""
        new_names, tail = self._rename(), bytearray()
        for index in list(self.kept)[1:]:
            section = self.sections[index]
            section.link = self.kept.get(section.link, 0)
            if section.type in (_REL, _RELA) or section.flags & _INFO_LINK:
                section.info = self.kept.get(section.info, 0)
            if self._is_loaded(section):
                if section.type == _DYNSYM:
                    writes.append((section.offset, self._content(section)))
                continue
            content = self._content(section)
            if section is self._name_table and new_names:
                content, section.size = new_names, len(new_names)
            tail += bytes(-(self.loaded_end + len(tail)) % min(max(section.alignment, 1), 4096))
            section.offset = self.loaded_end + len(tail)
            tail += content
        return bytes(tail + bytes(-(self.loaded_end + len(tail)) % 8))

    def headers(self) -> bytes:
        return b"".join(self._layout.pack(*astuple(self.sections[index])) for index in self.kept)

    def _rename(self) -> bytes:
        """Return a table of the kept sections' names; empty if the old one holds other names too."""
        if any(section.link == self._file.section_names_index for section in self.sections):
            return b""
        names = bytearray(b"\0")
        for index in list(self.kept)[1:]:
            self.sections[index].name = len(names)
            names += encode(self._names[index]) + b"\0"
        return bytes(names)

    def _is_loaded(self, section: _Section) -> bool:
        if section.flags & _ALLOC:
            return True
        return any(0 <= section.offset - segment.offset < segment.size for segment in self._file.segments)

    def _content(self, section: _Section) -> bytes:
        content = bytes(self._file.data[section.offset : section.end])
        if section.type in (_SYMTAB, _DYNSYM):
            return _renumbered(content, self._file, self.kept, len(self.sections))
        return content


def _renumbered(symbols: bytes, file: ElfLayout, new_index: dict[int, int], count: int) -> bytes:
    """Return a symbol table whose symbols name their sections by the new indices."""
    first, step = (3, 12) if file.wide else (7, 8)
    if len(symbols) % (2 * step):
        raise MalformedBinary("its symbol table is cut short")
    halves, is_foreign = array("H", symbols), (file.order == "<") != (sys.byteorder == "little")
    indices = halves[first::step]
    if is_foreign:
        indices.byteswap()
    indices = array("H", (new_index.get(old, _ABSOLUTE) if old < count else old for old in indices))
    if is_foreign:
        indices.byteswap()
    halves[first::step] = indices
    return halves.tobytes()
