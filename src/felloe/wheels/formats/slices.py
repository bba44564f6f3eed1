"""What every format's reader returns, and the bounded reads and tables of names that the readers share."""

import mmap
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from isal import isal_zlib

from felloe.errors import FelloeError

Data = bytes | bytearray | mmap.mmap
Kind = Literal["library", "program", "other"]
Item = TypeVar("Item")

BLOCK = 2048
_LONGEST = 1 << 20
_BATCH = 64


class MalformedBinary(FelloeError):
    """A binary that is truncated, or whose tables contradict each other."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The binary is malformed: {reason}.", "Build or download it again.")


@dataclass(frozen=True)
class Slice:
    """The code for one architecture. Symbols have their C names: Mach-O's leading underscore is dropped."""

    os: str
    arch: str
    kind: Kind  # "other" is never loaded: an object file, debug symbols, code for a GPU.
    soname: str | None = None  # The install name, on macOS.
    needed: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()  # Those of `needed` that may be absent.
    reexported: tuple[str, ...] = ()
    rpaths: tuple[str, ...] = ()
    is_runpath: bool = False  # DT_RUNPATH, which the libraries that it loads do not inherit.
    is_flat: bool = False  # Linked with -flat_namespace: no import names its library.
    minimum_macos: tuple[int, int] | None = None
    macos_sdk: tuple[int, int] | None = None  # (0, 0) if the linker left the field empty.
    zero_fill_with_offset: tuple[str, ...] = ()  # Sections that have no content, yet a place in the file.
    has_misaligned_strings: bool = False  # The symbols' names do not start at a multiple of the word size.
    build_id: bytes = b""  # The linker's hash of the code, which survives stripping and relinking.
    interpreter: str = ""
    x86_level: int = 1  # As in x86-64-v3.
    is_soft_float: bool = False
    has_executable_stack: bool = False
    largest_page: int = 1 << 30  # On a system with larger pages it cannot be mapped.
    breaks_its_alignment: bool = False  # A segment's address and offset disagree, by its own p_align.
    exports: Set[str] = field(default=frozenset(), repr=False)
    imports: frozenset[str] = field(default=frozenset(), repr=False)  # Without the weak ones.
    # For each import that names a library, that library.
    bound_to: Mapping[str, str] = field(default_factory=dict, repr=False)
    # For each library, the versions that are needed of it, such as GLIBC_2.17.
    versions: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # For each of those versions, an import that has it.
    symbol_of: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def platform(self) -> str:
        return f"{self.os}-{self.arch}"


def take(data: Data, offset: int, size: int, what: str) -> bytes:
    if offset < 0 or size < 0 or offset + size > len(data):
        raise MalformedBinary(f"it ends before its {what}")
    return bytes(data[offset : offset + size])


class Strings:
    """A table of C strings. Names may overlap, so a small table could yield gigabytes without a budget."""

    def __init__(self, table: bytes) -> None:
        self._text, self._is_ascii = table.decode("latin-1"), table.isascii()
        self._budget = 16 * len(table) + _LONGEST

    def __getitem__(self, offset: int) -> str:
        end = self._text.find("\0", offset, offset + _LONGEST)
        if end < 0 or not self._is_ascii or end - offset > self._budget:
            return self.many([offset])[0]  # It has the errors and the decoding.
        self._budget -= end - offset
        return self._text[offset:end]

    def many(self, offsets: Sequence[int]) -> list[str]:
        text, end_of = self._text, self._text.index
        names: list[str] = []
        for start in range(0, len(offsets), _BATCH):
            try:
                batch = [text[at : end_of("\0", at, at + _LONGEST)] for at in offsets[start : start + _BATCH]]
            except ValueError:
                raise MalformedBinary("a name lies outside its string table") from None
            self._budget -= sum(map(len, batch))
            if self._budget < 0:
                raise MalformedBinary("its names overlap beyond reason")
            names += batch
        if self._is_ascii:
            return names
        return [name.encode("latin-1").decode("utf-8", "surrogateescape") for name in names]


def encode(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


class PackedNames(Set[str]):
    """A set of names in a fraction of their size: one library of TensorFlow's exports 30 MB of them.

    It looks a name up by its 64-bit hash, and keeps the text compressed for the rare walk over all.
    """

    def __init__(self, blocks: Iterable[Sequence[str]]) -> None:
        hashes: set[int] = set()
        self._blocks: list[bytes] = []
        for names in blocks:
            hashes.update(map(hash, names))
            self._blocks.append(isal_zlib.compress(encode("\0".join(names)), 1))
        self._hashes = array("q", sorted(hashes))

    def __contains__(self, name: object) -> bool:
        wanted = hash(name)
        at = bisect_left(self._hashes, wanted)
        return at < len(self._hashes) and self._hashes[at] == wanted

    def __iter__(self) -> Iterator[str]:
        seen: set[int] = set()  # A symbol is listed once for each of its versions.
        for block in self._blocks:
            for name in isal_zlib.decompress(block).decode("utf-8", "surrogateescape").split("\0"):
                if hash(name) not in seen:
                    seen.add(hash(name))
                    yield name

    def __len__(self) -> int:
        return len(self._hashes)

    @classmethod
    def _from_iterable(cls, items: Iterable[Item]) -> set[Item]:
        """Make `-` and `&` return a plain set."""
        return set(items)


def names_at(strings: Strings, offsets: Sequence[int], *, without: str = "") -> Set[str]:
    """Return the names at these offsets, less a prefix. Only many are worth packing."""
    offsets = sorted(offsets)  # Neighbours in the table are alike, and so compress better.

    def block(start: int) -> list[str]:
        names = strings.many(offsets[start : start + BLOCK])
        return [name.removeprefix(without) for name in names] if without else names

    if len(offsets) <= BLOCK:
        return frozenset(block(0))
    return PackedNames(map(block, range(0, len(offsets), BLOCK)))
