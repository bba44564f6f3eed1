"""Reads a log of any size and encoding as a series of small, overlapping windows of plain text."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from math import inf
from typing import BinaryIO

from felloe.execution.logs import Heading
from felloe.wheels.formats.registry import is_binary

BLOCK = 256 * 1024
_OVERLAP = 8 * 1024
_STRIDE = 128
# Phrases are ASCII, which every narrow encoding spells alike. PowerShell redirects to UTF-16.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]

_COLOUR = (
    re.compile(rb"\x1b(?:\[[0-9;?]{0,30}[A-Za-z]|\(B|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\))"),
    # Pasting a log drops the escape character, or spells it out.
    re.compile(rb"\^\[\[[0-9;]{0,30}[mKA]"),
    re.compile(rb"\\(?:u001[bB]|x1[bB]|033)\[[0-9;]{0,30}[mKA]"),
    re.compile(rb"\[[0-9][0-9;]{0,20}m"),
)
_PREFIX = re.compile(
    rb"""\n(?:[ \t]{0,12}(?:
        [\[(]?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?Z?[\])]?(?:\ \d\d[OE])?  # a CI clock
      | \d{4}/\d\d/\d\d\ \d\d:\d\d:\d\d(?:\ (?:WARN|INFO))?   # Go tools, which call all of stderr WARN
      | \#\d{1,4}\ \d{1,6}\.\d{1,3} | \d{1,6}\.\d{1,3}         # BuildKit
      | Step\ \#\d{1,3}(?:\ -\ "[^"\n]{1,60}")?: | remote:     # hosted builders
      | [\w.-]{0,40}+\ {0,20}+\|                               # Compose, Buildkite
      | [^\t\n]{1,80}+\t[^\t\n]{1,80}+(?=\t\d{4}-)             # gh run view
      | \[(?!(?i:warn|err|-|end\ of))[\w./\ -]{1,40}\] | >{1,3} | E      # tags, quotes, pytest
    )(?:[ \t]|(?=\r?\n))){1,4}""",
    re.VERBOSE,
)
_NOT_WORDS = bytes([*range(33), *range(127, 256)]) + b"'\"`|*\\"
_LOWER = bytes(range(256)).lower()


def squeeze(text: bytes) -> bytes:
    """Drop case, spacing, quotes and box drawing, so that a message reads the same however it was wrapped."""
    return text.translate(_LOWER, _NOT_WORDS)


@dataclass(frozen=True)
class Window:
    """Part of a log. Offsets count squeezed bytes; those outside `own` belong to the neighbouring windows."""

    plain: bytes
    squeezed: bytes
    own: range
    first_line: int
    # What the log's first line says, if felloe wrote it.
    heading: Heading | None = None

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.plain.splitlines(keepends=True)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, map(squeeze, self._lines)))]

    @cached_property
    def _stride_starts(self) -> list[int]:
        strides = (self.plain[start : start + _STRIDE] for start in range(0, len(self.plain), _STRIDE))
        return [0, *accumulate(map(len, map(squeeze, strides)))]

    def position(self, offset: int) -> int:
        """Return where in `plain` the byte at an offset came from."""
        index = bisect_right(self._stride_starts, offset) - 1
        stride = enumerate(self.plain[index * _STRIDE : (index + 1) * _STRIDE], index * _STRIDE)
        kept = [position for position, byte in stride if byte not in _NOT_WORDS]
        return kept[offset - self._stride_starts[index]]

    def line_around(self, offset: int) -> range:
        index = bisect_right(self._starts, offset) - 1
        return range(self._starts[index], self._starts[index + 1])

    def locate(self, offset: int, width: int = 400) -> tuple[int, str]:
        """Return the number and text of the line at an offset; of a long line, the part around it."""
        index = bisect_right(self._starts, offset) - 1
        number = self.first_line + sum(line.endswith(b"\n") for line in self._lines[:index])
        line = self._lines[index].strip()
        if len(line) > width:
            kept = [position for position, byte in enumerate(line) if byte not in _NOT_WORDS]
            start = max(0, min(kept[offset - self._starts[index]] - width // 4, len(line) - width))
            line = b"..." * (start > 0) + line[start : start + width] + b"..." * (start + width < len(line))
        return number, line.decode(errors="replace").lstrip("\ufeff")


def windows(stream: BinaryIO) -> Iterator[Window]:
    pieces = map(_plain, _whole_lines(_as_utf8(stream)))
    before, line = b"", 1
    body = next(pieces, b"")
    heading = Heading.parse(body[:_OVERLAP].decode(errors="replace"))
    for following in chain(pieces, [b""]):
        after = following[:_OVERLAP]
        left, middle = squeeze(before), squeeze(body)
        yield Window(
            plain=before + body + after,
            squeezed=left + middle + squeeze(after),
            own=range(len(left), len(left) + len(middle)),
            first_line=line - before.count(b"\n"),
            heading=heading,
        )
        line += body.count(b"\n")
        before, body = body[-_OVERLAP:], following


def _plain(piece: bytes) -> bytes:
    piece = piece.replace(b"\0", b"")  # A rotated log has runs of them, and a tail of UTF-16 one a letter.
    for colour in _COLOUR:
        piece = colour.sub(b"", piece)
    return _PREFIX.sub(b"\n", b"\n" + piece)[1:]


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Cut at line ends, unless a line is too long to hold."""
    rest = b""
    for block in blocks:
        rest += block
        if len(rest) >= BLOCK:
            end = rest.rfind(b"\n", BLOCK // 2) + 1 or len(rest)
            yield rest[:end]
            rest = rest[end:]
    yield rest


def _as_utf8(stream: BinaryIO) -> Iterator[bytes]:
    from charset_normalizer import from_bytes  # Slow to load, and every build imports this module.

    head = stream.read(BLOCK)
    # A log is never refused for looking untidy, hence the threshold.
    text = from_bytes(head, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False).best()
    if text is None or is_binary(head):  # A program holds the messages of failures that have not happened.
        return iter(())
    raw = chain([head], iter(lambda: stream.read(BLOCK), b""))
    blocks = (block.encode() for block in codecs.iterdecode(raw, text.encoding, "replace"))
    if b"\n" not in head:  # Only carriage returns end the lines, if anything does.
        blocks = (block if b"\n" in block else block.replace(b"\r", b"\n") for block in blocks)
    return blocks
