"""The lines that felloe adds to a build's copy of MODULE.bazel."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from felloe.bazel.mode import MODULE_FILE
from felloe.bazel.module_lock import LOCK_FILE
from felloe.system.files import write_atomically

_MARK = "  # Added by felloe."
_ADDED = re.compile(rb"\n(.*)%b\n" % re.escape(_MARK.encode()))


def add_lines(tree: Path, lines: Iterable[str]) -> None:
    if added := "".join(f"\n{line}{_MARK}\n" for line in lines):
        _replace(tree / MODULE_FILE, _content(tree / MODULE_FILE) + added.encode())


@contextmanager
def without_additions(tree: Path) -> Iterator[None]:
    """Take those lines out for a while, and with them the lock file, which Bazel rewrites."""
    text, lock = _content(tree / MODULE_FILE), _content(tree / LOCK_FILE)
    if not (lines := _ADDED.findall(text)):
        yield
        return
    _replace(tree / MODULE_FILE, _ADDED.sub(b"", text))
    (tree / LOCK_FILE).unlink(missing_ok=True)
    try:
        yield
    finally:
        add_lines(tree, (line.decode() for line in lines))
        if lock:
            write_atomically(tree / LOCK_FILE, lock)


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _replace(path: Path, content: bytes) -> None:
    mode = path.stat().st_mode if path.is_file() else 0o644
    path.unlink(missing_ok=True)  # It may be a link, or read-only.
    path.write_bytes(content)
    path.chmod(mode)
