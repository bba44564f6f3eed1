"""Reads what dyld reads of a Mach-O file, thin or fat, and edits its load commands in place."""

import struct
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import replace
from typing import Any, NamedTuple

from felloe.errors import FelloeError
from felloe.wheels.formats.slices import Data, Kind, MalformedBinary, Slice, Strings, encode, names_at, take

_THIN = {
    b"\xcf\xfa\xed\xfe": "<",
    b"\xce\xfa\xed\xfe": "<",
    b"\xfe\xed\xfa\xcf": ">",
    b"\xfe\xed\xfa\xce": ">",
}
_FAT = {b"\xca\xfe\xba\xbe": ">8xLL4x", b"\xca\xfe\xba\xbf": ">8xQQ8x"}
_FIRST_JAVA_VERSION = 45  # A class file has the fat magic, then its version where the count would be.

_ARCHITECTURES = {
    7: "i386",
    12: "arm",
    18: "ppc",
    0x1000007: "x86_64",
    0x100000C: "arm64",
    0x1000012: "ppc64",
}
_KINDS: dict[int, Kind] = {2: "program", 6: "library", 8: "library"}
_SYSTEMS = {1: "macos", 2: "ios", 6: "maccatalyst", 7: "ios-simulator"}
_TWO_LEVEL = 0x80
_ZERO_FILL = (0x1, 0xC, 0x12)  # The types of section that have no content in the file.

# Load commands, less the bit that marks those that dyld must understand.
_SEGMENT, _SYMTAB, _DYSYMTAB, _ID, _SEGMENT_64, _RPATH, _SIGNATURE = 0x1, 0x2, 0xB, 0xD, 0x19, 0x1C, 0x1D
_LOAD, _LOAD_WEAK, _REEXPORT, _LOAD_LAZY, _LOAD_UPWARD = 0xC, 0x18, 0x1F, 0x20, 0x23
_DYLD_INFO, _MIN_MACOS, _MIN_IOS, _BUILD_VERSION, _CHAINED_FIXUPS = 0x22, 0x24, 0x25, 0x32, 0x34
_UUID = 0x1B
_LOADS = (_LOAD, _LOAD_WEAK, _REEXPORT, _LOAD_LAZY, _LOAD_UPWARD)
_REQUIRED = 0x8000_0000

_Import = tuple[str, int, bool]  # Name, library ordinal (below 1: no one library), weak.


class _Section(NamedTuple):
    """One section of a segment."""

    name: str
    offset: int
    is_zero_fill: bool
    offset_field: int  # Where in the file `offset` is stored.


class NoRoom(FelloeError):
    """The load commands would run into the code."""

    def __init__(self) -> None:
        super().__init__(
            "Its header has no room for the new library paths.",
            "Link it with -Wl,-headerpad_max_install_names.",
        )


def is_thin(head: Data) -> bool:
    return bytes(head[:4]) in _THIN


def is_fat(head: Data) -> bool:
    return bytes(head[:4]) in _FAT and 0 < int.from_bytes(head[4:8]) < _FIRST_JAVA_VERSION


def images(data: Data) -> list["MachO"]:
    if not is_fat(data):
        return [MachO(data, 0, len(data))]
    entry = struct.Struct(_FAT[bytes(data[:4])])
    found = []
    for offset, size in entry.iter_unpack(take(data, 8, int.from_bytes(data[4:8]) * entry.size, "slices")):
        if offset + size > len(data):
            raise MalformedBinary("it ends before its last slice")
        if take(data, offset, 7, "slices") != b"!<arch>":  # Static libraries can be fat too.
            found.append(MachO(data, offset, size))
    return found


