"""A checkout given by --source: hashed and copied, never changed."""

import hashlib
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from felloe.errors import FelloeError, UsageError
from felloe.execution.git import Git
from felloe.sources.checkout import Checkout, SourceFile
from felloe.store.entries import digest
from felloe.system.letter_case import Spellings, clash_error
from felloe.system.report import Reporter, listed

_BLOCK = 1 << 20


@dataclass(frozen=True)
class _Content:
    """A file as it was when it was hashed."""

    sha256: str
    size: int
    is_executable: bool


class LocalSource:
    """The source files of a folder. `left_out` are felloe's own folders, should they lie in it.

    `takes_all` is for a folder that a build reads in place, ignored files and outputs included.
    """

    def __init__(
        self, root: Path, left_out: tuple[Path, ...] = (), git: Git | None = None, *, takes_all: bool = False
    ) -> None:
        self.root = root.resolve()
        if not self.root.is_dir():
            raise UsageError(f"--source {root} is not a folder.", "Give the top folder of a checkout.")
        felloes_own = frozenset(path.resolve() for path in left_out)
        self._checkout = Checkout(self.root, felloes_own, git or Git(), takes_all)
        # Each file's content, or link's target, at the last digest.
        self._seen: dict[SourceFile, _Content | str] = {}
        self._digest = ""

    def digest(self) -> str:
        """A hash of the files as they are now."""
        self._checkout = replace(self._checkout, left_out={}, warnings=[])
        self._seen = {
            file: os.readlink(file.path) if file.is_link else _read(file.path)
            for file in self._checkout.files()
        }
        self._digest = digest(
            {
                file.name: seen if isinstance(seen, str) else (seen.sha256, seen.is_executable)
                for file, seen in sorted(self._seen.items(), key=lambda item: item[0].name)
            }
        )
        return self._digest

    def report(self, reporter: Reporter) -> None:
        """Say what the last digest left out."""
        for warning in self._checkout.warnings:
            reporter.warn(warning)
        if lines := [f"  {reason}: {listed(names)}" for reason, names in self._checkout.left_out.items()]:
            if self._checkout.uses_git:
                lines.append("To build with one of them, track it: git add --force PATH")
            reporter.note("\n".join([f"Left out of {self.root}:", *lines]))

    def copy_to(self, folder: Path, expected: str) -> None:
        """Copy the files as they were when they had this digest. What was appended since is left behind."""
        if expected != self._digest and self.digest() != expected:
            raise FelloeError(f"{self.root} changed while it was being read.", "Run the build again.")
        folder.mkdir(parents=True, exist_ok=True)
        spellings, by_name = Spellings(folder), {file.name: seen for file, seen in self._seen.items()}
        for file, seen in self._seen.items():
            name = PurePosixPath(file.name)
            for parent in reversed(name.parents[:-1]):
                if (twin := spellings.add(parent)) and str(twin) in by_name:
                    raise clash_error(str(self.root), twin, f"{parent}/")
            if twin := spellings.add(name):
                if by_name.get(str(twin)) != seen:
                    raise clash_error(str(self.root), twin, name)
                continue
            (target := folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(seen, str):
                target.symlink_to(seen)
                continue
            with target.open("wb") as copy:
                is_same = file.path.is_file() and _read(file.path, seen.size, copy.write) == seen
            if not is_same:
                raise FelloeError(
                    f"{file.path} changed while it was being read.",
                    "Run the build again. If something keeps writing it, move it or have git ignore it.",
                )
            target.chmod(0o755 if seen.is_executable else 0o644)


def _read(path: Path, size: int | None = None, write: Callable[[bytes], object] = len) -> _Content:
    """The file's first `size` bytes, or all that it has now. They are also passed to `write`."""
    sha256, done = hashlib.sha256(), 0
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        size = status.st_size if size is None else size
        while block := file.read(min(_BLOCK, size - done)):
            sha256.update(block)
            write(block)
            done += len(block)
    return _Content(sha256.hexdigest(), done, bool(status.st_mode & stat.S_IXUSR))
