"""Reads the members of a wheel, which may be damaged or hostile."""

import mmap
import os
import re
import struct
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Self

from isal import igzip_lib, isal_zlib

from felloe.errors import UsageError
from felloe.wheels.faults import FaultId, WheelError, fault
from felloe.wheels.zip.directory import (
    DEFLATED,
    ENCRYPTED_FLAG,
    LOCAL_HEADER,
    LOCAL_MAGIC,
    STORED,
    Member,
    find_directory,
    read_members,
)

MAX_MEMBERS = 250_000
MAX_DIRECTORY_BYTES = 64 << 20
MAX_UNPACKED_BYTES = 32 << 30
MAX_RATIO = 200
RATIO_APPLIES_FROM = 128 << 20

IN_MEMORY = 16 << 20

_CHUNK = 1 << 16  # What this unpacks to stays in the processor's cache while it is hashed.
_LOCAL_SIZES = struct.Struct("<26x2H")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:|$")
_CLIMBS = re.compile(r"(?:^|[/\\])\.\.(?:[/\\]|$)")
_FETCH_AGAIN = "Download or build the wheel again."


class NotKept(Exception):
    """A read fell outside the ranges of a member that were kept."""


class _Sparse(mmap.mmap):
    """A mapping of which only some ranges hold the member's bytes."""

    kept: Sequence[range]

    def __getitem__(self, part: Any) -> Any:
        start, stop, _ = part.indices(len(self))
        if not any(kept.start <= start and stop <= kept.stop for kept in self.kept):
            raise NotKept
        return super().__getitem__(part)


