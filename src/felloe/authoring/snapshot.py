"""A shell's folder as it was when the shell opened, to compare it with later."""

import json
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from felloe.execution.git import Git, create_repository, names_in, tree_variables
from felloe.system.files import write_atomically

_START = "refs/start"
_NAMES_A_COMMAND = 200


@dataclass(frozen=True)
class Differences:
    """What differs from a snapshot, as paths from the shell's folder. Only empty folders are listed."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    # The folders that were there before.
    folders: frozenset[str]


class Snapshot:
    """The state of a shell's folder: the source tree's content in git, and sizes and times for the rest."""

    def __init__(self, tree: Path, records: Path, git: Git) -> None:
        self.tree, self.folder, self.records, self.git = tree, tree.parent, records, git

    @property
    def is_taken(self) -> bool:
        return (self.records / _START).exists() and (self.records / "files.json").exists()

    def take(self) -> None:
        create_repository(self.records)
        files = self._inventory()
        write_atomically(self.records / "files.json", json.dumps(files))
        self._stage("--add", [name for path in files if (name := self.name_in_tree(path))])
        self._run("update-ref", _START, self._run("write-tree").decode().strip())

    def differences(self) -> Differences:
        before, now = json.loads((self.records / "files.json").read_text()), self._inventory()
        folders = frozenset(_folders_of(before))
        return Differences(
            added=sorted(now.keys() - before.keys() - folders),
            changed=sorted(path for path in now if path in before and before[path] != now[path]),
            removed=sorted(before.keys() - now.keys() - _folders_of(now)),
            folders=folders,
        )

    def name_in_tree(self, path: str) -> str:
        """Return a path's name in the source tree if a patch could name it, and otherwise nothing."""
        top, _, name = path.partition("/")
        is_nameable = (
            top == self.tree.name and not path.endswith("/") and ".git" not in name.lower().split("/")
        )
        return name if is_nameable else ""

    def stage(self, present: Sequence[str], removed: Sequence[str]) -> list[str]:
        """Record these files of the tree as they are now. Returns those that really differ."""
        self._stage("--force-remove", [*present, *removed])
        self._stage("--add", present)
        return names_in(self._run("diff-index", "--cached", "-z", "--name-only", "--no-renames", _START))

    def diff(self, names: Sequence[str]) -> bytes:
        """Return the diff of some staged files. One line of context lets it suit other releases too."""
        words = ("diff-index", "--cached", "--binary", "--unified=1", "--no-renames", _START, "--")
        starts = range(0, len(names), _NAMES_A_COMMAND)
        return b"".join(self._run(*words, *names[start : start + _NAMES_A_COMMAND]) for start in starts)

    def restore(self, names: Sequence[str], folder: Path) -> None:
        """Write below `folder` those of these files that there were, as they were."""
        original = set(names_in(self._run("ls-tree", "-r", "-z", "--name-only", _START)))
        env = {**tree_variables(self.records, folder), "GIT_INDEX_FILE": f"{folder}.index"}
        self.git.run(folder, "read-tree", _START, env=env)
        listing = _listing([name for name in names if name in original])
        self.git.run(folder, "checkout-index", "-z", "--stdin", env=env, stdin=listing)

    def _stage(self, option: str, names: Sequence[str]) -> None:
        # Unlike `git add`, this heeds no .gitignore, and enters folders that are repositories themselves.
        self._run("update-index", option, "--replace", "-z", "--stdin", stdin=_listing(names))

    def _inventory(self) -> dict[str, list[int]]:
        """The size, time and mode of each file and link, and each empty folder."""
        found: dict[str, list[int]] = {}
        pending = [""]
        while pending:
            folder = pending.pop()
            try:
                entries = list(os.scandir(self.folder / folder))
            except PermissionError:  # Bazel's sandbox has such a folder.
                entries = []
            if not entries:
                found[folder] = []
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    # ctime shows an edit that kept the mtime. But installers link files, which moves it too.
                    is_in_tree = folder.startswith(f"{self.tree.name}/")
                    time = status.st_ctime_ns if is_in_tree else status.st_mtime_ns
                    found[folder + entry.name] = [status.st_size, time, status.st_mode]
                elif stat.S_ISDIR(status.st_mode):
                    pending.append(f"{folder}{entry.name}/")
        return found

    def _run(self, *words: str, stdin: bytes = b"") -> bytes:
        self.tree.mkdir(exist_ok=True)
        return self.git.run(self.tree, *words, env=tree_variables(self.records, self.tree), stdin=stdin)[0]


def _folders_of(inventory: dict[str, list[int]]) -> set[str]:
    lowest = {path.rpartition("/")[0] + "/" for path in inventory}
    return {folder[: end + 1] for folder in lowest for end, letter in enumerate(folder) if letter == "/"}


def _listing(names: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)
