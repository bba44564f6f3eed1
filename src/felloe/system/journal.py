"""Changes to a tree that stay inside it, and can be undone."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from felloe.errors import FelloeError


def inside(tree: Path, name: str | Path) -> Path:
    """Return the real path of a file of the tree, or raise if it lies outside."""
    path = Path(os.path.realpath(tree / name))
    if not path.is_relative_to(tree.resolve()):
        raise FelloeError(
            f"{os.path.relpath(tree / name, tree)} lies outside the source tree.",
            "A patch may change only the tree's own files.",
        )
    return path


class Journal:
    """What some paths of a tree held before they were written."""

    def __init__(self, tree: Path) -> None:
        self.tree = tree.resolve()
        # A mode, and a file's content or a link's target; None for a path that was absent.
        self._before: dict[Path, tuple[int, bytes] | None] = {}

    def record(self, path: Path) -> None:
        """Remember a path's state, before it is written, made or removed."""
        relative = path.relative_to(self.tree)
        if ".." in relative.parts:
            path = inside(self.tree, path)
        is_below_folders = True
        for step in [*reversed(path.parents), path][len(self.tree.parts) :]:
            if step not in self._before:
                self._before[step] = _state(step) if is_below_folders else None
            is_below_folders = is_below_folders and not step.is_symlink() and step.is_dir()

    def undo(self) -> None:
        paths = sorted(self._before)
        for path in reversed(paths):
            state = self._before[path]
            if os.path.realpath(path.parent) != str(path.parent):
                continue  # A link leads to it, so it is some other path's file.
            if path.is_symlink() or path.is_file():
                path.unlink()
            elif not (state and stat.S_ISDIR(state[0])):
                with suppress(OSError):
                    path.rmdir()
        for path in paths:
            if state := self._before[path]:
                _restore(path, *state)


def _state(path: Path) -> tuple[int, bytes] | None:
    if path.is_symlink():
        return stat.S_IFLNK, os.readlink(bytes(path))
    if not path.exists():
        return None
    return path.stat().st_mode, path.read_bytes() if path.is_file() else b""


def _restore(path: Path, mode: int, content: bytes) -> None:
    if stat.S_ISLNK(mode):
        path.symlink_to(os.fsdecode(content))
    elif stat.S_ISDIR(mode):
        path.mkdir(exist_ok=True)
    else:
        path.write_bytes(content)
        path.chmod(stat.S_IMODE(mode))
