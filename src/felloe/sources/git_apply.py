"""Fits a diff to the tree that it is for, and has `git apply` apply it."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from felloe.execution.git import Git, GitFailed, create_repository, tree_variables
from felloe.recipe.diffs import NO_NEWLINE, FileDiff, Hunk
from felloe.system.journal import Journal, inside

# With --unidiff-zero, a hunk with little context is not taken to be at the file's start or end.
_APPLY = ("apply", "--unidiff-zero", "--whitespace=nowarn")
_MOST_LINES = 1 << 24
# Each takes a run of git. Past this many different moves in one file, git's own search stands.
_MOST_RENUMBERINGS = 64
_LINK_MODE = b" 120000\n"
_REWORDED = {
    r"patch failed: (.*):(\d+)": r"\1: the hunk at line \2 does not match",
    r"(.*): No such file or directory": r"there is no file \1",
    r"(.*): already exists in working directory": r"\1 exists already",
}


class PatchMismatch(Exception):
    """A patch, or one of its edits, does not fit the tree."""


def apply_diffs(diffs: Sequence[FileDiff], journal: Journal, git: Git) -> None:
    """Apply diffs to the journal's tree. On a PatchMismatch, the journal can undo what was written."""
    tree = journal.tree
    with tempfile.TemporaryDirectory(prefix="felloe-patch-") as scratch:
        create_repository(Path(scratch))
        file, env = Path(scratch, "patch"), tree_variables(Path(scratch), tree)

        def run(changes: Sequence[FileDiff], *options: str) -> str:
            file.write_bytes(b"".join(map(_written, changes)))
            return git.run(tree, *_APPLY, *options, file, env=env)[1]

        for batch in _batches(_with_real_prefixes(diffs, tree)):
            leaving = {tree / os.fsdecode(diff.old) for diff in batch if _takes_away(diff)}
            # `diff -r` follows links, and so reports one change under each of a file's names.
            changes = list(dict.fromkeys(_fitted(diff, tree, leaving) for diff in batch))
            for name in {name for diff in changes for name in (diff.old, diff.new) if name}:
                journal.record(tree / os.fsdecode(name))
            try:
                changes = _without_links_in_the_way(changes, tree, leaving)
                if changes:
                    run(_with_offsets_carried(changes, run))
            except GitFailed as failure:
                raise PatchMismatch(_reworded(failure.message)) from None


def _with_real_prefixes(diffs: Sequence[FileDiff], tree: Path) -> Sequence[FileDiff]:
    """Give the names their first folder back where it is the tree's own, as for `patch -p0`."""

    def all_exist(changes: Sequence[FileDiff]) -> bool:
        return all(os.path.lexists(tree / os.fsdecode(diff.old)) for diff in changes if diff.old)

    whole = [
        replace(diff, old=diff.old and diff.prefix + diff.old, new=diff.new and diff.prefix + diff.new)
        for diff in diffs
    ]
    return whole if all_exist(whole) and not all_exist(diffs) else diffs


def _batches(diffs: Sequence[FileDiff]) -> Iterator[list[FileDiff]]:
    """Yield runs of changes that git can apply at once: one commit's, with no file changed twice."""
    batch: list[FileDiff] = []
    changed: set[bytes] = set()
    for diff in diffs:
        # git writes a file that becomes a link as a deletion and a creation.
        changes_type = batch and not diff.old and (batch[-1].old, batch[-1].new) == (diff.new, b"")
        is_again = (diff.new or diff.old) in changed and not changes_type
        if batch and (is_again or diff.commit != batch[-1].commit):
            yield batch
            batch, changed = [], set()
        batch.append(diff)
        changed.add(diff.new or diff.old)
    yield batch


def _takes_away(diff: FileDiff) -> bool:
    return not diff.new or any(line.startswith(b"rename ") for line in diff.headers)


