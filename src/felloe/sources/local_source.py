"""A checkout given by --source: which of its files are source, and their hash and copy."""

import hashlib
import os
import re
import stat
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from felloe.errors import FelloeError, UsageError
from felloe.execution.git import Git, GitFailed, names_in
from felloe.store.entries import digest
from felloe.store.lock_file import LOCK_NAME
from felloe.system.files import is_folder
from felloe.system.letter_case import Spellings, clash_error, is_documentation
from felloe.system.report import Reporter, listed

_NEVER_SOURCE = {".git", ".hg", ".svn", "__pycache__", ".DS_Store", LOCK_NAME}
_PROJECT_FILES = ("setup.py", "setup.cfg", "pyproject.toml")
_MARKS = {
    "pyvenv.cfg": "environments",
    "conda-meta/history": "environments",
    "CACHEDIR.TAG": "build outputs",
    "CMakeCache.txt": "build outputs",
    "meson-private/coredata.dat": "build outputs",
}
_OUTPUT_FOLDERS = {"dist", "wheelhouse", ".eggs", "_skbuild", ".tox", ".nox"}
# setuptools packs whatever it finds in these folders of build/.
_SETUPTOOLS_FOLDER = re.compile(r"lib|(lib|temp|bdist)\..+-.+|scripts-\d.*")
_COMPILED = re.compile(r".*\.(o|pyc|(cpython-[\w-]+|abi3)\.so)")
_LOG = re.compile(r".*\.log|nohup\.out")
_BLOCK = 1 << 20


@dataclass(frozen=True)
class SourceFile:
    """A file to copy, or a link to make again."""

    name: str
    path: Path
    is_link: bool


@dataclass(frozen=True)
class _Listing:
    """What git says of the paths below a folder. `tracked` includes the folders of tracked files."""

    tracked: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()


@dataclass
class Checkout:
    """A walk through a folder's source: what git would take, less what earlier builds left there.

    Afterwards, `left_out` has the names that it passed over, by reason.
    """

    root: Path
    own_folders: frozenset[Path]
    git: Git
    takes_all: bool = False
    left_out: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    uses_git: bool = False

    def files(self) -> Iterator[SourceFile]:
        if self.takes_all:
            return self._walk(self.root, "", _Listing(), (self.root,))
        top = next((folder for folder in self.root.parents if (folder / ".git").exists()), None)
        listing = self._ask_git(top, self.root) if top and not (self.root / ".git").exists() else _Listing()
        # A folder that only happens to lie in a checkout, such as an unpacked sdist, is no part of it.
        return self._walk(self.root, "", listing if listing.tracked else _Listing(), (self.root,))

    def _walk(
        self, folder: Path, prefix: str, listing: _Listing, above: tuple[Path, ...]
    ) -> Iterator[SourceFile]:
        """Yield the files below a folder. Links within the checkout stay links; those out of it are read."""
        paths = sorted(folder.iterdir())
        if folder / ".git" in paths and not self.takes_all:
            listing = self._ask_git(folder, folder)
        elif not paths and _key(folder) in listing.tracked and (self.root / ".gitmodules").exists():
            self.warnings.append(f"{prefix} is empty. If it is a submodule, run: git submodule update --init")
        self.uses_git = self.uses_git or bool(listing.tracked or listing.ignored)
        for path in paths:
            name = prefix + path.name
            if path.name in _NEVER_SOURCE or path in self.own_folders:
                continue
            if not self.takes_all and (reason := self._reason_to_leave(path, listing)):
                self.left_out.setdefault(reason, []).append(f"{name}/" if is_folder(path) else name)
            elif path.is_symlink() and not (_leads_out(name, path) and path.exists()):
                yield SourceFile(name, path, True)
            elif path.is_file():
                yield SourceFile(name, path, False)
            elif path.is_dir() and path.resolve() not in above:
                yield from self._walk(path, f"{name}/", listing, (*above, path.resolve()))

    def _reason_to_leave(self, path: Path, listing: _Listing) -> str:
        if _key(path) in listing.ignored:
            return "ignored by git"
        if path.parent.name == "build" and _SETUPTOOLS_FOLDER.fullmatch(path.name):
            is_tracked = _key(path) in listing.tracked
            if (_uses_setuptools if is_tracked else _is_project)(path.parent.parent):
                return "build outputs"
        if _key(path) in listing.tracked:
            return ""
        if path.is_symlink() and path.name.startswith("bazel-") and os.readlink(path).startswith("/"):
            return "build outputs"
        if path.is_dir():
            return self._reason_to_leave_folder(path)
        is_at_top = path.parent == self.root
        if (is_at_top and _LOG.fullmatch(path.name)) or _takes_our_output(path):
            return "logs"
        is_published = is_at_top and self.root in self.own_folders and ".whl" in path.suffixes
        return "build outputs" if is_published or _COMPILED.fullmatch(path.name) else ""

    def _reason_to_leave_folder(self, path: Path) -> str:
        if path.name in _OUTPUT_FOLDERS and _is_project(path.parent):
            return "build outputs"
        if path.suffix == ".egg-info":
            # An sdist's own may be the only list of its data files.
            projects = [*filter(_is_project, path.parents[:2])]
            if projects and not (projects[0] / "PKG-INFO").exists():
                return "build outputs"
        return next((reason for mark, reason in _MARKS.items() if os.path.exists(path / mark)), "")

    def _ask_git(self, top: Path, folder: Path) -> _Listing:
        def listed(*options: str) -> list[Path]:
            env = {"GIT_DIR": str(top / ".git"), "GIT_WORK_TREE": str(top)}
            output = self.git.run(folder, "-c", "core.fsmonitor=", "ls-files", "-z", *options, env=env)[0]
            return [folder / name for name in names_in(output)]

        try:
            tracked = listed("--cached")
            ignored = listed("--others", "--ignored", "--exclude-standard", "--directory")
        except GitFailed as failure:
            reason = failure.message.splitlines()[-1]
            self.warnings.append(f"git cannot read {top} ({reason}), so it is taken as a plain folder.")
            return _Listing()
        folders = {
            above for parent in {path.parent for path in tracked} for above in (parent, *parent.parents)
        }
        return _Listing(frozenset(map(_key, [*tracked, *folders])), frozenset(map(_key, ignored)))


