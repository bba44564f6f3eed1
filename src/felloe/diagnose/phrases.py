"""The phrases that rules are written in.

A phrase is a tool's own words. Case, spacing and quotes do not count. `...` stands for up to 300 characters,
`#` for a number, `{this|that}` for either, and `^` or `$` at its ends for the ends of a line. `%name%` stands
for one word, which the rule's message and fix get under that name, and `%name=this,that%` for one of those.
A phrase that ends in a quote ends at the end of a word. `#error` is the directive.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from felloe.diagnose.logs import Window, squeeze

_CHOICE = re.compile(r"\{([^{}]*)\}")
_ONE_OF = re.compile(r"%([a-z]+)=([^%]+)%")
_WILDCARDS = {b"...": rb".{0,300}?", b"#": rb"\d[\d.]{0,12}"}
_WILDCARD = re.compile(rb"(\.\.\.|#(?!error)|%[a-z]+%)")
_LONGEST_WORD = 300
# A word goes into a command, so it holds nothing that a shell acts on. A fix quotes a %range% of versions.
_WORD = re.compile(r"[\w.+/@:=,-]+", re.ASCII)
_RANGE = re.compile(r"[\w.+=,<>!~*^\[\]-]+", re.ASCII)
_MORE_OF_A_WORD = re.compile(rb"[./-]?\w")
_QUOTES = "'`"
_SPACING = re.compile(r"(?:[^!-~]|['\"`])*")  # With quotes of any language, however they were mangled.
_LINE_BREAK = re.compile(r"\s*\n[\s\u2502|]*")


class Match(NamedTuple):
    """Where a phrase stands in a window, and the words that it names."""

    span: range
    names: dict[str, str]


@dataclass(frozen=True)
class Phrase:
    """One spelling of a phrase, with its choices made."""

    words: str
    chosen: tuple[tuple[str, str], ...] = ()  # The word that each `%name=this,that%` became.

    @cached_property
    def _parts(self) -> list[bytes]:
        """Literal text and wildcards by turns, with text, which may be empty, at both ends."""
        return _WILDCARD.split(squeeze(self.words.removeprefix("^").removesuffix("$").encode()))

    @cached_property
    def anchor(self) -> bytes:
        """The phrase's longest literal text. A window that lacks it cannot hold the phrase."""
        return max(self._parts[::2], key=len)

    @cached_property
    def names(self) -> list[str]:
        return [part[1:-1].decode() for part in self._parts[1::2] if part.startswith(b"%")]

    @cached_property
    def _edges(self) -> tuple[str, str]:
        """The names at the start and the end. No text bounds those, so the log's own spacing does."""
        words = self.words.strip(_QUOTES)
        return self.names[0] if words.startswith("%") else "", self.names[-1] if words.endswith("%") else ""

    @cached_property
    def _closed(self) -> tuple[bool, bool]:
        """Whether it starts, and whether it ends, with a whole word: one in quotes, or one of a list."""
        whole = (*_QUOTES, *(word for _, word in self.chosen))
        starts, ends = self.words.startswith(whole), self.words.endswith(whole)
        return starts and bool(self._parts[0]), ends and bool(self._parts[-1])

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        first, last = self._edges
        parts = self._parts[2 if first else 0 : -2 if last else None]
        return re.compile(b"".join(map(_expression, parts)))

    def find(self, window: Window, within: range) -> Iterator[Match]:
        position = max(within.start, 0)
        while found := self._pattern.search(window.squeezed, position, within.stop):
            start, end = found.span()
            position = start + 1
            if self.words.startswith("^") and window.line_around(start).start != start:
                continue
            if self.words.endswith("$") and window.line_around(end - 1).stop != end:
                continue
            if self._cuts_a_word(window, start, end):
                continue
            names = self._named(window, found)
            if all(names.values()):
                position = end
                yield Match(range(start, end), names | dict(self.chosen))

    def _cuts_a_word(self, window: Window, start: int, end: int) -> bool:
        starts, ends = self._closed
        if starts and (before := window.position(start)) and window.plain[before - 1 : before].isalnum():
            return True
        return ends and _MORE_OF_A_WORD.match(window.plain, window.position(end - 1) + 1) is not None

    def _named(self, window: Window, found: re.Match[bytes]) -> dict[str, str]:
        """Return each named word as the log spells it; empty where it has several words there, or none."""
        names = {}
        for name in found.groupdict():
            text = _text(window, window.position(found.start(name)), window.position(found.end(name) - 1) + 1)
            names[name] = _whole(name, _LINE_BREAK.sub("", text, count=1))
        first, last = self._edges
        if first:
            end = window.position(found.start())
            backwards = _text(window, max(end - _LONGEST_WORD, 0), end)[::-1]
            names[first] = _leading(first, backwards)[::-1].strip(":,")
        if last:
            start = window.position(found.end() - 1) + 1
            names[last] = _leading(last, _text(window, start, start + _LONGEST_WORD)).rstrip(".:,")
        return names


def _expression(part: bytes) -> bytes:
    if part.startswith(b"%"):
        return rb"(?P<%s>[\w.+/@:=,<>!~^\[\]-]{1,%d}?)" % (part[1:-1], _LONGEST_WORD)
    return _WILDCARDS.get(part) or re.escape(part)


def _text(window: Window, start: int, end: int) -> str:
    return window.plain[start:end].decode(errors="replace").replace("\\", "/")


def _whole(name: str, text: str) -> str:
    return text if (_RANGE if name == "range" else _WORD).fullmatch(text) else ""


def _leading(name: str, text: str) -> str:
    word = (_RANGE if name == "range" else _WORD).match(_SPACING.sub("", text, count=1))
    return word[0] if word else ""


@cache
def phrases(written: tuple[str, ...]) -> tuple[Phrase, ...]:
    return tuple(phrase for words in written for phrase in _spellings(words))


def _spellings(words: str, chosen: tuple[tuple[str, str], ...] = ()) -> Iterator[Phrase]:
    if choice := _CHOICE.search(words):
        for option in choice[1].split("|"):
            yield from _spellings(words[: choice.start()] + option + words[choice.end() :], chosen)
    elif choice := _ONE_OF.search(words):
        for option in choice[2].split(","):
            spelling = words[: choice.start()] + option + words[choice.end() :]
            yield from _spellings(spelling, (*chosen, (choice[1], option)))
    else:
        yield Phrase(words, chosen)


def first_match(written: tuple[str, ...], window: Window, within: range) -> Match | None:
    """Return the match of the first of these phrases that stands within a range."""
    start = max(within.start, 0)
    for phrase in phrases(written):
        is_possible = window.squeezed.find(phrase.anchor, start, within.stop) >= 0
        if is_possible and (match := next(phrase.find(window, within), None)):
            return match
    return None