def _fitted(diff: FileDiff, tree: Path, leaving: set[Path]) -> FileDiff:
    """Restate a change as git insists on it: with real paths, and the file's own line ends."""
    path = tree / os.fsdecode(diff.old or diff.new)
    if not diff.old and not leaving.isdisjoint((path, *path.parents)):
        return diff  # What stands in its way, which may be a link, is going.
    if diff.old and diff.new and diff.old != diff.new:
        path = inside(tree, path.parent) / path.name
        return diff if path.is_symlink() else _with_line_ends_of(path, diff)
    is_of_the_link = not diff.new or any(line.endswith(_LINK_MODE) for line in diff.headers)
    path = inside(tree, path.parent) / path.name if is_of_the_link else inside(tree, path)
    real = os.fsencode(path.relative_to(tree))
    diff = replace(diff, old=diff.old and real, new=diff.new and real, prefix=b"")
    if path.is_symlink():
        if diff.new or diff.headers:
            return diff
        # `diff -N` showed what the link leads to, but it is the link that goes.
        hunk = Hunk(1, 1, 0, (b"-" + os.readlink(bytes(path)) + b"\n", NO_NEWLINE))
        return FileDiff(real, b"", (hunk,), (b"deleted file mode" + _LINK_MODE,))
    if not diff.new and not diff.hunks and not diff.binary and path.is_file():
        return _binary_deletion(diff, path)
    if not diff.headers and diff.new and not any(hunk.old_count for hunk in diff.hunks):
        # Outside git, a new file may show only by having no old lines, and an empty one counts as absent.
        if not path.exists() and not diff.hunks[0].line:
            return replace(diff, old=b"")
        if path.is_file() and not path.stat().st_size:
            return replace(diff, old=real)
    return _with_line_ends_of(path, diff)


def _without_links_in_the_way(changes: list[FileDiff], tree: Path, leaving: set[Path]) -> list[FileDiff]:
    """Remove each link that gives way to a folder, which git would refuse. Return the other changes."""
    folders = {folder for diff in changes if diff.new for folder in (tree / os.fsdecode(diff.new)).parents}
    links = [path for path in folders & leaving if path.is_symlink()]
    targets = {bytes(link.relative_to(tree)): os.readlink(bytes(link)) for link in links}
    if any(diff.old in targets and diff.new and diff.hunks for diff in changes):
        return changes
    for link in links:
        (inside(tree, link.parent) / link.name).unlink()

    def made_anew(diff: FileDiff) -> FileDiff:
        hunk = Hunk(0, 0, 1, (b"+" + targets[diff.old] + b"\n", NO_NEWLINE))
        return FileDiff(b"", diff.new, (hunk,), (b"new file mode" + _LINK_MODE,))

    remaining = [diff for diff in changes if diff.new or diff.old not in targets]
    return [made_anew(diff) if diff.old in targets else diff for diff in remaining]


def _binary_deletion(diff: FileDiff, path: Path) -> FileDiff:
    """Give a binary file's deletion its content. Without --binary, git writes only the hash."""
    content = path.read_bytes()
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest().encode()
    hashes = [match[1] for line in diff.headers if (match := re.match(rb"index (\w+)\.\.", line))]
    if not content or not hashes or not blob.startswith(hashes[0]):
        return diff  # git then removes it only if it is empty.
    *whole, rest = content.split(b"\n")
    lines = [b"-" + line + b"\n" for line in whole]
    if rest:
        lines += [b"-" + rest + b"\n", NO_NEWLINE]
    return replace(diff, hunks=(Hunk(1, len(whole) + bool(rest), 0, tuple(lines)),))


def _with_line_ends_of(path: Path, diff: FileDiff) -> FileDiff:
    """Give the hunks the file's line ends, where it has only one kind and they expect the other."""
    if not (diff.old and diff.hunks and path.is_file()):
        return diff
    content = path.read_bytes()
    lines = [line for hunk in diff.hunks for line in _as_in_the_file(hunk)]
    expected = [line for line in lines if not line.startswith(b"+")]
    if expected and not expected[-1].endswith(b"\n") and not content.endswith(expected[-1][1:]):
        # git would take it for the start of a longer line.
        raise PatchMismatch(
            f"{os.fsdecode(diff.old)}: the hunk at line {diff.hunks[-1].line} does not match."
        )
    ended = [line for line in expected if line.endswith(b"\n")]
    dos_lines = content.count(b"\r\n")
    if 0 < dos_lines == content.count(b"\n") and not any(line.endswith(b"\r\n") for line in ended or lines):
        end = b"\r\n"
    elif not dos_lines and any(line.endswith(b"\r\n") for line in ended):
        end = b"\n"
    else:
        return diff

    def converted(hunk: Hunk) -> Iterator[bytes]:
        for line in _as_in_the_file(hunk):
            if line.endswith(b"\n"):
                yield line[:-1].removesuffix(b"\r") + end
            else:
                yield from (line + b"\n", NO_NEWLINE)

    return replace(diff, hunks=tuple(replace(hunk, lines=tuple(converted(hunk))) for hunk in diff.hunks))