def _key(path: Path) -> str:
    """Return a path in a normal form, since git and the file system may spell accents differently."""
    return unicodedata.normalize("NFC", str(path))


def _leads_out(name: str, link: Path) -> bool:
    target = os.path.normpath(os.path.join(os.path.dirname(name), os.readlink(link)))
    return os.path.isabs(target) or target.split(os.sep)[0] == ".."


def _is_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _PROJECT_FILES)


def _uses_setuptools(folder: Path) -> bool:
    file = folder / "pyproject.toml"
    settings = file.read_bytes() if file.is_file() else b""
    return _is_project(folder) and (b"build-backend" not in settings or b"setuptools" in settings)


def _takes_our_output(path: Path) -> bool:
    """Whether felloe's own output is redirected to this file."""
    with suppress(OSError):
        status = path.stat()
        return any(os.path.samestat(status, os.fstat(stream)) for stream in (1, 2))
    return False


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
        own_folders = frozenset(path.resolve() for path in left_out)
        self._checkout = Checkout(self.root, own_folders, git or Git(), takes_all)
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
        lines = [f"  {reason}: {listed(names)}" for reason, names in self._checkout.left_out.items()]
        if lines:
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
                twin = spellings.add(parent)
                if twin and str(twin) in by_name:
                    raise clash_error(str(self.root), twin, f"{parent}/")
            if twin := spellings.add(name):
                if by_name.get(str(twin)) != seen and not is_documentation(name):
                    raise clash_error(str(self.root), twin, name)
                continue
            target = folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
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
    """Hash a file's first `size` bytes, or all that it has now, and pass them to `write`."""
    sha256, done = hashlib.sha256(), 0
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        size = status.st_size if size is None else size
        while block := file.read(min(_BLOCK, size - done)):
            sha256.update(block)
            write(block)
            done += len(block)
    return _Content(sha256.hexdigest(), done, bool(status.st_mode & stat.S_IXUSR))
