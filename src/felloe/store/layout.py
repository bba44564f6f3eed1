"""Tells felloe's own entries in the cache from whatever else is there.

FELLOE_CACHE may name a folder that was in use before, with a `work` or `logs` of the user's. An entry is
felloe's only on evidence, and all that lacks it is neither counted nor removed.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from felloe.system.files import sha256_of

# Areas whose entries each have a lock, and areas that other programs fill.
LOCKED_AREAS = ("downloads", "store", "work", "logs")
SHARED_AREAS = ("bazel", "ccache", "indexes")

_UNFINISHED_DOWNLOAD = re.compile(r"[0-9a-f]{64}\.part|\.[0-9a-f]{64}\.[0-9a-f]{8}\.tmp")
_LOG = re.compile(r".+-[0-9a-f]{10}(-[a-z]+)?-\d{8}-\d{6}-\d{6}\.log")
# By area: the folders that felloe hands to a program, and the names that the program writes in each.
_WRITTEN_BY_PROGRAMS = {
    "bazel": {
        "actions": r"ac|cas",
        "repositories": r"content_addressable",
        "install-[0-9a-f]{12}": r"install|cache|[0-9a-f]{32}",
    },
    "ccache": {"objects(-[0-9a-f]{10})?": r"[0-9a-f]|tmp", "zig": r"[a-z]|tmp"},
    "indexes": {
        "uv": r"(archive|builds|flat-index|git|interpreter|sdists|simple|wheels)-v\d+",
        "conda": r"[0-9a-f]{8}\.(json|info\.json|lock|shards-cache-v\d+)|shards-v\d+",
    },
}


def is_own_entry(area: str, path: Path, lock: Path) -> bool:
    """Whether felloe made this entry of a locked area.

    Having held its lock is the usual evidence. A cache that CI restored has no locks, so an entry may also
    speak for itself.
    """
    if path.is_symlink():
        return False
    if names_a_process(lock):
        return True
    name = path.name
    if area == "downloads" and path.is_file():
        is_hash = re.fullmatch("[0-9a-f]{64}", name) is not None
        if is_hash and os.access(path, os.R_OK):
            return sha256_of(path) == name
        return _UNFINISHED_DOWNLOAD.fullmatch(name) is not None
    if area == "store" and re.fullmatch(r".+-[0-9a-f]{20}", name):
        return os.path.isfile(path / "receipt.json") and os.path.isdir(path / "files")
    return area == "logs" and path.is_file() and _LOG.fullmatch(name) is not None


def names_a_process(lock: Path) -> bool:
    """Whether a file is a lock that felloe has held: each holder writes its process id there, padded."""
    with suppress(OSError):
        return lock.stat().st_size == 16 and re.fullmatch(rb"\d+ +\n", lock.read_bytes()) is not None
    return False


def written_by_programs(area: str, folder: Path) -> Iterator[Path]:
    """The entries of a shared area, which is at `folder`."""
    for home in children(folder):
        for name, written in _WRITTEN_BY_PROGRAMS[area].items():
            if re.fullmatch(name, home.name) and not home.is_symlink():
                yield from (path for path in children(home) if re.fullmatch(written, path.name))


def children(folder: Path) -> list[Path]:
    """What a folder holds, in order; nothing if it is absent, a file, or closed to this user."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        return sorted(folder.iterdir())
    return []
