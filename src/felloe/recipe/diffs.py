"""The outline of a diff: its files, and where each hunk ends. `git apply` does the applying.

Planning runs no program, and git passes over whatever it takes for prose, such as a line added to the last
hunk or "Binary files differ". So each line that claims a change is accounted for here.
"""

import re
from dataclasses import dataclass, replace

NO_NEWLINE = b"\\ No newline at end of file\n"

_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_GIT_HEADER = re.compile(
    rb"(old|new|new file|deleted file) mode |(rename|copy) (from|to) |((dis)?similarity )?index "
)
_BINARY_DATA = re.compile(rb"(literal|delta) \d+\n|[A-Za-z](?:[!-~]{5})+\n|\n")
_COMMIT = re.compile(rb"(From|commit) [0-9a-f]{40}")
# How `diff -N` dates a file that is absent, in any time zone.
_EPOCH = re.compile(rb"\s(1970-01-01|1969-12-31|\w+ Jan +1 \S+ 1970|\w+ Dec 31 \S+ 1969)")
_NOT_CARRIED = {
    rb"(Binary files|Files) .* and .* differ": "the binary file's content is not in it",
    rb"Symbolic links .* differ|File .* is a .* while file ": "`diff` could not express this change",
    rb"diff --(cc|combined) ": "a merge's combined diff cannot be applied",
    rb"\*{15}\s*\Z": "it is a context diff, not a unified diff",
    rb"Submodule \S+ [0-9a-f]+\.\.": "a patch cannot move a submodule",
    rb"@@ -\d": "this hunk follows neither a file's header nor a hunk of the length that its header counts",
}
_MISCOUNTED = "the hunk does not have the lines that its header counts"


@dataclass(frozen=True)
class Hunk:
    """One hunk, whose lines keep their marks. `line` is the header's number for the old file."""

    line: int
    old_count: int
    new_count: int
    lines: tuple[bytes, ...]
    # How far from that line it is expected, once the hunks before it have been found.
    offset: int = 0

    @property
    def start(self) -> int:
        """The line of the old file where it is expected. A hunk without old lines names the one above."""
        return self.line + (self.old_count == 0) + self.offset


@dataclass(frozen=True)
class FileDiff:
    """One file's change. A name is relative to the tree, and empty where the file is absent."""

    old: bytes
    new: bytes
    hunks: tuple[Hunk, ...] = ()
    # git's lines about modes, renames and hashes, and its encoding of binary content.
    headers: tuple[bytes, ...] = ()
    binary: bytes = b""
    # The first folder of both names, taken for a prefix like a/, though it may be the tree's own.
    prefix: bytes = b""
    # Counts the commits, where a file holds several.
    commit: int = 0


def parse_diff(content: bytes) -> tuple[bytes, tuple[FileDiff, ...]]:
    """Return the text above the first file, and the files' changes. A ValueError names the line."""
    reader = _Reader(content)
    preamble: list[bytes] = []
    diffs: list[FileDiff] = []
    commit = 0
    while line := reader.peek():
        if line.startswith(b"diff --git ") or reader.is_at_names():
            diffs.append(replace(reader.file_diff(), commit=commit))
            continue
        for pattern, problem in _NOT_CARRIED.items():
            if re.match(pattern, line):
                raise reader.error(problem)
        if not diffs:
            preamble.append(line)
        elif _COMMIT.match(line):
            commit += 1
        reader.take()
    if not diffs:
        raise ValueError("it holds no unified diff")
    return b"".join(preamble), tuple(diffs)


