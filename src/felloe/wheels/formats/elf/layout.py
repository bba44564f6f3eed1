"""Reads an ELF file's header, segments and notes: what the loader sees before any symbol."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from felloe.wheels.formats.slices import Data, MalformedBinary, take

PT_LOAD, PT_DYNAMIC, PT_INTERP, _PT_NOTE, _PT_GNU_STACK = 1, 2, 3, 4, 0x6474E551
SMALLEST_PAGE = 4 << 10

# By e_machine and word size, as wheel tags spell them.
_ARCHITECTURES = {
    (3, 32): "i686",
    (21, 64): "ppc64",
    (22, 64): "s390x",
    (40, 32): "armv7l",
    (62, 64): "x86_64",
    (183, 64): "aarch64",
    (243, 64): "riscv64",
    (258, 64): "loongarch64",
}
_SYSTEMS_BY_ABI = {2: "netbsd", 6: "solaris", 9: "freebsd", 12: "openbsd"}
_UNMARKED_ABIS = (0, 3, 64, 97)  # System V and GNU, and two that old ARM toolchains for Linux wrote.
_SYSTEMS_BY_NOTE = (b"Android", b"FreeBSD", b"NetBSD", b"OpenBSD", b"DragonFly")
# Where glibc takes a file without PT_GNU_STACK to need an executable stack.
_EXECUTABLE_BY_DEFAULT = ("x86_64", "i686", "armv7l", "s390x")
_BUILD_ID, _PROPERTIES, _X86_ISA_NEEDED = 3, 5, 0xC0008002
_ARM_SOFT_FLOAT = 0x200
_MAX_NOTES = 1 << 12


class Segment(NamedTuple):
    """One program header."""

    type: int
    is_code: bool
    offset: int
    address: int
    size: int
    alignment: int


class ElfLayout:
    """The header and program headers of an ELF file."""

    def __init__(self, data: Data) -> None:
        self.data = data
        word_size, order, _, self._abi = take(data, 4, 4, "header")
        if word_size not in (1, 2) or order not in (1, 2):
            raise MalformedBinary("its header names no word size or byte order")
        self.wide, self.order = word_size == 2, "<" if order == 1 else ">"
        (header,) = self.table("HH4x8x2QL4xH2xHH" if self.wide else "HH4x4x3L4xH2xHH", 16, 1, "header")
        self.type, machine, self._segments_at, self.sections_at, flags = header[:5]
        self._segment_count, self.section_count, self.section_names_index = header[5:]
        arch = _ARCHITECTURES.get((machine, 32 * word_size), f"machine-{machine}")
        self.arch = "ppc64le" if (arch, order) == ("ppc64", 1) else arch
        self.is_soft_float = arch == "armv7l" and bool(flags & _ARM_SOFT_FLOAT)

    def table(self, layout: str, offset: int, count: int, what: str) -> Iterator[tuple[Any, ...]]:
        entry = struct.Struct(self.order + layout)
        return entry.iter_unpack(take(self.data, offset, count * entry.size, what))

    @cached_property
    def segments(self) -> list[Segment]:
        layout = "LLQQ8xQ8xQ" if self.wide else "LLL4xL4xLL"
        rows = self.table(layout, self._segments_at, self._segment_count, "program headers")
        if self.wide:
            return [Segment(kind, bool(flags & 1), *place) for kind, flags, *place in rows]
        return [
            Segment(kind, bool(flags & 1), at, to, size, step) for kind, at, to, size, flags, step in rows
        ]

    def of_type(self, kind: int) -> list[Segment]:
        return [segment for segment in self.segments if segment.type == kind]

    @property
    def headers_end(self) -> int:
        return int(self._segments_at + self._segment_count * (56 if self.wide else 32))

    @property
    def system(self) -> str:
        """The system that the file is marked for. Linux's files, alone, carry no mark."""
        owners = (owner.decode().lower() for owner, _ in self._notes if owner in _SYSTEMS_BY_NOTE)
        if self._abi not in _UNMARKED_ABIS:
            return _SYSTEMS_BY_ABI.get(self._abi, "unknown")
        return next(owners, "linux")

    @property
    def interpreter(self) -> str:
        for segment in self.of_type(PT_INTERP):
            path = take(self.data, segment.offset, min(segment.size, 4096), "interpreter")
            return path.partition(b"\0")[0].decode(errors="replace")
        return ""

    @property
    def build_id(self) -> bytes:
        return self._notes.get((b"GNU", _BUILD_ID), b"")

    @property
    def x86_level(self) -> int:
        """The x86-64 level that the file declares that it needs; 1 is the baseline."""
        properties, at = self._notes.get((b"GNU", _PROPERTIES), b""), 0
        while self.arch == "x86_64" and at + 12 <= len(properties):
            kind, size, value = struct.unpack_from(self.order + "3L", properties, at)
            if kind == _X86_ISA_NEEDED:
                return max(1, int(value & 0xF).bit_length())
            at += 8 + size + -size % 8
        return 1

    @property
    def has_executable_stack(self) -> bool:
        marks = self.of_type(_PT_GNU_STACK)
        return marks[-1].is_code if marks else self.arch in _EXECUTABLE_BY_DEFAULT

    @property
    def largest_page(self) -> int:
        """The largest page size at which each segment can be mapped."""
        bits = 1 << 30
        for segment in self.of_type(PT_LOAD):
            bits |= segment.alignment | abs(segment.address - segment.offset)
        return bits & -bits

    @property
    def breaks_its_alignment(self) -> bool:
        aligned = (segment for segment in self.of_type(PT_LOAD) if segment.alignment)
        return any((segment.address - segment.offset) % segment.alignment for segment in aligned)

    def declare_true_alignment(self) -> None:
        """Lower each segment's declared alignment to one that its address and offset keep to."""
        assert not isinstance(self.data, bytes)
        size, layout = (56, "Q") if self.wide else (32, "L")
        for index, segment in enumerate(self.segments):
            if segment.type == PT_LOAD and segment.alignment > self.largest_page:
                field = struct.pack(self.order + layout, self.largest_page)
                end = self._segments_at + (index + 1) * size
                self.data[end - len(field) : end] = field

    def clear_executable_stack(self) -> bool:
        """Clear the request for an executable stack. Return False if the file has no header to hold it."""
        assert not isinstance(self.data, bytes)
        size, flags_at = (56, 4) if self.wide else (32, 24)
        for index, segment in enumerate(self.segments):
            if segment.type == _PT_GNU_STACK:
                struct.pack_into(self.order + "L", self.data, self._segments_at + index * size + flags_at, 6)
        return bool(self.of_type(_PT_GNU_STACK))

    @cached_property
    def _notes(self) -> dict[tuple[bytes, int], bytes]:
        """The notes by owner and type. Those that lie past the bytes at hand are left out."""
        found = {}
        with suppress(MalformedBinary):
            for segment in self.of_type(_PT_NOTE)[:16]:
                block = take(self.data, segment.offset, min(segment.size, _MAX_NOTES), "notes")
                at, step = 0, 8 if segment.alignment == 8 else 4
                while at + 12 <= len(block):
                    name_size, size, kind = struct.unpack_from(self.order + "3L", block, at)
                    owner, at = block[at + 12 : at + 12 + name_size].rstrip(b"\0"), at + 12 + name_size
                    at += -at % step
                    found[owner, kind] = block[at : at + size]
                    at += size + -size % step
        return found
