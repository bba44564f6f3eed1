"""Reads one PE file: its headers with pefile, and its imports and exports from the tables that those name.

pefile's own readers of the tables stop without an error after 8,192 symbols, or at damage.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from felloe.wheels.formats.slices import Data, Kind, MalformedBinary, Slice, take

SYSTEM = "windows"
EXPORTS, IMPORTS, SIGNATURE, DOT_NET = 0, 1, 4, 14  # Places in the table of directories.

_CPUS = {0x14C: "i686", 0x8664: "x86_64", 0xAA64: "arm64", 0x1C4: "armv7l", 0x200: "ia64"}
_IS_DLL = 0x2000
_USER_SUBSYSTEMS = (2, 3)  # With a window, and with a console. The rest are drivers and firmware.
_IL_ONLY = 1
_WIDE = 0x20B
_LONGEST_NAME = 1 << 14


def starts_as_pe(head: Data) -> bool:
    """Return whether a file starts with a DOS header. Its second field is below 512, as no text's is."""
    return head[:2] == b"MZ" and head[3:4] in (b"\0", b"\1")


def has_pe_header(data: Data) -> bool:
    """Return whether a DOS header leads to a PE header, and not to a program for DOS or an old font."""
    (relocations,) = struct.unpack("<H", take(data, 0x18, 2, "DOS header"))
    (offset,) = struct.unpack("<L", take(data, 0x3C, 4, "DOS header"))
    if relocations == 0x40:  # Only then is the offset sure to be one.
        return take(data, offset, 4, "PE header") == b"PE\0\0"
    return data[offset : offset + 4] == b"PE\0\0"


class Image:
    """A PE file. `headers` is pefile's view of it, without any table."""

    def __init__(self, data: Data) -> None:
        import pefile  # It takes longer to import than most wheels take to retag.

        try:
            self.headers: Any = pefile.PE(data=data, fast_load=True)
        except (pefile.PEFormatError, struct.error):
            raise MalformedBinary("its headers cannot be read") from None
        self._data, self._budget = data, 4 * len(data)
        if len(self.headers.sections) != self.headers.FILE_HEADER.NumberOfSections:
            raise MalformedBinary("its table of sections is damaged")
        if self.end_of_sections > len(data):
            raise MalformedBinary("it ends before its last section")
        self._sections = sorted(
            (section.VirtualAddress, section.PointerToRawData, section.SizeOfRawData)
            for section in self.headers.sections
        )
        self._addresses = [address for address, _, _ in self._sections]

    @property
    def end_of_sections(self) -> int:
        """The offset from which the loader ignores the file. Symbols and signatures lie there."""
        filled = (section for section in self.headers.sections if section.SizeOfRawData)
        return max((section.PointerToRawData + section.SizeOfRawData for section in filled), default=0)

    def directory(self, index: int) -> range:
        """Return the addresses of one of the file's tables; empty if it has none."""
        entries = self.headers.OPTIONAL_HEADER.DATA_DIRECTORY
        if index >= len(entries) or not entries[index].VirtualAddress:
            return range(0)
        return range(entries[index].VirtualAddress, entries[index].VirtualAddress + entries[index].Size)

    def read(self) -> Slice:
        """Return the code. DLLs are named in lower case, and an ordinal as `#7`.

        A delay-loaded DLL is not among the needed ones, since the file loads without it.
        """
        machine = self.headers.FILE_HEADER.Machine
        arch, kind = _CPUS.get(machine, f"machine{machine:#x}"), self._kind()
        if kind == "other":
            return Slice(SYSTEM, arch, kind)
        imported = list(self._imports())
        exports, forwarded_to = self._exports()
        bound_to = {symbol: library for library, symbols in imported for symbol in symbols}
        return Slice(
            SYSTEM,
            arch,
            kind,
            needed=tuple(dict.fromkeys([*(library for library, _ in imported), *forwarded_to])),
            reexported=forwarded_to,
            exports=exports,
            imports=frozenset(bound_to),
            bound_to=bound_to,
        )

    def _kind(self) -> Kind:
        header = self.headers.OPTIONAL_HEADER
        if header.Subsystem not in _USER_SUBSYSTEMS:
            return "other"
        if runtime := self.directory(DOT_NET):
            # An assembly that is compiled ahead of time imports nothing. Only .NET loads either kind.
            (flags,) = self._unpack("<L", runtime.start + 16, ".NET header")
            if flags & _IL_ONLY or not self.directory(IMPORTS):
                return "other"
        if not self.headers.FILE_HEADER.Characteristics & _IS_DLL:
            return "program"
        holds_only_resources = not (header.AddressOfEntryPoint or self.directory(EXPORTS))
        return "other" if holds_only_resources else "library"

    def _imports(self) -> Iterator[tuple[str, list[str]]]:
        address = self.directory(IMPORTS).start
        while address:
            lookup, _, _, name, slots = self._unpack("<5L", address, "imports")
            if not (name and slots):
                return
            yield self._name(name).lower(), list(self._imported_symbols(lookup or slots))
            address += 20

    def _imported_symbols(self, address: int) -> Iterator[str]:
        layout, size = ("<Q", 8) if self.headers.OPTIONAL_HEADER.Magic == _WIDE else ("<L", 4)
        while entry := self._unpack(layout, address, "imports")[0]:
            is_ordinal = entry >> (8 * size - 1)
            yield f"#{entry & 0xFFFF}" if is_ordinal else self._name(entry + 2)
            address += size

    def _exports(self) -> tuple[frozenset[str], tuple[str, ...]]:
        """Return the names and ordinals that it exports, and the DLLs that it passes some of them on to."""
        table = self.directory(EXPORTS)
        if not table:
            return frozenset(), ()
        first, count, named, functions, names = self._unpack("<5L", table.start + 16, "exports")
        addresses = self._unpack(f"<{count}L", functions, "exports") if count else ()
        exports = [f"#{first + index}" for index, address in enumerate(addresses) if address]
        exports += map(self._name, self._unpack(f"<{named}L", names, "exports") if named else ())
        # A forwarder is the text LIBRARY.SYMBOL within the table itself.
        stems = {self._name(address).rpartition(".")[0].lower() for address in addresses if address in table}
        forwarded_to = {stem if stem.endswith((".dll", ".pyd", ".exe")) else f"{stem}.dll" for stem in stems}
        return frozenset(exports), tuple(sorted(forwarded_to))

    def _offset(self, address: int, what: str) -> int:
        index = bisect_right(self._addresses, address) - 1
        if index >= 0:
            start, offset, size = self._sections[index]
            if address - start < size:
                return int(offset + address - start)
        raise MalformedBinary(f"no section holds its {what}")

    def _unpack(self, layout: str, address: int, what: str) -> tuple[int, ...]:
        size = struct.calcsize(layout)
        content = take(self._data, self._offset(address, what), size, what)
        self._spend(size)
        return struct.unpack(layout, content)

    def _name(self, address: int) -> str:
        start = self._offset(address, "names")
        end = self._data.find(b"\0", start, start + _LONGEST_NAME)
        if end < 0:
            raise MalformedBinary("a name has no end")
        self._spend(end - start)
        return self._data[start:end].decode("utf-8", "surrogateescape")

    def _spend(self, size: int) -> None:
        """Count what is read. Tables may overlap, so a small file could otherwise yield gigabytes."""
        self._budget -= size
        if self._budget < 0:
            raise MalformedBinary("its tables overlap beyond reason")