class MachO:
    """One architecture's image, at `start` in `data`."""

    def __init__(self, data: Data, start: int, size: int) -> None:
        self.data, self.start, self.size = data, start, size
        header = self.take(0, 28, "header")
        if header[:4] not in _THIN:
            raise MalformedBinary("one of its slices is not Mach-O")
        self._order, self._wide = _THIN[header[:4]], 0xCF in header[:4]
        cpu, self._type, count, size, self._flags = self._unpack("4xL4x4L", header)
        self.arch = _ARCHITECTURES.get(cpu, f"cpu-{cpu}")
        self._commands_at = 32 if self._wide else 28
        block, position = self.take(self._commands_at, size, "load commands"), 0
        self._commands: list[tuple[int, bytes]] = []
        for _ in range(count):
            kind, length = self._unpack("LL", block, position)
            if not 8 <= length <= size - position:
                raise MalformedBinary("a load command has an impossible size")
            self._commands.append((kind & ~_REQUIRED, block[position : position + length]))
            position += length
        self._commands_size = size

    def take(self, offset: int, size: int, what: str) -> bytes:
        if offset + size > self.size:
            raise MalformedBinary(f"it ends before its {what}")
        return take(self.data, self.start + offset, size, what)

    @property
    def signature_range(self) -> tuple[int, ...] | None:
        return self._fields(_SIGNATURE, "8xLL")

    def outline(self) -> Slice:
        """Return what the load commands tell: the platform, versions, libraries and search paths."""
        system, versions = "macos", self._fields(_MIN_MACOS, "8xLL")
        if builds := sorted(self._unpack("8x3L", command) for command in self._all(_BUILD_VERSION)):
            system, versions = _SYSTEMS.get(builds[0][0], "apple-other"), builds[0][1:]
        elif not versions and self._all(_MIN_IOS):
            system = "ios"
        minimum, sdk = map(_version, versions) if versions and system == "macos" else (None, None)
        return Slice(
            system,
            self.arch,
            _KINDS.get(self._type, "other"),
            soname=next(iter(self._names(_ID)), None),
            needed=self._names(*_LOADS),
            optional=frozenset(self._names(_LOAD_WEAK, _LOAD_LAZY)),
            reexported=self._names(_REEXPORT),
            rpaths=self._names(_RPATH),
            build_id=next((command[8:] for command in self._all(_UUID)), b""),
            is_flat=not self._flags & _TWO_LEVEL,
            minimum_macos=minimum if minimum != (0, 0) else None,
            macos_sdk=sdk,
        )

    def read(self) -> Slice:
        outline = self.outline()
        if outline.kind == "other":
            return outline
        for command in self._all(_SEGMENT, _SEGMENT_64):
            offset, size = self._unpack("40xQQ" if self._wide else "32xLL", command)
            if size and offset + size > self.size:
                raise MalformedBinary("it ends before its last segment")
        exports, undefined = self._symbol_table()
        # The symbol table also lists names that nothing uses, so prefer the lists that dyld binds from.
        if fixups := self._fields(_CHAINED_FIXUPS, "8xLL"):
            undefined = list(self._chained_imports(self.take(fixups[0], fixups[1], "fixups")))
        elif info := self._fields(_DYLD_INFO, "16xLL8xLL"):
            streams = (self.take(offset, size, "bindings") for offset, size in (info[:2], info[2:]))
            undefined = [found for stream in streams for found in _bindings(stream)]
        imports, bound_to = set(), {}
        for name, ordinal, weak in undefined:
            name = name.removeprefix("_")
            if self._flags & _TWO_LEVEL and 0 < ordinal <= len(outline.needed):
                bound_to[name] = outline.needed[ordinal - 1]
            if not weak and (name in bound_to or name not in exports):
                imports.add(name)
        return replace(
            outline,
            exports=exports,
            imports=frozenset(imports),
            bound_to=bound_to,
            zero_fill_with_offset=tuple(section.name for section in self._zero_fill_with_offset()),
            has_misaligned_strings=bool(self._string_padding()),
        )

    def edit(self, dropped: Collection[str], renamed: Mapping[str, str], install_name: str | None) -> None:
        """Drop these and repeated search paths, rename needed libraries, and set the install name.

        The signature goes stale.
        """
        assert not isinstance(self.data, bytes)
        commands, unwanted = [], set(dropped)
        for kind, command in self._commands:
            if kind == _RPATH:
                if self._name(command) in unwanted:
                    continue
                unwanted.add(self._name(command))
            elif kind == _ID and install_name:
                command = self._with_name(command, install_name)
            elif kind in _LOADS and self._name(command) in renamed:
                command = self._with_name(command, renamed[self._name(command)])
            commands.append(command)
        block = b"".join(commands)
        if len(block) > self._commands_size and self._commands_at + len(block) > self._first_section():
            raise NoRoom
        struct.pack_into(self._order + "LL", self.data, self.start + 16, len(commands), len(block))
        block, at = block.ljust(self._commands_size, b"\0"), self.start + self._commands_at
        self.data[at : at + len(block)] = block

    def clear_zero_fill_offsets(self) -> None:
        """Zero the offset of each section that has no content. The signature goes stale."""
        assert not isinstance(self.data, bytes)
        for section in self._zero_fill_with_offset():
            self.data[section.offset_field : section.offset_field + 4] = bytes(4)

    def align_strings(self) -> None:
        """Move a misaligned string table into the padding that follows it, if there is enough of that.

        The signature keeps its place, and goes stale.
        """
        assert not isinstance(self.data, bytes)
        shift = self._string_padding()
        offset, size = self._fields(_SYMTAB, "16xLL") or (0, 0)
        end = self.signature_range[0] if self.signature_range else self.size
        if not (shift and 0 <= end - offset - size < 16):  # Or another table may lie behind it.
            return
        strings = self.take(offset, end - offset, "string table")
        if not strings.endswith(bytes(shift + 1)):
            return
        self.data[self.start + offset : self.start + end] = bytes(shift) + strings[:-shift]
        at = next(at for at, kind, _ in self._placed_commands() if kind == _SYMTAB)
        moved = offset + shift
        struct.pack_into(self._order + "LL", self.data, at + 16, moved, min(size, end - moved))

    def symbol_commands(self) -> tuple[int, int] | None:
        """Return where in `data` LC_SYMTAB and LC_DYSYMTAB lie, in a 64-bit little-endian image with both."""
        places = {(kind, len(command)): at for at, kind, command in self._placed_commands()}
        table, ranges = places.get((_SYMTAB, 24)), places.get((_DYSYMTAB, 80))
        return (table, ranges) if table and ranges and self._wide and self._order == "<" else None

    def _unpack(self, layout: str, block: bytes, offset: int = 0) -> tuple[Any, ...]:
        try:
            return struct.unpack_from(self._order + layout, block, offset)
        except struct.error:
            raise MalformedBinary("a load command is cut short") from None

    def _all(self, *kinds: int) -> list[bytes]:
        return [command for kind, command in self._commands if kind in kinds]

    def _fields(self, kind: int, layout: str) -> tuple[int, ...] | None:
        return next((self._unpack(layout, command) for command in self._all(kind)), None)

    def _name(self, command: bytes) -> str:
        return Strings(command + b"\0")[self._unpack("8xL", command)[0]]

    def _names(self, *kinds: int) -> tuple[str, ...]:
        return tuple(map(self._name, self._all(*kinds)))

    def _with_name(self, command: bytes, name: str) -> bytes:
        body = command[8 : self._unpack("8xL", command)[0]] + encode(name)
        body += bytes(8 - len(body) % 8)
        return command[:4] + struct.pack(self._order + "L", 8 + len(body)) + body

    def _placed_commands(self) -> Iterator[tuple[int, int, bytes]]:
        """Yield where in `data` each load command lies, with its kind and its bytes."""
        at = self.start + self._commands_at
        for kind, command in self._commands:
            yield at, kind, command
            at += len(command)

    def _sections(self) -> Iterator[_Section]:
        count_at, first, step, offset_at = (64, 72, 80, 48) if self._wide else (48, 56, 68, 40)
        for at, kind, command in self._placed_commands():
            count = self._unpack("L", command, count_at)[0] if kind in (_SEGMENT, _SEGMENT_64) else 0
            for start in range(first, first + count * step, step):
                offset, flags = self._unpack("L12xL", command, start + offset_at)
                name = command[start : start + 16].partition(b"\0")[0].decode(errors="replace")
                yield _Section(name, offset, flags & 0xFF in _ZERO_FILL, at + start + offset_at)

    def _first_section(self) -> int:
        offsets = (section.offset for section in self._sections() if not section.is_zero_fill)
        return min(self.size, min(filter(None, offsets), default=0))

    def _zero_fill_with_offset(self) -> list[_Section]:
        return [section for section in self._sections() if section.is_zero_fill and section.offset]

    def _string_padding(self) -> int:
        """Return how many bytes the string table lies before the next multiple of the word size."""
        offset, size = self._fields(_SYMTAB, "16xLL") or (0, 0)
        return -offset % (8 if self._wide else 4) if size else 0

    def _symbol_table(self) -> tuple[Set[str], list[_Import]]:
        if not (table := self._fields(_SYMTAB, "8x4L")):
            return frozenset(), []
        offset, count, strings_at, strings_size = table
        entry = struct.Struct(self._order + ("LBxH8x" if self._wide else "LBxH4x"))
        # Local symbols are most of a large library, so leave their names unread.
        ranges = self._fields(_DYSYMTAB, "16x4L") or (0, count, 0, 0)
        blocks = (
            self.take(offset + first * entry.size, length * entry.size, "symbols")
            for first, length in (ranges[:2], ranges[2:])
        )
        external = [row for block in blocks for row in entry.iter_unpack(block) if row[1] & 0xF1 == 1]
        low = min((row[0] for row in external), default=0)
        high = min(strings_size, max((row[0] for row in external), default=0) + (1 << 20))
        strings = Strings(self.take(strings_at + low, high - low, "string table"))
        exports = names_at(strings, [name - low for name, kind, _ in external if kind & 0xE], without="_")
        return exports, [
            (strings[name - low], _signed(flags >> 8, 8), bool(flags & 0x40))
            for name, kind, flags in external
            if not kind & 0xE
        ]

    def _chained_imports(self, fixups: bytes) -> Iterator[_Import]:
        imports_at, strings_at, count, style = self._unpack("8x4L", fixups)
        if style not in (1, 2, 3):
            raise MalformedBinary("its imports are in an unknown format")
        entry = struct.Struct(self._order + ("L", "L4x", "Q8x")[style - 1])
        bits, name_shift = (16, 32) if style == 3 else (8, 9)
        names = Strings(fixups[strings_at:])
        for (word,) in entry.iter_unpack(take(fixups, imports_at, count * entry.size, "imports")):
            yield names[word >> name_shift], _signed(word & (1 << bits) - 1, bits), bool(word >> bits & 1)


