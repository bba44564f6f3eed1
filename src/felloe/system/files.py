"""Small file operations that must not leave half a result behind."""

import codecs
import errno
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MARKED_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(path: Path) -> tuple[str, bool]:
    """Return all of a file that a build can depend on: its hash, and whether it can be run."""
    return sha256_of(path), bool(path.stat().st_mode & stat.S_IXUSR)


def file_state(path: Path) -> str | tuple[str, bool] | None:
    """Return a link's target, a file's fingerprint, or None for anything else."""
    return os.readlink(path) if path.is_symlink() else fingerprint(path) if path.is_file() else None


def is_folder(path: Path) -> bool:
    """Return whether the path is a folder itself, and not a link to one."""
    return path.is_dir() and not path.is_symlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` by one rename if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name[:120]}.{os.urandom(4).hex()}.tmp")
    try:
        yield scratch
        os.replace(scratch, path)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        if is_full or str(scratch) in (str(error.filename), str(error.filename2)):
            # The scratch file's name would mean nothing to the user.
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def write_users_file(path: Path, text: str) -> None:
    """Write `text`, which has Unix line ends, to a file that is the user's: a recipe or a lock file.

    One that exists keeps its links, owner, mode, byte order mark and line ends.
    """
    real = Path(os.path.realpath(path))
    if not real.exists():
        write_atomically(real, text)
        return
    content, status = _in_the_form_of(real.read_bytes(), text), real.stat()
    # A rename would part it from its other names or its owner, and needs leave to write the folder.
    if status.st_nlink > 1 or status.st_uid != os.geteuid() or not os.access(real.parent, os.W_OK):
        path.write_bytes(content)
        return
    with replacing(real) as scratch:
        scratch.touch(0o600)
        scratch.write_bytes(content)
        with suppress(PermissionError):
            os.chown(scratch, -1, status.st_gid)
        scratch.chmod(stat.S_IMODE(status.st_mode))


def _in_the_form_of(old: bytes, text: str) -> bytes:
    """Encode `text` as `old` is. The lines around the change keep their ends; others get the commonest."""
    mark = next(filter(old.startswith, _MARKED_ENCODINGS), b"")
    encoding = _MARKED_ENCODINGS.get(mark, "utf-8")
    before = re.findall(r"([^\r\n]*)(\r\n|\r|\n)", old.removeprefix(mark).decode(encoding, "replace"))
    old_lines, old_ends = [line for line, _ in before], [end for _, end in before]
    *lines, rest = text.split("\n")
    head = _common_length(old_lines, lines)
    tail = _common_length(old_lines[head:][::-1], lines[head:][::-1])
    usual = max(("\n", "\r\n", "\r"), key=old_ends.count)
    ends = [*old_ends[:head], *[usual] * (len(lines) - head - tail), *old_ends[len(old_ends) - tail :]]
    return mark + "".join([*map(str.__add__, lines, ends), rest]).encode(encoding)


def _common_length(one: list[str], other: list[str]) -> int:
    differences = (number for number, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def write_script(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
        scratch.chmod(0o755)


def copy_file(source: str | Path, target: str | Path) -> None:
    """Copy a file, keeping of its mode only whether it can be run."""
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    os.chmod(target, 0o755 if os.stat(source).st_mode & stat.S_IXUSR else 0o644)


def link_or_copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        try:
            os.link(source, scratch)
        except OSError:
            shutil.copyfile(source, scratch)


def remove(path: Path) -> None:
    """Remove a file or a tree, including the read-only folders that Bazel leaves."""
    if path.is_symlink() or path.is_file():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def remove_matches(folder: Path, patterns: Iterable[str]) -> None:
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        remove(path)


def walk_files(root: Path, skip: frozenset[str] = frozenset()) -> Iterator[tuple[str, os.stat_result]]:
    """Yield every file and symlink below `root`, by relative name. Links are not followed."""
    pending = [""]
    while pending:
        folder = pending.pop()
        with os.scandir(os.path.join(root, folder)) as entries:
            for entry in entries:
                if entry.name in skip:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}{entry.name}/")
                else:
                    yield folder + entry.name, entry.stat(follow_symlinks=False)
