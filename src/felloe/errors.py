"""Foreseeable errors. Each class has its exit code, and each error carries its fix."""

from __future__ import annotations  # ./invoke may import this on Python 3.9.

import errno
from collections.abc import Iterable
from pathlib import Path

OFFLINE_FIX = (
    "Run `fetch` with the same options where there is a network; its --bundle carries the files here."
)


class FelloeError(Exception):
    """The build failed, or faults were found."""

    exit_code = 1
    # The log to show, where that is not the failed cell's own.
    log: Path | None = None

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix


class UsageError(FelloeError):
    """A wrong request or recipe."""

    exit_code = 2


class MissingError(FelloeError):
    """Something is missing on this machine or cannot be fetched."""

    exit_code = 3


def from_os_error(error: OSError) -> FelloeError:
    message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return MissingError(
            message, "Free some space (felloe cache --prune), or move the cache with FELLOE_CACHE."
        )
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return MissingError(
            message, "Check its owner and mode, or choose another folder (--out, FELLOE_CACHE)."
        )
    return MissingError(message)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A fix that offers the choices nearest to a mistyped word, or else all of them."""
    from difflib import get_close_matches

    known = list(dict.fromkeys(choices))
    if nearest := get_close_matches(word, known, n=3, cutoff=0.7):
        return f"Did you mean {' or '.join(nearest)}?"
    return f"Choose from: {', '.join(known)}." if known else "Leave it out."