class Archive:
    """An open wheel, within the limits and with no path that escapes. Threads may share it.

    `members` is the directory as it stands; `files` has those that are not folders, by name.
    """

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UsageError(f"{path} is not a file.", "Give the path of a wheel.")
        self.path = path
        self._file = path.open("rb", buffering=0)
        self._descriptor = self._file.fileno()
        try:
            self.members = self._read_directory()
            self._check_members()
            self._check_bounds()
        except BaseException:
            self._file.close()
            raise
        self.files = {member.name: member for member in self.members if not member.is_folder}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(self.files[name]))

    def head(self, member: Member, size: int) -> bytes:
        """Return the first `size` bytes, without unpacking the rest."""
        found = b""
        for chunk in self.chunks(member, min(max(size // 4, 512), _CHUNK)):
            found += chunk
            if len(found) >= size:
                break
        return found[:size]

    def extract(self, name: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            file.writelines(self.chunks(self.files[name]))

    @contextmanager
    def mapped(
        self, member: Member, observe: Callable[[bytes], object] = len, only: Sequence[range] = ()
    ) -> Iterator[bytes | mmap.mmap]:
        """Yield a member's content; a large one waits on disk. `observe` sees all of it go past.

        With `only`, a slice outside those ranges may raise `NotKept`.
        """
        if member.size <= IN_MEMORY:
            content = b"".join(self.chunks(member))
            observe(content)
            yield content
            return
        with tempfile.TemporaryFile() as file:
            position = 0
            for chunk in self.chunks(member):
                observe(chunk)
                end = position + len(chunk)
                if not only or any(kept.start < end and position < kept.stop for kept in only):
                    file.seek(position)
                    file.write(chunk)
                position = end
            file.truncate(position)
            with (_Sparse if only else mmap.mmap)(file.fileno(), 0, access=mmap.ACCESS_READ) as mapping:
                if isinstance(mapping, _Sparse):
                    mapping.kept = only
                yield mapping

    def chunks(self, member: Member, step: int = _CHUNK) -> Iterator[bytes]:
        """Yield a member's content in pieces, held to its declared size and checksum."""
        size = crc = 0
        pieces = self.packed_chunks(member, step)
        try:
            for chunk in _inflate(pieces, step) if member.method == DEFLATED else pieces:
                size += len(chunk)
                if size > member.size:
                    break
                crc = isal_zlib.crc32(chunk, crc)
                yield chunk
        except igzip_lib.IsalError:  # type: ignore[misc]  # Its stub declares an instance.
            size = -1
        if (size, crc) != (member.size, member.crc):
            raise self._damaged(member)

    def packed_chunks(self, member: Member, step: int = 1 << 18) -> Iterator[bytes]:
        """Yield a member's bytes as the archive stores them."""
        name, left = member.name.encode(), member.packed_size
        name_end = LOCAL_HEADER.size + len(name)
        # Most members are small, and come whole with their header.
        block = os.pread(self._descriptor, name_end + min(left, step), member.offset)
        if len(block) < LOCAL_HEADER.size or not block.startswith(LOCAL_MAGIC):
            raise self._damaged(member)
        name_size, extra_size = _LOCAL_SIZES.unpack_from(block)
        if (name_size != len(name) or not block.startswith(name, LOCAL_HEADER.size)) and name.isascii():
            raise self._damaged(member)
        start = LOCAL_HEADER.size + name_size + extra_size
        chunk, position = block[start : start + left], member.offset + start
        while left:
            chunk = chunk or os.pread(self._descriptor, min(step, left), position)
            if not chunk:
                raise self._damaged(member)
            yield chunk
            chunk, position, left = b"", position + len(chunk), left - len(chunk)

    def _read_directory(self) -> list[Member]:
        descriptor = self._descriptor
        too_many = f"It has more members than the limit of {MAX_MEMBERS:,}."
        try:
            directory = find_directory(descriptor)
            if directory.members > MAX_MEMBERS:
                raise self._too_large(too_many)
            if directory.size > MAX_DIRECTORY_BYTES:
                raise self._too_large(f"Its directory is over the limit of {MAX_DIRECTORY_BYTES >> 20} MiB.")
            members = list(islice(read_members(descriptor, directory), MAX_MEMBERS + 1))
        except (ValueError, struct.error):
            reason = _why_not_a_zip(os.pread(descriptor, 64, 0))
            raise self._error("archive-unreadable", reason, _FETCH_AGAIN) from None
        if len(members) > MAX_MEMBERS:
            raise self._too_large(too_many)
        return members

    def _check_members(self) -> None:
        for member in self.members:
            name = member.name
            if _ABSOLUTE.match(name) or "\0" in name or (".." in name and _CLIMBS.search(name)):
                message = "The path leads out of the folder that the wheel is installed in."
                fix = "Do not install this wheel; pack it with relative paths."
                raise self._error("member-path", message, fix, name)
            if member.flags & ENCRYPTED_FLAG or member.method not in (STORED, DEFLATED):
                message = "It is encrypted, or compressed by a method that not every installer reads."
                raise self._error("archive-unreadable", message, "Pack the wheel with `wheel pack`.", name)

    def _check_bounds(self) -> None:
        packed = os.fstat(self._descriptor).st_size
        unpacked = sum(member.size for member in self.members)
        if unpacked > MAX_UNPACKED_BYTES:
            raise self._too_large(
                f"It unpacks to {unpacked >> 30} GiB; the limit is {MAX_UNPACKED_BYTES >> 30} GiB."
            )
        if unpacked > max(RATIO_APPLIES_FROM, packed * MAX_RATIO):
            raise self._too_large(
                f"It unpacks to {unpacked // packed} times its size; the limit on that ratio is {MAX_RATIO}."
            )
        # Members that overlap would let a small file be copied out many times.
        in_order = sorted(self.members, key=lambda member: member.offset)
        starts = [*(member.offset for member in in_order), packed]
        for member, (start, following) in zip(in_order, pairwise(starts), strict=True):
            if start + LOCAL_HEADER.size + member.packed_size > following:
                raise self._damaged(member)

    def _error(self, id: FaultId, message: str, fix: str, member: str = "") -> WheelError:
        return WheelError(fault(id, member or self.path.name, message, fix))

    def _too_large(self, message: str) -> WheelError:
        return self._error(
            "archive-limit", message, "Do not install it unless you trust it; if it is yours, split it."
        )

    def _damaged(self, member: Member) -> WheelError:
        message = "Its data is damaged: it does not match the archive's directory."
        return self._error("archive-unreadable", message, _FETCH_AGAIN, member.name)


def _inflate(pieces: Iterator[bytes], step: int) -> Iterator[bytes]:
    inflater = igzip_lib.IgzipDecompressor()
    for piece in pieces:
        while not inflater.eof and (chunk := inflater.decompress(piece, 2 * step)):
            yield chunk
            piece = b""


def _why_not_a_zip(start: bytes) -> str:
    if not start:
        return "The file is empty."
    if start.startswith(b"PK"):
        return "The zip archive is truncated, or its directory is damaged."
    if start.lstrip().startswith(b"<"):
        return "It is a web page, not a zip archive."
    if start.startswith(b"version https://git-lfs"):
        return "It is a Git LFS pointer, not a zip archive."
    return "It is not a zip archive."
