"""Verifies and refreshes code signatures: a hash of each page, without which Apple Silicon loads nothing."""

import hashlib
import mmap
import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

from felloe.wheels.formats.macho.image import MachO
from felloe.wheels.formats.slices import MalformedBinary, take

State = Literal["valid", "stale", "missing"]

_SUPERBLOB, _CODE_DIRECTORY = 0xFADE0CC0, 0xFADE0C02
_ALGORITHMS = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}
_AD_HOC = 0x2
_MAX_BLOBS = 64
_RELEASE_EVERY = 1 << 24


class _Directory(NamedTuple):
    """A code directory: the page hashes by one algorithm."""

    is_ad_hoc: bool
    algorithm: str
    hash_size: int
    hashes_at: int
    page_size: int
    limit: int


def signature_state(image: MachO) -> State:
    try:
        if image.signature_range is None:
            return "missing"
        directories = _directories(image)
        current = all(
            image.take(offset, len(digest), "signature") == digest
            for directory in directories
            for offset, digest in _page_hashes(image, directory)
        )
    except MalformedBinary:
        return "stale"
    return "valid" if current else "stale"


def refresh_signature(image: MachO) -> bool:
    """Bring an ad hoc signature up to date, in place. False if there is none, or it needs a signer's key."""
    assert not isinstance(image.data, bytes)
    try:
        directories = _directories(image)
    except MalformedBinary:
        return False
    if not all(directory.is_ad_hoc for directory in directories):
        return False
    for directory in directories:
        for offset, digest in _page_hashes(image, directory):
            image.data[image.start + offset : image.start + offset + len(digest)] = digest
    return True


def _directories(image: MachO) -> list[_Directory]:
    start, size = image.signature_range or (0, 0)
    blob = image.take(start, size, "signature")
    magic, count = struct.unpack(">L4xL", take(blob, 0, 12, "signature"))
    if magic != _SUPERBLOB or count > _MAX_BLOBS:
        raise MalformedBinary("its signature is of no known kind")
    found = []
    for (at,) in struct.iter_unpack(">4xL", take(blob, 12, 8 * count, "signature")):
        if int.from_bytes(take(blob, at, 4, "signature")) != _CODE_DIRECTORY:
            continue
        fields = struct.unpack(">12xLL8xLLBBxB", take(blob, at, 40, "signature"))
        flags, hashes_at, pages, limit, hash_size, algorithm, page_bits = fields
        page_size = 1 << page_bits if page_bits else max(limit, 1)
        covers_the_code = limit == start and pages == -(-limit // page_size)
        if not covers_the_code or algorithm not in _ALGORITHMS or hash_size < 20:
            raise MalformedBinary("its signature does not cover its code")
        take(blob, at + hashes_at, pages * hash_size, "signature")
        name = _ALGORITHMS[algorithm]
        found.append(
            _Directory(bool(flags & _AD_HOC), name, hash_size, start + at + hashes_at, page_size, limit)
        )
    if not found:
        raise MalformedBinary("its signature has no hashes")
    return found


def _page_hashes(image: MachO, directory: _Directory) -> Iterator[tuple[int, bytes]]:
    """Yield where each page's hash belongs, and what it should be."""
    algorithm = getattr(hashlib, directory.algorithm)
    for index, offset in enumerate(range(0, directory.limit, directory.page_size)):
        page = image.take(offset, min(directory.page_size, directory.limit - offset), "code")
        yield (
            directory.hashes_at + index * directory.hash_size,
            algorithm(page).digest()[: directory.hash_size],
        )
        if offset % _RELEASE_EVERY == 0 and isinstance(image.data, mmap.mmap):
            image.data.madvise(mmap.MADV_DONTNEED)  # Or the whole library would count as our memory.
