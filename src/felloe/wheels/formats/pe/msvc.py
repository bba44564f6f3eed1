"""Tells whether a library has a C++ interface from Microsoft's compiler, which no other compiler can call."""

import re
import struct
from pathlib import Path

from felloe.wheels.formats.pe.image import Image, has_pe_header, starts_as_pe
from felloe.wheels.formats.slices import take

_ARCHIVE = b"!<arch>\n"
_MEMBER_HEADER_SIZE = 60
# MSVC also gives C code such names: for string literals, and for the static variables of inline functions.
_OF_C_CODE = re.compile(r"\?\?_C@.*|.*@9")


def cxx_symbols(library: Path) -> list[str]:
    """Return the MSVC-mangled C++ names that a DLL, import library or static library offers, in order.

    There are none for a C library, for one built by mingw, or for any other file. Raises `MalformedBinary`.
    """
    content = library.read_bytes()
    if content.startswith(_ARCHIVE):
        names = {name.removeprefix("__imp_") for name in _index_of(content)}
    elif starts_as_pe(content) and has_pe_header(content):
        names = set(Image(content).read().exports)
    else:
        return []
    return sorted(name for name in names if name.startswith("?") and not _OF_C_CODE.fullmatch(name))


def _index_of(archive: bytes) -> list[str]:
    """Return the symbols in an archive's first member, which is their index if it is named `/`."""
    header = archive[len(_ARCHIVE) : len(_ARCHIVE) + _MEMBER_HEADER_SIZE]
    size = header[48:58].strip()
    if header[:16].strip() != b"/" or not size.isdigit():
        return []
    index = take(archive, len(_ARCHIVE) + _MEMBER_HEADER_SIZE, int(size), "index")
    (count,) = struct.unpack(">L", take(index, 0, 4, "index"))
    return index[4 + 4 * count :].decode("latin-1").split("\0")[:count]
