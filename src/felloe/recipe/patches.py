"""Reads the patches that a cell needs."""

import codecs
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_string
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from pathlib import Path, PurePosixPath

from felloe.errors import UsageError
from felloe.recipe.cell import Cell, holds
from felloe.recipe.diffs import FileDiff, parse_diff
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.model import Edit, EditFile, PatchUse
from felloe.system.formats import convert, read_text, read_toml

MAX_DIFF_BYTES = 16 << 20


@dataclass(frozen=True)
class Patch:
    """A patch file as it applies to one cell: pattern edits, or the changes of a diff."""

    name: str
    reason: str = field(compare=False)  # Better wording of it is no cause for a rebuild.
    required: bool = True
    edits: tuple[Edit, ...] = ()
    diffs: tuple[FileDiff, ...] = ()

    @property
    def content(self) -> object:
        """All that shapes the tree, for a digest."""
        return self.required, self.edits, self.diffs


def load_patches(loaded: LoadedRecipe, uses: Iterable[PatchUse], key: str, cell: Cell) -> tuple[Patch, ...]:
    """Read the patches at a recipe's `key`, less those that change nothing for this cell."""
    patches = (load_patch(loaded.patch_file(use.file, key), use.required, cell) for use in uses)
    return tuple(patch for patch in patches if patch.edits or patch.diffs)


def load_patch(path: Path, required: bool, cell: Cell) -> Patch:
    if path.suffix == ".toml":
        return _read_edits(path, required, cell)
    patch = read_diff(path, required)
    if not patch.reason:
        raise UsageError(
            f"{path} gives no reason.", "Say why it is needed in its first lines, above the diff."
        )
    return patch


def read_diff(path: Path, required: bool = True) -> Patch:
    """Read a diff. It stays bytes, since the files that it changes may have any encoding."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_DIFF_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its name and folder.") from None
    if len(content) > MAX_DIFF_BYTES:
        raise UsageError(
            f"{path} is larger than the limit of {MAX_DIFF_BYTES >> 20} MiB.",
            "Split it, or bring large files in with an overlay.",
        )
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # As PowerShell's `>` writes.
        content = read_text(path, MAX_DIFF_BYTES).encode()
    try:
        preamble, diffs = parse_diff(content.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise UsageError(f"{path}: {error}.", "Make it again with `git diff --binary`.") from None
    return Patch(path.name, _reason(preamble), required, diffs=diffs)


def _reason(preamble: bytes) -> str:
    """Return the words above a diff or, of a `git format-patch` mail, the commit's message."""
    text = preamble.decode(errors="replace").replace("\r\n", "\n")
    if re.match(r"From [0-9a-f]{40}", text):
        head, _, body = text.partition("\n---\n")[0].partition("\n\n")
        subject = message_from_string(head).get("Subject", "")
        # email.policy would decode it too, but takes several times as long to import.
        with suppress(HeaderParseError, LookupError, UnicodeError):
            subject = str(make_header(decode_header(subject)))
        text = re.sub(r"^\[.*?\]", "", subject) + "\n" + body
    # Less what the program that made the diff wrote above the first file.
    text = re.sub(r"(?m)^(diff -|Index: |={20}|Only in .*: ).*", "", text)
    return " ".join(re.sub(r"(?m)^#+", "", text).split())


def _read_edits(path: Path, required: bool, cell: Cell) -> Patch:
    document = convert(read_toml(path), EditFile, path)
    for number, edit in enumerate(document.edits):
        _check_glob(edit.files, f"{path}: edits[{number}].files")
    try:
        edits = tuple(edit for edit in document.edits if holds(edit.when, cell))
    except UsageError as error:
        raise UsageError(f"{path}: edits.when: {error.message}", error.fix) from None
    return Patch(path.name, " ".join(document.reason.split()), required, edits=edits)


def _check_glob(pattern: str, where: str) -> None:
    parts = PurePosixPath(pattern).parts
    if not parts or "\0" in pattern or posixpath.normpath(pattern).split("/")[0] in ("", ".."):
        raise UsageError(
            f"{where}: {pattern!r} names no files of the source tree.",
            'Give a path or a glob from its top, such as "src/*.c".',
        )
    if any("**" in part and part != "**" for part in parts):
        raise UsageError(
            f"{where}: in '{pattern}', ** is only part of a name.",
            'It stands for any depth of folders, as in "**/*.py".',
        )
