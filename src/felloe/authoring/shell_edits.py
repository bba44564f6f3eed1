"""Sorts every change in a shell's folder: into a patch that is known to apply, kept aside, or named."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from felloe.authoring.snapshot import Snapshot
from felloe.errors import FelloeError
from felloe.recipe.patches import MAX_DIFF_BYTES, read_diff
from felloe.sources.patching import apply_patch
from felloe.system.files import file_state

# What programs write as they run. These count only for new files.
_OUTPUT_FILES = (
    "*.o",
    "*.pyc",
    "*~",
    ".*.sw?",
    ".DS_Store",
    "MODULE.bazel.lock",
    ".*_history",
    ".zcompdump*",
)
_OUTPUT_FOLDERS = ("*.egg-info", ".eggs", "__pycache__", ".pytest_cache", ".cache")
_OUTPUT_FOLDERS_AT_TOP = ("build", "dist")
# Beside the tree: Bazel's folders, and where installers and compilers write.
_BAZELS = ("output/", "profiles/", "profile.json", "bazel-exit-code", "used-repositories")
# Bazel makes these repositories anew in every run.
_REMADE = re.compile(r"output/external/(local_config_[^/]*|[^/]*host_platform)/")
_FOR_PROGRAMS = ("env/", "tmp/")
# A new library or program may have been made by hand, yet is no source.
_BUILT_FILES = ("*.a", "*.so", "*.so.[0-9]*", "*.dylib", "*.whl")
_BUILT_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<ar")
# In a patch, a binary file and the one that it replaces each grow by a quarter.
_MAX_FILE_BYTES = MAX_DIFF_BYTES // 4


@dataclass(frozen=True)
class Edits:
    """What a shell changed. `files` are named from the source tree, the rest from the shell's folder."""

    diff: bytes = b""
    files: tuple[str, ...] = ()
    # What no patch holds: new versions to be kept aside, and removals.
    aside: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    # What is not worth keeping: files, whole folders, or counts of a kind.
    outputs: tuple[str, ...] = ()


def read_edits(snapshot: Snapshot) -> Edits:
    found = snapshot.differences()
    outputs = {path: name for path in found.added if (name := _as_output(path, snapshot, found.folders))}
    changed = set(found.changed)
    # Bazel rewrites its own files, but a change to a repository that it has fetched is likely an edit.
    for path in [*found.changed, *found.removed]:
        is_edit = path in changed and fnmatch(path, "output/external/*/*") and not _REMADE.match(path)
        if (path.startswith(_BAZELS) and not is_edit) or "/__pycache__/" in path:
            outputs[path] = "__pycache__/" if "/__pycache__/" in path else _top_of(path)
    added = [path for path in found.added if path not in outputs]
    present = [*(path for path in added if not _is_built(snapshot.folder / path)), *found.changed]
    present = [path for path in present if path not in outputs and _suits_a_patch(path, snapshot)]
    removed = [path for path in found.removed if path not in outputs and snapshot.name_in_tree(path)]
    staged = snapshot.stage([*map(snapshot.name_in_tree, present)], [*map(snapshot.name_in_tree, removed)])
    files = staged if staged and _reproduces(snapshot, staged) else []
    unfit = {f"{snapshot.tree.name}/{name}" for name in set(staged) - set(files)}
    settled = {*outputs, *present, *removed} - unfit
    aside = sorted({*found.added, *changed} - settled)
    gone = {_whole(path, snapshot.folder) for path in set(found.removed) - settled}
    return Edits(snapshot.diff(files), tuple(files), tuple(aside), tuple(sorted(gone)), _counted(outputs))


def _whole(removed: str, folder: Path) -> str:
    """Return a removed path, or the highest folder that went with it."""
    parents = reversed(PurePosixPath(removed).parents)
    return next((f"{parent}/" for parent in parents if not (folder / parent).is_dir()), removed)


def _as_output(path: str, snapshot: Snapshot, old_folders: frozenset[str]) -> str:
    """Return how to name a new file if a program's running explains it, and otherwise nothing."""
    if path.startswith(_BAZELS):
        return _top_of(path)
    file = PurePosixPath(path)
    folders = [*reversed(file.parents[:-1]), *([file] if path.endswith("/") else [])]
    new_folders = [folder for folder in folders if f"{folder}/" not in old_folders]
    if "__pycache__" in file.parts:
        return "__pycache__/"
    if path.startswith(_FOR_PROGRAMS):
        return f"{new_folders[0]}/" if new_folders else path
    for folder in new_folders:
        is_at_top = str(folder.parent) == snapshot.tree.name
        if _matches(folder.name, _OUTPUT_FOLDERS) or (is_at_top and folder.name in _OUTPUT_FOLDERS_AT_TOP):
            return f"{folder}/"
    if file.name.startswith("bazel-") and _leads_out(snapshot.folder / path, snapshot.tree):
        return path
    return path if _matches(file.name, _OUTPUT_FILES) else ""


def _top_of(path: str) -> str:
    return "".join(path.partition("/")[:2])


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _counted(outputs: dict[str, str]) -> tuple[str, ...]:
    """Return the outputs' names, with a folder's many object files as one."""
    names = sorted(set(outputs.values()))
    objects = Counter(os.path.dirname(name) for name in names if name.endswith(".o"))

    def shown(name: str) -> str:
        folder = os.path.dirname(name)
        return f"{folder}/*.o ({objects[folder]})" if name.endswith(".o") and objects[folder] > 3 else name

    return tuple(dict.fromkeys(map(shown, names)))


def _is_built(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return _matches(path.name, _BUILT_FILES) or file.read(4) in _BUILT_MAGIC


def _leads_out(path: Path, tree: Path) -> bool:
    """Whether a path is a link that would mean something else on another machine."""
    if not path.is_symlink():
        return False
    target = path.readlink()
    return target.is_absolute() or not Path(os.path.normpath(path.parent / target)).is_relative_to(tree)


def _suits_a_patch(path: str, snapshot: Snapshot) -> bool:
    file = snapshot.folder / path
    if not snapshot.name_in_tree(path) or _leads_out(file, snapshot.tree):
        return False
    return file.lstat().st_size <= _MAX_FILE_BYTES


def _reproduces(snapshot: Snapshot, names: list[str]) -> bool:
    """Whether a build that applies the diff of these files arrives at them."""
    with tempfile.TemporaryDirectory(dir=snapshot.records) as scratch:
        tree, file = Path(scratch, "tree"), Path(scratch, "diff")
        tree.mkdir()
        file.write_bytes(snapshot.diff(names))
        snapshot.restore(names, tree)
        try:
            apply_patch(read_diff(file), tree, snapshot.git)
        except (FelloeError, OSError):
            return False
        return all(file_state(tree / name) == file_state(snapshot.tree / name) for name in names)