def _version(packed: int) -> tuple[int, int]:
    return packed >> 16, packed >> 8 & 0xFF


def _signed(ordinal: int, bits: int) -> int:
    return ordinal - (1 << bits) if ordinal > (1 << bits) - 16 else ordinal


def _bindings(stream: bytes) -> Iterator[_Import]:
    """Run dyld's bind opcodes for their symbols alone."""
    position, name, ordinal, weak, names = 0, "", 0, False, Strings(stream)
    last = None

    def number() -> int:
        nonlocal position
        value = 0
        for index, byte in enumerate(stream[position : position + 10]):
            value |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                position += index + 1
                return value
        raise MalformedBinary("its bindings are cut short")

    end = len(stream)
    while position < end:
        opcode, immediate = stream[position] >> 4, stream[position] & 0xF
        position += 1
        if opcode in (0x1, 0x3):
            ordinal = immediate if opcode == 0x1 else -1
        elif opcode == 0x2:
            ordinal = number()
        elif opcode == 0x4:
            name, weak = names[position], bool(immediate & 1)
            position = stream.index(0, position) + 1
        elif opcode in (0x6, 0x7, 0x8, 0xA) or (opcode, immediate) == (0xD, 0):
            number()
        elif opcode == 0xC:
            number()
            number()
        if 0x9 <= opcode <= 0xC and last != (name, ordinal, weak):
            last = (name, ordinal, weak)
            yield last
