"""Removes the DWARF sections and the symbol table that mingw's linker leaves at the end of a PE file.

MSVC keeps both in a separate file. The loader reads neither.
"""

import struct

from felloe.wheels.formats.pe.image import SIGNATURE, Image
from felloe.wheels.formats.slices import take

_SYMBOL_SIZE, _SECTION_HEADER_SIZE, _NAME_SIZE = 18, 40, 8
_DISCARDABLE = 0x02000000


def strip_debug(content: bytes) -> bytes:
    """Return the stripped file. One that is signed, or has other data appended, stays as it is."""
    image = Image(content)
    file, optional = image.headers.FILE_HEADER, image.headers.OPTIONAL_HEADER
    if file.PointerToSymbolTable != image.end_of_sections or image.directory(SIGNATURE):
        return content
    strings_at = file.PointerToSymbolTable + _SYMBOL_SIZE * file.NumberOfSymbols
    (size,) = struct.unpack("<L", take(content, strings_at, 4, "symbols"))
    strings = take(content, strings_at, size, "symbols")
    if content[strings_at + size :].strip(b"\0"):
        return content

    kept, removed = sorted(image.headers.sections, key=lambda section: section.get_file_offset()), []
    while len(kept) > 1 and _is_debug(_full_name(kept[-1].Name, strings), kept[-1].Characteristics):
        removed.append(kept.pop())
    end = max(section.PointerToRawData + section.SizeOfRawData for section in kept)
    data = bytearray(content[:end])
    for section in removed:
        start = section.get_file_offset()
        data[start : start + _SECTION_HEADER_SIZE] = bytes(_SECTION_HEADER_SIZE)
    for section in kept:  # A long name, such as .eh_frame, was an offset into the strings that are now gone.
        struct.pack_into(f"{_NAME_SIZE}s", data, section.get_file_offset(), _full_name(section.Name, strings))

    file.NumberOfSections, file.PointerToSymbolTable, file.NumberOfSymbols = len(kept), 0, 0
    optional.SizeOfImage = min((section.VirtualAddress for section in removed), default=optional.SizeOfImage)
    optional.CheckSum = 0  # Windows verifies only those of drivers and of its own DLLs.
    for header in (file, optional):
        start, packed = header.get_file_offset(), header.__pack__()
        data[start : start + len(packed)] = packed
    return bytes(data)


def _is_debug(name: bytes, flags: int) -> bool:
    return name.startswith((b".debug_", b".zdebug_", b".gnu_debuglink")) and bool(flags & _DISCARDABLE)


def _full_name(field: bytes, strings: bytes) -> bytes:
    name = field.rstrip(b"\0")
    if name.startswith(b"/") and name[1:].isdigit():
        return strings[int(name[1:]) :].partition(b"\0")[0]
    return name
