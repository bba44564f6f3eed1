"""Finds which of thousands of strings occur in a text, in one pass and with no compiled dependency.

The Aho-Corasick libraries lack wheels for some of the Pythons and CPUs that felloe must install on.
"""

import sys
from collections.abc import Iterable

_WIDTH = 8  # The bytes of a machine word, which a set can look up without a Python loop.
_STEP = 4
SHORTEST = _WIDTH + _STEP - 1  # A shorter needle costs a scan of its own.


class Sieve:
    """Finds which needles a text holds.

    It reads the text as words, one at every fourth byte. Some fall inside a needle wherever it stands.
    """

    def __init__(self, needles: Iterable[bytes]) -> None:
        self._short: list[bytes] = []
        self._by_first_word: dict[int, list[tuple[int, int, bytes]]] = {}
        self._words: set[int] = set()
        for needle in needles:
            if len(needle) < SHORTEST:
                self._short.append(needle)
                continue
            for shift in range(_STEP):
                starts = range(shift, len(needle) - _WIDTH + 1, _STEP)
                first, last = _word(needle, starts[0]), _word(needle, starts[-1])
                middle = _word(needle, starts[len(starts) // 2])
                self._by_first_word.setdefault(first, []).append((middle, last, needle))
                self._words.update((first, middle, last))

    def found_in(self, text: bytes) -> set[bytes]:
        words: set[int] = set()
        for shift in range(0, _WIDTH, _STEP):
            view = memoryview(text)[shift:]
            words |= self._words.intersection(view[: len(view) - len(view) % _WIDTH].cast("Q"))
        likely = {
            needle
            for word in words
            for middle, last, needle in self._by_first_word.get(word, ())
            if middle in words and last in words
        }
        return {needle for needle in likely.union(self._short) if needle in text}


def _word(needle: bytes, start: int) -> int:
    return int.from_bytes(needle[start : start + _WIDTH], sys.byteorder)
