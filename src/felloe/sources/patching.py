"""Applies patches to a source tree."""

import re
from pathlib import Path

from felloe.errors import FelloeError, UsageError
from felloe.execution.git import Git
from felloe.recipe.model import Edit, Overlay
from felloe.recipe.patches import Patch, read_diff
from felloe.sources.git_apply import PatchMismatch, apply_diffs
from felloe.system.journal import Journal, inside


def apply_patch(patch: Patch, tree: Path, git: Git | None = None) -> list[str]:
    """Apply a patch, or leave the tree as it was. Return what missed of the parts that are not required."""
    journal = Journal(tree)
    misses = []
    try:
        if patch.diffs:
            apply_diffs(patch.diffs, journal, git or Git())
        for edit in patch.edits:
            try:
                _apply_edit(edit, journal)
            except PatchMismatch as miss:
                if patch.required and edit.required:
                    raise
                misses.append(str(miss))
    except PatchMismatch as miss:
        journal.undo()
        if patch.required:
            raise FelloeError(
                f"Patch {patch.name} does not apply: {miss}",
                "Check that the source is the release that the recipe expects, or update the patch.",
            ) from None
        return [str(miss)]
    except BaseException:
        journal.undo()
        raise
    return misses


def _apply_edit(edit: Edit, journal: Journal) -> None:
    tree = journal.tree
    # Before Python 3.13, a last ** matches only folders.
    matches = tree.glob(re.sub(r"\*\*$", "**/*", edit.files))
    files = sorted({inside(tree, path) for path in matches if path.is_file()})
    if not files:
        raise PatchMismatch(f"there is no file {edit.files}.")
    pattern = re.compile(edit.pattern or re.escape(edit.find), re.MULTILINE)
    replacement = edit.replace if edit.pattern else edit.replace.replace("\\", "\\\\")
    changes = {}
    total = 0
    for path in files:
        text, ends = _unix(_read(path))
        text, count = pattern.subn(replacement, text)
        total += count
        if count:
            changes[path] = text.replace("\n", ends)
    least, _, most = str(edit.count).replace("+", "-inf").partition("-")
    if not int(least) <= total <= float(most or least):
        raise PatchMismatch(
            f"{edit.files} has {total} match(es) of {edit.pattern or edit.find!r}, not {edit.count}."
        )
    for path, text in changes.items():
        journal.record(path)
        path.write_bytes(text.encode(errors="surrogateescape"))


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def _unix(text: str) -> tuple[str, str]:
    """The text with Unix line ends, and the ends to put back. Mixed ends are left as they are."""
    is_dos = "\r\n" in text and text.count("\r\n") == text.count("\n")
    return (text.replace("\r\n", "\n"), "\r\n") if is_dos else (text, "\n")


def series_of(tree: Path, overlay: Overlay) -> list[Patch]:
    """Read the patches of an overlay's quilt series, in their order."""
    if not overlay.series:
        return []

    def refusal(problem: str) -> FelloeError:
        return FelloeError(f"Cannot apply the series {overlay.series}: {problem}", "Correct the overlay.")

    series = inside(tree, overlay.series)
    if not series.is_file():
        raise refusal("there is no such file.")
    lines = (line.partition("#")[0].split() for line in _read(series).splitlines())
    entries = [words for words in lines if words]
    if unknown := set(overlay.skip) - {name for name, *_ in entries}:
        raise refusal(f"it does not list {min(unknown)}, which the recipe skips.")
    patches = []
    for name, *options in entries:
        if name in overlay.skip:
            continue
        if "-R" in options:
            raise refusal(f"{name} is to be applied in reverse, which is not supported.")
        try:
            patches.append(read_diff(inside(tree, series.parent / name)))
        except UsageError as error:
            raise refusal(error.message.replace(f"{tree.resolve()}/", "")) from None
    return patches
