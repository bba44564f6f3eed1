"""Reads what the dynamic loader reads of an ELF file, and edits its dynamic section in place."""

import mmap
import struct
import sys
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from felloe.wheels.formats.elf.layout import PT_DYNAMIC, PT_LOAD, ElfLayout, Segment
from felloe.wheels.formats.slices import Data, Kind, MalformedBinary, Slice, Strings, encode, names_at, take

_ET_EXEC, _ET_DYN = 2, 3
_SHT_DYNSYM = 11
_NEEDED, _HASH, _STRTAB, _SYMTAB, _STRSZ, _SONAME, _RPATH, _RUNPATH = 1, 4, 5, 6, 10, 14, 15, 29
_GNU_HASH, _VERSYM, _FLAGS_1, _VERNEED = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB, 0x6FFFFFFE
_IS_PIE = 0x0800_0000
# For bytes.translate: 1 where a symbol's field says so.
_IS_ZERO = bytes(value == 0 for value in range(256))
_IS_NOT_LOCAL = bytes(info >> 4 != 0 for info in range(256))
_IS_NOT_WEAK = bytes(info >> 4 != 2 for info in range(256))
_IS_NOT_HIDDEN = bytes(other & 3 not in (1, 2) for other in range(256))
_WEAK_VERSION = 2
_STB_WEAK, _STB_GNU_UNIQUE = 2, 10
_MAX_RANGES = 16
_MAX_VERSIONS = 0x8000


class _Symbols(NamedTuple):
    """The symbol table by columns, which Python can cut and filter without a step for each symbol."""

    names: Sequence[int] = ()
    version_indices: Sequence[int] = ()
    is_export: bytes = b""
    is_import: bytes = b""


