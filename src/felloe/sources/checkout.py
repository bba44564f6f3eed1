"""Which files of a folder are its source: what git would take, less what earlier builds left there."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from felloe.execution.git import Git, GitFailed, names_in
from felloe.store.lock_file import LOCK_NAME
from felloe.system.files import is_folder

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
    """A walk through a folder. Afterwards, `left_out` has the names that it passed over, by reason."""

    root: Path
    felloes_own: frozenset[Path]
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
        """Links within the checkout stay links. What lies outside is read, as it is an input too."""
        paths = sorted(folder.iterdir())
        if folder / ".git" in paths and not self.takes_all:
            listing = self._ask_git(folder, folder)
        elif not paths and _key(folder) in listing.tracked and (self.root / ".gitmodules").exists():
            self.warnings.append(f"{prefix} is empty. If it is a submodule, run: git submodule update --init")
        self.uses_git = self.uses_git or bool(listing.tracked or listing.ignored)
        for path in paths:
            name = prefix + path.name
            if path.name in _NEVER_SOURCE or path in self.felloes_own:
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
        is_published = is_at_top and self.root in self.felloes_own and ".whl" in path.suffixes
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
    """On a Mac, git and the file system may spell an accent differently."""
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