def _as_in_the_file(hunk: Hunk) -> Iterator[bytes]:
    """The hunk's lines with their marks, and without a newline where the file has none."""
    for line, following in zip(hunk.lines, (*hunk.lines[1:], b""), strict=True):
        if not line.startswith(b"\\"):
            yield line[:-1] if following.startswith(b"\\") else line


def _with_offsets_carried(changes: list[FileDiff], run: Callable[..., str]) -> list[FileDiff]:
    """Renumber the hunks, so that each is sought below the one before it, and as far from its own line.

    git seeks each from its own number, and so misplaces one with little context in a file that has grown.
    """
    for _ in range(_MOST_RENUMBERINGS if any(len(diff.hunks) > 1 for diff in changes) else 0):
        reports = run(changes, "--check", "--verbose").split("Checking patch ")[1:]
        renumbered = list(map(_after_first_move, changes, reports))
        if renumbered == changes or len(renumbered) != len(changes):
            break
        changes = renumbered
    return changes


def _after_first_move(diff: FileDiff, report: str) -> FileDiff:
    """Shift a diff's hunks by the first offset that git's report names."""
    move = re.search(r"(?m)^Hunk #(\d+) succeeded at \d+ \(offset (-?\d+) line", report)
    if not move:
        return diff
    number, distance = int(move[1]) - 1, int(move[2])
    hunk, before = diff.hunks[number], diff.hunks[number - 1]
    if number and before.line < hunk.line and hunk.start + distance < before.start + before.old_count:
        # It was found above the one before it. From further down, a later match is the nearest.
        distance = max(-distance, hunk.offset - before.offset)
        if hunk.offset > _MOST_LINES:
            raise PatchMismatch(f"{os.fsdecode(diff.old)}: the hunk at line {hunk.line} does not match.")
    elif number == len(diff.hunks) - 1:
        return diff
    moved = (replace(later, offset=later.offset + distance) for later in diff.hunks[number:])
    return replace(diff, hunks=(*diff.hunks[:number], *moved))


def _written(diff: FileDiff) -> bytes:
    """Write a change as git itself does."""
    old, new = _quoted(b"a/" + (diff.old or diff.new)), _quoted(b"b/" + (diff.new or diff.old))
    lines = [b"diff --git %s %s\n" % (old, new), *diff.headers]
    if not (diff.old and diff.new) and not any(b" file mode " in line for line in diff.headers):
        lines.insert(1, b"deleted file mode 100644\n" if diff.old else b"new file mode 100644\n")
    if diff.hunks:
        lines.append(
            b"--- %s\n+++ %s\n" % (old if diff.old else b"/dev/null", new if diff.new else b"/dev/null")
        )
    growth = 0
    for hunk in diff.hunks:
        # git goes by the new file's number, which those who edit a patch by hand seldom keep right.
        start = max(1, hunk.start + growth)
        lines += [b"@@ -%d,%d +%d,%d @@\n" % (hunk.line, hunk.old_count, start, hunk.new_count), *hunk.lines]
        growth += hunk.new_count - hunk.old_count
    return b"".join([*lines, diff.binary])


def _quoted(name: bytes) -> bytes:
    return b'"%s"' % re.sub(rb'[\0-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], name)


def _reworded(messages: str) -> str:
    """Return git's first error, in plainer words where there are some."""
    errors: list[str] = re.findall(r"(?m)^(?:error|fatal): (?!while searching for:)(.*)", messages) or [
        messages
    ]
    for pattern, wording in _REWORDED.items():
        if match := re.fullmatch(pattern, errors[0]):
            return match.expand(wording) + "."
    return errors[0].rstrip(".") + "."
