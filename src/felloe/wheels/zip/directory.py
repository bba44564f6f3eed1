"""Reads a zip archive's directory, three times as fast as zipfile, and tells its size before reading it."""

import os
import stat
import struct
from collections.abc import Iterator
from typing import NamedTuple

LOCAL_HEADER, LOCAL_MAGIC = struct.Struct("<4s3H4L2H"), b"PK\3\4"
ENTRY, ENTRY_MAGIC = struct.Struct("<4s4H4L5H2L"), b"PK\1\2"
END, END_MAGIC = struct.Struct("<4s4H2LH"), b"PK\5\6"
END64, END64_MAGIC = struct.Struct("<4sQ2H2L4Q"), b"PK\6\6"
LOCATOR64, LOCATOR64_MAGIC = struct.Struct("<4sLQL"), b"PK\6\7"
SEE_ZIP64 = 0xFFFF_FFFF
STORED, DEFLATED = 0, 8
ENCRYPTED_FLAG, UTF8_FLAG = 0x1, 0x800


class Member(NamedTuple):
    """One entry of the directory."""

    name: str
    size: int
    packed_size: int
    crc: int
    method: int
    mode: int
    time: int  # As MS-DOS packs it: the date, then the time.
    offset: int
    flags: int

    @property
    def is_folder(self) -> bool:
        return self.name.endswith("/")

    @property
    def is_symlink(self) -> bool:
        return stat.S_ISLNK(self.mode)


class Directory(NamedTuple):
    """Where the directory lies, and how many entries it declares."""

    start: int
    size: int
    members: int
    shift: int  # How many bytes were put before the archive after it was made.


def find_directory(descriptor: int) -> Directory:
    """Locate the directory. Raises ValueError or struct.error if the file does not end as a zip does."""
    tail_start = max(0, os.fstat(descriptor).st_size - (1 << 17))
    tail = os.pread(descriptor, 1 << 17, tail_start)
    end = tail.rindex(END_MAGIC, 0, max(0, len(tail) - END.size + len(END_MAGIC)))
    count, size, offset = END.unpack_from(tail, end)[4:7]
    if end >= END64.size + LOCATOR64.size and tail.startswith(LOCATOR64_MAGIC, end - LOCATOR64.size):
        end -= END64.size + LOCATOR64.size
        magic, *_, count, size, offset = END64.unpack_from(tail, end)
        if magic != END64_MAGIC:
            raise ValueError
    start = tail_start + end - size
    if start < offset:
        raise ValueError
    return Directory(start, size, count, start - offset)


def read_members(descriptor: int, directory: Directory) -> Iterator[Member]:
    block, position = os.pread(descriptor, directory.size, directory.start), 0
    while position < len(block):
        fields = ENTRY.unpack_from(block, position)
        magic, _, _, flags, method, time, crc, packed_size, size, name_size, extra_size = fields[:11]
        comment_size, _, _, attributes, offset = fields[11:]
        if magic != ENTRY_MAGIC:
            raise ValueError
        extra_at = position + ENTRY.size + name_size
        encoded = block[position + ENTRY.size : extra_at]
        position = extra_at + extra_size + comment_size
        if SEE_ZIP64 in (size, packed_size, offset):
            size, packed_size, offset = _widened(
                block[extra_at : extra_at + extra_size], size, packed_size, offset
            )
        try:
            name = encoded.decode()  # Even if the flag is missing, which check reports.
        except UnicodeDecodeError:
            if flags & UTF8_FLAG:
                raise
            name, flags = encoded.decode("cp437"), flags | UTF8_FLAG
        yield Member(
            name, size, packed_size, crc, method, attributes >> 16, time, offset + directory.shift, flags
        )


def _widened(extra: bytes, *values: int) -> list[int]:
    """Return the values, taking those that do not fit 32 bits from Zip64's extra field."""
    position = 0
    while (field := struct.unpack_from("<2H", extra, position))[0] != 1:
        position += 4 + field[1]
    wide = iter(struct.unpack_from(f"<{values.count(SEE_ZIP64)}Q", extra, position + 4))
    return [next(wide) if value == SEE_ZIP64 else value for value in values]