class Elf(ElfLayout):
    """An ELF file, with its dynamic section."""

    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self._is_loadable = self.type in (_ET_EXEC, _ET_DYN) and not self.arch.startswith("machine-")
        self._dynamic_format = "qQ" if self.wide else "lL"

    def outline(self) -> Slice:
        """Return what the start of the file tells: its platform, and whether it can be loaded."""
        return Slice(self.system, self.arch, "library" if self._is_loadable else "other")

    def likely_tables(self, size: int) -> list[range]:
        """Return where linkers and patchelf put what `read` reads, given the start of a file of this size."""
        ranges = [range(size // 8), range(self.sections_at, size)]
        for segment in self.segments:
            if segment.type in (PT_LOAD, PT_DYNAMIC) and not segment.is_code:
                ranges.append(range(segment.offset, segment.offset + min(segment.size, size // 4)))
        return ranges[:_MAX_RANGES]

    def read(self) -> Slice:
        if not self._is_loadable:
            return self.outline()
        if self._dynamic_segment is None:
            return self._mapped("program")
        if not self._dynamic_segment.size:  # Debug symbols keep the headers but not the content.
            return Slice(self.system, self.arch, "other")
        strings, tags = Strings(self._string_table()), self._tags
        needs = list(self._version_needs(strings))
        library_of = {index: library for index, library, _, _ in needs}
        versions: dict[str, set[str]] = {}
        for _, library, version, flags in needs:
            if not flags & _WEAK_VERSION:
                versions.setdefault(library, set()).add(version)
        symbols = self._symbols()
        # A wheel's modules import much the same names.
        imports = [*map(sys.intern, strings.many(list(compress(symbols.names, symbols.is_import))))]
        indices = list(compress(symbols.version_indices, symbols.is_import))
        import_of = dict(zip(indices, imports, strict=True))
        libraries = (library_of.get(index & 0x7FFF) for index in indices)
        search = tags.get(_RUNPATH, tags.get(_RPATH))
        search_path = "" if search is None else strings[search]
        is_pie = tags.get(_FLAGS_1, 0) & _IS_PIE
        runs = self.type == _ET_EXEC or is_pie or (self.interpreter and _SONAME not in tags)
        return replace(
            self._mapped("program" if runs else "library"),
            soname=strings[tags[_SONAME]] if _SONAME in tags else None,
            needed=tuple(strings[value] for tag, value in self._dynamic if tag == _NEEDED),
            rpaths=tuple(search_path.split(":")) if search_path else (),
            is_runpath=_RUNPATH in tags,
            exports=names_at(strings, list(compress(symbols.names, symbols.is_export))),
            imports=frozenset(imports),
            bound_to={name: library for name, library in zip(imports, libraries, strict=True) if library},
            versions={library: frozenset(names) for library, names in versions.items()},
            symbol_of={version: import_of[index] for index, _, version, _ in needs if index in import_of},
        )

    def _mapped(self, kind: Kind) -> Slice:
        return Slice(
            self.system,
            self.arch,
            kind,
            build_id=self.build_id,
            interpreter=self.interpreter,
            x86_level=self.x86_level,
            is_soft_float=self.is_soft_float,
            has_executable_stack=self.has_executable_stack,
            largest_page=self.largest_page,
            breaks_its_alignment=self.breaks_its_alignment,
        )

    def edit(self, rpaths: Sequence[str], unneeded: Collection[str] = ()) -> bool:
        """Replace the search path, leaving no trace of the old one, and drop needed libraries.

        If the new path does not fit where the old one was, the file is left with none and this returns False.
        """
        assert not isinstance(self.data, bytes)
        assert self._dynamic_segment
        table = self._string_table()
        strings, table_at = Strings(table), self._offset(self._tags[_STRTAB])
        entries = [
            (tag, value)
            for tag, value in self._dynamic
            if tag not in (_RPATH, _RUNPATH) and not (tag == _NEEDED and strings[value] in unneeded)
        ]
        # Linkers let a name share the tail of a longer one, and such a tail must stay.
        in_use = set(self._symbols().names)
        in_use |= {value for tag, value in entries if tag in (_NEEDED, _SONAME)}
        wanted, room = encode(":".join(rpaths)), {}
        for tag in self._tags.keys() & {_RPATH, _RUNPATH}:
            start = self._tags[tag]
            end = start + len(encode(strings[start])) + 1
            room[tag] = min((offset for offset in in_use if start <= offset < end), default=end) - start
            self.data[table_at + start : table_at + start + room[tag]] = bytes(room[tag])
        fits = bool(room) and len(wanted) < room[max(room)]
        if wanted and fits:
            start = self._tags[max(room)]
            self.data[table_at + start : table_at + start + len(wanted)] = wanted
            entries.append((max(room), start))
        entries += [(0, 0)] * (len(self._dynamic) - len(entries))
        packed = b"".join(struct.pack(self.order + self._dynamic_format, *entry) for entry in entries)
        self.data[self._dynamic_segment.offset : self._dynamic_segment.offset + len(packed)] = packed
        return fits or not wanted

    @cached_property
    def _checked_segments(self) -> list[Segment]:
        segments = self.segments
        loaded = [segment for segment in segments if segment.type == PT_LOAD]
        if not loaded:
            raise MalformedBinary("it has no segment to load")
        if any(segment.size and segment.offset + segment.size > len(self.data) for segment in loaded):
            raise MalformedBinary("it ends before its last segment")
        return segments

    @cached_property
    def _dynamic_segment(self) -> Segment | None:
        return next((segment for segment in self._checked_segments if segment.type == PT_DYNAMIC), None)

    @cached_property
    def _dynamic(self) -> list[tuple[int, int]]:
        assert self._dynamic_segment
        count, entries = self._dynamic_segment.size // (16 if self.wide else 8), []
        for tag, value in self.table(
            self._dynamic_format, self._dynamic_segment.offset, count, "dynamic section"
        ):
            if not tag:
                break
            entries.append((tag, value))
        return entries

    @cached_property
    def _tags(self) -> dict[int, int]:
        return dict(self._dynamic)

    def _offset(self, address: int) -> int:
        for segment in self._checked_segments:
            if segment.type == PT_LOAD and 0 <= address - segment.address < segment.size:
                return segment.offset + address - segment.address
        raise MalformedBinary("its dynamic section points outside its segments")

    def _string_table(self) -> bytes:
        if _STRTAB not in self._tags or _STRSZ not in self._tags:
            raise MalformedBinary("its dynamic section has no string table")
        return take(self.data, self._offset(self._tags[_STRTAB]), self._tags[_STRSZ], "string table")

    def weaken_unique_symbols(self) -> None:
        """Make STB_GNU_UNIQUE symbols weak, since the loader keeps one of each for the whole process."""
        assert isinstance(self.data, bytearray | mmap.mmap)
        size, info_at = (24, 4) if self.wide else (16, 12)
        start = self._offset(self._tags[_SYMTAB]) + info_at
        for at in range(start, start + self._symbol_count() * size, size):
            if self.data[at] >> 4 == _STB_GNU_UNIQUE:
                self.data[at] = _STB_WEAK << 4 | self.data[at] & 0xF

    def _symbols(self) -> _Symbols:
        if _SYMTAB not in self._tags:
            return _Symbols()
        count = self._symbol_count()
        size, info_at = (24, 4) if self.wide else (16, 12)
        block = take(self.data, self._offset(self._tags[_SYMTAB]), count * size, "symbols")
        versions = bytes(2 * count)
        if _VERSYM in self._tags:
            versions = take(self.data, self._offset(self._tags[_VERSYM]), 2 * count, "symbol versions")
        names, indices = array("I", block)[:: size // 4], array("H", versions)
        if (self.order == "<") != (sys.byteorder == "little"):
            names.byteswap()
            indices.byteswap()

        def column(field: int, test: bytes) -> int:
            return int.from_bytes(block[info_at + field :: size].translate(test))

        public, undefined = column(0, _IS_NOT_LOCAL), column(2, _IS_ZERO) & column(3, _IS_ZERO)
        is_export = public & column(1, _IS_NOT_HIDDEN) & ~undefined
        is_import = public & column(0, _IS_NOT_WEAK) & undefined
        return _Symbols(names, indices, is_export.to_bytes(count), is_import.to_bytes(count))

    def _symbol_count(self) -> int:
        """Count the symbols by the section headers or a hash table. The loader itself needs no count."""
        layout, symbol_size = ("4xL24xQ24x", 24) if self.wide else ("4xL12xL16x", 16)
        if 0 < self.sections_at <= len(self.data) - self.section_count * struct.calcsize("<" + layout):
            for kind, size in self.table(layout, self.sections_at, self.section_count, "sections"):
                if kind == _SHT_DYNSYM:
                    return int(size // symbol_size)
        if _HASH in self._tags:
            return int(next(self.table("4xL", self._offset(self._tags[_HASH]), 1, "hash table"))[0])
        if _GNU_HASH not in self._tags:
            raise MalformedBinary("it has no hash table")
        start = self._offset(self._tags[_GNU_HASH])
        ((buckets, first, blooms),) = self.table("3L4x", start, 1, "hash table")
        start += 16 + blooms * (8 if self.wide else 4)
        (last,) = max(self.table("L", start, buckets, "hash table"), default=(0,))
        if last < first:
            return int(first)
        chain = start + 4 * (buckets + last - first)
        links = self.table("L", chain, min(1 << 16, (len(self.data) - chain) // 4), "hash table")
        return int(last + 1 + next((index for index, (link,) in enumerate(links) if link & 1), 0))

    def _version_needs(self, strings: Strings) -> Iterator[tuple[int, str, str, int]]:
        """Yield the index, library, name and flags of each symbol version that the file needs."""
        if _VERNEED not in self._tags:
            return
        position, budget = self._offset(self._tags[_VERNEED]), _MAX_VERSIONS
        while True:
            ((count, file, first, following),) = self.table("2xH3L", position, 1, "version needs")
            budget -= count + 1
            if budget < 0:
                raise MalformedBinary("its version needs never end")
            at, library = position + first, strings[file]
            for _ in range(count):
                ((flags, index, name, step),) = self.table("4xHHLL", at, 1, "version needs")
                yield index, library, strings[name], flags
                at += step
            if not following:
                return
            position += following
