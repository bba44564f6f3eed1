"""A repository as Bazel's rule left it, kept as an archive that has the same bytes on every machine."""

import io
import json
import os
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.system.archives import unpack
from felloe.system.files import copy_file, remove

# The member that lists the files in which a folder of the machine was replaced by its placeholder.
_WITH_FOLDERS = ".felloe-placeholders"
_MAX_GENERATED_BYTES = 16 << 20
_BOUNDARY_FILES = ("WORKSPACE", "WORKSPACE.bazel", "REPO.bazel")
# What Bazel writes in these for a repository that has none depends on its release.
_ONLY_A_NAME = re.compile(rb"""(\s|#.*\n)*(workspace\(\s*name\s*=\s*["'][^"']*["'],?\s*\)\s*)?""")

# A name in a repository, and either the file or folder to copy there, or a link's target.
_Entry = tuple[str, Path | str]


def portable(text: str, workspace: Workspace) -> str:
    """The text without the paths that lead into this machine's cache, but for those of the tree."""
    text = text.replace(str(workspace.tree), "<source>")
    return re.sub(rf"""{re.escape(str(workspace.fetcher.cache.plain_root))}[^\s"']*""", "<cache>", text)


def pack(root: Path, place: Path, workspace: Workspace) -> str:
    """Keep the repository at `root` among the downloads, to be unpacked at `place`. Returns its hash."""
    archive, with_folders = workspace.folder / "snapshot.tar", []
    with tarfile.open(archive, "w") as tar:
        for name, entry in _entries(root.resolve(), workspace, links_from=place):
            member = tarfile.TarInfo(name)
            if isinstance(entry, str):
                member.type, member.linkname = tarfile.SYMTYPE, entry
                tar.addfile(member)
            elif entry.is_dir():
                member.type, member.mode = tarfile.DIRTYPE, 0o755
                tar.addfile(member)
            elif _add_file(tar, member, entry, workspace):
                with_folders.append(name)
        _add_bytes(tar, tarfile.TarInfo(_WITH_FOLDERS), json.dumps(with_folders).encode())
    sha256 = workspace.fetcher.downloads.add(archive)
    archive.unlink()
    return sha256


def restore(archive: Path, place: Path, workspace: Workspace) -> None:
    remove(place)  # A rule may have left a link there.
    unpack(archive, place, f"Bazel's repository {place.name}", strip_top=False)
    for path in (place / name for name in json.loads((place / _WITH_FOLDERS).read_bytes())):
        content = path.read_bytes()
        for folder, placeholder in _folders(workspace):
            content = content.replace(placeholder, folder)
        path.write_bytes(content)
    (place / _WITH_FOLDERS).unlink()
    mark_as_repository(place)


def copy(root: Path, place: Path, workspace: Workspace) -> None:
    """Copy a repository, so that no change of the copy reaches the tree or another repository."""
    place.mkdir(parents=True)
    for name, entry in _entries(root.resolve(), workspace, links_from=None):
        if isinstance(entry, str):
            (place / name).symlink_to(entry)
        elif entry.is_dir():
            (place / name).mkdir()
        else:
            copy_file(entry, place / name)
    mark_as_repository(place)


def mark_as_repository(folder: Path) -> None:
    if not any((folder / name).exists() for name in ("WORKSPACE", "WORKSPACE.bazel")):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "WORKSPACE").write_text(f'workspace(name = "{folder.name}")\n', encoding="utf-8")


def _folders(workspace: Workspace) -> list[tuple[bytes, bytes]]:
    """Each folder that a rule may write into a file, with its placeholder. The first lies in the second."""
    return [
        (bytes(workspace.folder.resolve()), b"<felloe-work>"),
        (bytes(workspace.fetcher.cache.plain_root.resolve()), b"<felloe-cache>"),
    ]


def _add_file(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path, workspace: Workspace) -> bool:
    """Returns whether a folder in it was replaced."""
    status = path.stat()
    member.mode, member.size = 0o755 if status.st_mode & 0o100 else 0o644, status.st_size
    if status.st_size > _MAX_GENERATED_BYTES:
        with path.open("rb") as file:
            tar.addfile(member, file)
        return False
    content = original = path.read_bytes()
    if member.name in _BOUNDARY_FILES and _ONLY_A_NAME.fullmatch(content):
        return False
    if b"\0" not in content:
        for folder, placeholder in _folders(workspace):
            content = content.replace(folder, placeholder)
    _add_bytes(tar, member, content)
    return content != original


def _add_bytes(tar: tarfile.TarFile, member: tarfile.TarInfo, content: bytes) -> None:
    member.size = len(content)
    tar.addfile(member, io.BytesIO(content))


def _entries(root: Path, workspace: Workspace, *, links_from: Path | None) -> Iterator[_Entry]:
    """All of a repository but git's own files, in order.

    A link into the cache would lead nowhere on another machine, and gives way to what it leads to. With
    `links_from`, one to a folder of the tree stays a link, from that place, as the tree may change.
    """
    tree, cache = workspace.tree.resolve(), workspace.fetcher.cache.plain_root.resolve()

    def walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[_Entry]:
        for path in sorted(folder.iterdir()):
            name, real = prefix + path.name, path
            if path.name == ".git" or (
                folder == tree and path.name.startswith("bazel-") and path.is_symlink()
            ):
                continue
            if path.is_symlink():
                real = Path(os.path.realpath(path))
                if real.is_relative_to(root):
                    yield name, os.path.relpath(real, (root / name).parent)
                    continue
                if links_from and real.is_dir() and real.is_relative_to(tree):
                    yield name, os.path.relpath(real, (links_from.resolve() / name).parent)
                    continue
                if not (real.is_relative_to(cache) and real.exists()) or real in above:
                    yield name, os.readlink(path)
                    continue
            if real.is_dir():
                yield name, real
                yield from walk(real, f"{name}/", (*above, real))
            elif real.is_file():
                yield name, real

    return walk(root, "", (root,))
