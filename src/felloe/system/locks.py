"""Locks between processes. The kernel frees them when their holders die, so none goes stale."""

import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_held: set[int] = set()
# Cells that run side by side often wait a moment for each other.
_SILENT_SECONDS = 2


def held_descriptors() -> tuple[int, ...]:
    return tuple(_held)


@contextmanager
def try_lock(path: Path, on_wait: Callable[[str], None] | None = None) -> Iterator[bool]:
    """Yield whether the lock was free. With `on_wait`, wait instead, and tell it who is slow to let go."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _held.add(descriptor)
        except BlockingIOError:
            if on_wait:
                _wait_for(descriptor, on_wait)
                _held.add(descriptor)
        yield descriptor in _held
    finally:
        _held.discard(descriptor)
        os.close(descriptor)


def _wait_for(descriptor: int, on_wait: Callable[[str], None]) -> None:
    holder = os.pread(descriptor, 16, 0).decode(errors="replace").strip()
    notice = threading.Timer(_SILENT_SECONDS, on_wait, [holder])
    notice.start()
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    finally:
        notice.cancel()


@contextmanager
def lock(path: Path, purpose: str, say: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock, saying what for if that takes a wait. The file's date records this use."""

    def waiting(holder: str) -> None:
        if purpose:
            say(f"Waiting for {purpose}, which process {holder or '?'} is working on.")

    with try_lock(path, waiting):
        with path.open("r+") as file:
            file.write(f"{os.getpid():<15}\n")
        yield
