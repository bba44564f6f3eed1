"""Unpacks source archives, keeping executable bits and links, and nothing outside the folder."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NoReturn

from felloe.errors import FelloeError
from felloe.system.files import file_state, is_folder, remove
from felloe.system.letter_case import Spellings, clash_error, is_documentation

MAX_MEMBERS = 1_000_000
MAX_UNPACKED_BYTES = 32 << 30
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    RuntimeError,
)


@dataclass(frozen=True)
class _Member:
    """An entry of a tar or zip archive."""

    name: str
    kind: Literal["file", "folder", "symlink", "hardlink", "special"]
    size: int
    mode: int
    link: str
    open: Callable[[], IO[bytes] | None]


def unpack(archive: Path, folder: Path, label: str, *, strip_top: bool = True) -> None:
    """Fill `folder`, which is empty or absent. A single top-level folder is dropped."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _extract(_members(archive), folder.resolve(), label)
    except _DAMAGE as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise FelloeError(
            f"{label} is not a readable tar or zip archive ({reason}).", "Check its address."
        ) from None
    entries = list(folder.iterdir())
    if strip_top and len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        top = entries[0].rename(folder / f".top-{os.urandom(4).hex()}")
        for entry in top.iterdir():
            entry.rename(folder / entry.name)
        top.rmdir()


def sizes_in(archive: Path) -> dict[str, int]:
    """Return the size of each file by its name, as far as the archive can be read."""
    sizes = {}
    with suppress(*_DAMAGE):
        for member in islice(_members(archive), MAX_MEMBERS):
            if member.kind == "file":
                sizes[member.name] = member.size
    return sizes


def _extract(members: Iterator[_Member], root: Path, label: str) -> None:
    def refuse(problem: str) -> NoReturn:
        remove(root)
        raise FelloeError(f"{label} is refused: {problem}.", "Use another archive of this source.")

    def clash(one: object, other: object) -> NoReturn:
        remove(root)
        raise clash_error(label, one, other)

    def inside(name: str) -> Path:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            refuse(f"'{name}' would land outside its folder")
        if path.parent not in safe_folders:
            for folder in reversed(path.parents[:-1]):
                if (twin := spellings.add(folder)) and not is_folder(root / folder):
                    clash(twin, f"{folder}/")
            if any((root / parent).is_symlink() for parent in path.parents):
                refuse(f"'{name}' would be written through a link, and could land outside its folder")
            (root / path.parent).mkdir(parents=True, exist_ok=True)
            safe_folders.add(path.parent)
        return root / path

    safe_folders: set[PurePosixPath] = set()
    spellings = Spellings(root)
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        if count > MAX_MEMBERS or total > MAX_UNPACKED_BYTES:
            refuse(f"it is past the limits of {MAX_MEMBERS:,} members and {MAX_UNPACKED_BYTES >> 30} GiB")
        if member.kind == "special":
            refuse(f"'{member.name}' is a device or a pipe")
        try:
            target = inside(member.name)
            twin = spellings.add(PurePosixPath(member.name))
            if twin and (member.kind == "folder") != is_folder(target):
                clash(twin, member.name)
            if member.kind == "folder":
                target.mkdir(exist_ok=True)
                continue
            original = inside(member.link) if member.kind == "hardlink" else None
            if not twin:
                _write(member, target, original)
                continue
            _write(member, other := root / f".twin-{os.urandom(4).hex()}", original)
            if file_state(other) != file_state(target) and not is_documentation(twin):
                clash(twin, member.name)
            other.unlink()
        except (FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError):
            refuse(f"'{member.name}' clashes with another member, or links to none")


def _write(member: _Member, target: Path, original: Path | None) -> None:
    target.unlink(missing_ok=True)
    if member.kind == "symlink":
        target.symlink_to(member.link)
    elif original:
        shutil.copy(original, target, follow_symlinks=False)
    elif source := member.open():
        with source, target.open("xb") as file:
            shutil.copyfileobj(source, file, 1 << 20)
        target.chmod(0o755 if member.mode & 0o111 else 0o644)


def _members(archive: Path) -> Iterator[_Member]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK" and zipfile.is_zipfile(file)
    return _zip_members(archive) if is_zip else _tar_members(archive)


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            mode = info.external_attr >> 16
            member = partial(
                _Member, info.filename, size=info.file_size, mode=mode, open=partial(archive.open, info)
            )
            if stat.S_ISLNK(mode) and info.file_size < 4096:
                yield member(kind="symlink", link=os.fsdecode(archive.read(info)))
            else:
                yield member(kind="folder" if info.is_dir() else "file", link="")


def _tar_members(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        for info in archive:
            member = partial(
                _Member,
                info.name,
                size=info.size,
                mode=info.mode,
                link=info.linkname,
                open=partial(archive.extractfile, info),
            )
            if info.issym() or info.islnk():
                yield member(kind="symlink" if info.issym() else "hardlink")
            else:
                yield member(kind="file" if info.isfile() else "folder" if info.isdir() else "special")
