"""Writes a zip archive whose members may be copied from another without being unpacked."""

import stat
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from felloe.system.files import replacing
from felloe.wheels.zip.archive import Archive
from felloe.wheels.zip.directory import (
    DEFLATED,
    END,
    END64,
    END64_MAGIC,
    END_MAGIC,
    ENTRY,
    ENTRY_MAGIC,
    LOCAL_HEADER,
    LOCAL_MAGIC,
    LOCATOR64,
    LOCATOR64_MAGIC,
    SEE_ZIP64,
    UTF8_FLAG,
    Member,
)

EPOCH = (1 << 5 | 1) << 16  # 1 January 1980, the first day that a zip archive can name.
ZIP64_FROM = 0x7FFF_FFFF  # Some readers take the 32-bit fields as signed.
ZIP64_MEMBERS_FROM = 0xFFFF

_UNIX = 3 << 8


class Writer:
    """A zip archive that is being written."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._position = 0
        self._directory: list[bytes] = []

    def copy(self, source: Archive, member: Member) -> None:
        self.write(member, source.packed_chunks(member))

    def add(self, member: Member, content: Iterable[bytes], level: int = 6) -> None:
        """Compress `content`, and give it the name, mode and time of `member`."""
        # zlib, since isal's output depends on the processor.
        deflater = zlib.compressobj(level, zlib.DEFLATED, -15)
        packed, size, crc = [], 0, 0
        for chunk in content:
            packed.append(deflater.compress(chunk))
            size, crc = size + len(chunk), zlib.crc32(chunk, crc)
        packed.append(deflater.flush())
        packed_size = sum(map(len, packed))
        self.write(member._replace(size=size, packed_size=packed_size, crc=crc, method=DEFLATED), packed)

    def finish(self) -> None:
        count, start = len(self._directory), self._position
        size = self._file.write(b"".join(self._directory))
        if count >= ZIP64_MEMBERS_FROM or max(start, size) >= ZIP64_FROM:
            self._file.write(
                END64.pack(END64_MAGIC, END64.size - 12, 45, 45, 0, 0, count, count, size, start)
            )
            self._file.write(LOCATOR64.pack(LOCATOR64_MAGIC, 0, start + size, 1))
            count, size, start = min(count, 0xFFFF), min(size, SEE_ZIP64), min(start, SEE_ZIP64)
        self._file.write(END.pack(END_MAGIC, 0, 0, count, count, size, start, 0))

    def write(self, member: Member, packed: Iterable[bytes]) -> None:
        """Store bytes that are compressed already, as `member` describes them."""
        name, offset = member.name.encode(), self._position
        version, sizes = 20, (member.packed_size, member.size)
        local_extra = extra = b""
        if max(offset, *sizes) >= ZIP64_FROM:
            local_extra = struct.pack("<2H2Q", 1, 16, member.size, member.packed_size)
            extra = struct.pack("<2H3Q", 1, 24, member.size, member.packed_size, offset)
            version, sizes, offset = 45, (SEE_ZIP64, SEE_ZIP64), SEE_ZIP64
        flags = 0 if name.isascii() else UTF8_FLAG
        shared = (version, flags, member.method, member.time, member.crc, *sizes, len(name))
        header = LOCAL_HEADER.pack(LOCAL_MAGIC, *shared, len(local_extra)) + name + local_extra
        self._file.write(header)
        self._file.writelines(packed)
        self._position += len(header) + member.packed_size
        attributes = member.mode << 16 | (0x10 if member.is_folder else 0)
        entry = ENTRY.pack(ENTRY_MAGIC, _UNIX | version, *shared, len(extra), 0, 0, 0, attributes, offset)
        self._directory.append(entry + name + extra)


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """Yield a writer whose archive appears at `path` whole, or not at all."""
    with replacing(path) as scratch, scratch.open("wb", buffering=1 << 17) as file:
        writer = Writer(file)
        yield writer
        writer.finish()


def plain_member(name: str, *, executable: bool = False) -> Member:
    """Return a member that says nothing of when or by whom it was made."""
    mode = stat.S_IFREG | (0o755 if executable else 0o644)
    return Member(
        name, size=0, packed_size=0, crc=0, method=DEFLATED, mode=mode, time=EPOCH, offset=0, flags=0
    )