class _Reader:
    """A position in a diff."""

    def __init__(self, content: bytes) -> None:
        if b"\n" not in content:
            content = content.replace(b"\r", b"\n")
        self.lines = [line + b"\n" for line in content.removesuffix(b"\n").split(b"\n")]
        self.position = 0
        # Whether an editor gave every line a CR. Otherwise a CR belongs to the file that is patched.
        self.is_dos = False

    def peek(self, ahead: int = 0) -> bytes:
        """Return a line without taking it, or nothing past the end."""
        position = self.position + ahead
        line = self.lines[position] if position < len(self.lines) else b""
        return line[:-2] + b"\n" if self.is_dos and line.endswith(b"\r\n") else line

    def take(self) -> bytes:
        line = self.peek()
        self.position += 1
        return line

    def error(self, problem: str, ahead: int = 0) -> ValueError:
        return ValueError(f"line {min(self.position + ahead, len(self.lines)) + 1}: {problem}")

    def is_at_names(self, ahead: int = 0) -> bool:
        return self.peek(ahead).startswith(b"--- ") and self.peek(ahead + 1).startswith(b"+++ ")

    def file_diff(self) -> FileDiff:
        self.is_dos = self.lines[self.position].endswith(b"\r\n")
        return self._plain_diff() if self.is_at_names() else self._git_diff()

    def _plain_diff(self) -> FileDiff:
        old_line, new_line = self.take(), self.take()
        old, new, hunks = _name(old_line[4:]), _name(new_line[4:]), self._hunks()
        if _EPOCH.search(old_line) and not any(hunk.line for hunk in hunks):
            old = b""
        elif _EPOCH.search(new_line) and not any(hunk.new_count for hunk in hunks):
            new = b""
        if not (old or new):
            raise self.error("the hunks above name no file")
        folders = {name.rpartition(b"/")[0] for name in (old, new) if name}
        prefix = (new or old).removesuffix(_stripped(new or old)) if len(folders) == 1 else b""
        # The two names are of one file, as in `diff -u file.orig file`.
        name = _stripped(old if old and new.startswith(old) else new or old)
        return FileDiff(old and name, new and name, hunks, prefix=prefix)

    def _git_diff(self) -> FileDiff:
        old, new = _name_pair(self.take().removeprefix(b"diff --git ").strip())
        is_prefixed = old != new
        headers = []
        while _GIT_HEADER.match(self.peek()):
            if self.peek().endswith(b" 160000\n"):
                raise self.error("a patch cannot move a submodule")
            headers.append(self.take())
        moved = [_name(line.split(b" ", 2)[2]) for line in headers if line.startswith((b"rename", b"copy"))]
        # A header may stand alone, with another file's plain diff below it.
        own = {_stripped(new), *moved, *map(_stripped, moved)} - {b""}
        named = {_stripped(_name(self.peek(ahead)[4:])) for ahead in (0, 1)} if self.is_at_names() else set()
        if named & own or (named and not (new or moved)):
            diff = self._plain_diff()
        elif self.peek() == b"GIT binary patch\n":
            diff = FileDiff(_stripped(new), _stripped(new), binary=self._binary())
        elif moved or any(b" mode " in line for line in headers) or self.peek().startswith(b"Binary files"):
            diff = FileDiff(_stripped(new), _stripped(new))
        else:
            raise self.error("expected the file's names, beginning with --- and +++")
        if len(moved) == 2:
            return replace(diff, old=moved[0], new=moved[1], headers=tuple(headers), prefix=b"")
        name = (diff.new or diff.old) if is_prefixed else new
        is_created = not diff.old or any(line.startswith(b"new file") for line in headers)
        is_deleted = not diff.new or any(line.startswith(b"deleted file") for line in headers)
        if is_deleted and self.peek().startswith(b"Binary files"):  # It needs no content.
            self.take()
        if not name or moved:
            raise self.error("the header above does not name its files")
        old, new = b"" if is_created else name, b"" if is_deleted else name
        return replace(diff, old=old, new=new, headers=tuple(headers), prefix=b"")

    def _binary(self) -> bytes:
        lines = [self.take()]
        while _BINARY_DATA.fullmatch(self.peek()) and (lines[-1] != b"\n" or b" " in self.peek()):
            lines.append(self.take())
        if len(lines) < 3:
            raise self.error("the binary content is cut short")
        return b"".join(lines).rstrip(b"\n") + b"\n\n"

    def _hunks(self) -> tuple[Hunk, ...]:
        hunks = []
        while self.peek().startswith(b"@@ "):
            hunks.append(self._hunk())
        if not hunks:
            raise self.error("expected a hunk, beginning with @@")
        ahead = 0
        while self.peek(ahead).startswith((b" ", b"\n", b"\r\n")):
            ahead += 1
        line = self.peek(ahead)
        # A mail's signature follows "-- ", and then comes git's version.
        is_signature = line.rstrip() in (b"--", b"---") and self.peek(ahead + 1)[:1] not in (b"", b"+", b"-")
        if line.startswith((b"+", b"-")) and not (is_signature or self.is_at_names(ahead)):
            raise self.error(_MISCOUNTED, ahead)
        # One whose changes were taken out by hand does no harm, but git refuses it.
        changing = [hunk for hunk in hunks if any(line[:1] in b"+-" for line in hunk.lines)]
        if not changing:
            raise self.error("the hunks above change nothing")
        return tuple(changing)

    def _hunk(self) -> Hunk:
        header = _HUNK.match(self.peek())
        if not header:
            raise self.error("malformed hunk header")
        self.take()
        old_left, new_left = counts = int(header[2] or 1), int(header[3] or 1)
        lines = []
        while old_left or new_left or self.peek().startswith(b"\\"):
            line = self.peek()
            # Editors strip the space from a blank line of context, and a blank line from the end.
            if line in (b"\n", b"\r\n") or self.position == len(self.lines):
                line = b" " + (line or b"\n")
            old_left -= line.startswith((b" ", b"-"))
            new_left -= line.startswith((b" ", b"+"))
            if not line.startswith((b" ", b"-", b"+", b"\\")) or min(old_left, new_left) < 0:
                raise self.error(_MISCOUNTED)
            lines.append(NO_NEWLINE if line.startswith(b"\\") else line)
            self.take()
        return Hunk(int(header[1]), *counts, tuple(lines))


def _name(field: bytes) -> bytes:
    """The file that a header names, less its quotes and date."""
    if quoted := re.match(_QUOTED, field):
        name = quoted[0][1:-1].decode("unicode_escape").encode("latin-1")
    else:
        name = re.split(rb"\t| +\d{4}-\d\d-\d\d \d\d:", field)[0].rstrip(b"\n")
        name = name if b"\t" in field else name.strip()
    if b"\0" in name:
        raise ValueError("a file's name holds a null byte")
    return b"" if name == b"/dev/null" else name


def _name_pair(both: bytes) -> tuple[bytes, bytes]:
    """The names after `diff --git`. Spaces are not quoted, so this relies on their being alike."""
    if quoted := re.fullmatch(b"(%s) (%s)" % (_QUOTED, _QUOTED), both):
        return _name(quoted[1]), _name(quoted[2])
    for space in re.finditer(b" ", both[:10_000]):
        old, new = both[: space.start()], both[space.end() :]
        if _stripped(old) == _stripped(new):
            return _name(old), _name(new)
    return both, b""


def _stripped(name: bytes) -> bytes:
    """The name less its first folder, if it has one."""
    return name.split(b"/", 1)[-1].lstrip(b"/")
