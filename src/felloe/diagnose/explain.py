"""Finds the causes of a failed build or import in its log."""

import gzip
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache
from itertools import islice, starmap
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from felloe.diagnose.logs import Window, windows
from felloe.diagnose.matching import Cause, cause_at, fits, is_possible, is_warning, last_success, own_matches
from felloe.diagnose.phrases import Match, Phrase, phrases
from felloe.diagnose.rules import Rule, load_rules
from felloe.diagnose.sieve import Sieve
from felloe.errors import UsageError

_LAST_WINDOWS = 3  # An error that ended a build stands near the end of its log.
_TRIES = 50  # For each phrase of a kind, so that a log of nothing but errors stays quick.


class _Doubt(IntEnum):
    """Which of a rule's lists a phrase is in: says, hints or guesses."""

    NONE = 0
    HINT = 1
    GUESS = 2


class _Clue(NamedTuple):
    """A phrase, with the number of its rule."""

    rule: int
    doubt: _Doubt
    phrase: Phrase


class _Sighting(NamedTuple):
    """A rule's first match. They sort likeliest first: the certain before the hinted, then by line."""

    doubt: _Doubt
    line: int
    rule: int
    last_line: int
    cause: Cause


def explain_file(path: Path) -> list[Cause]:
    """Return the causes that a log shows, likeliest first."""
    try:
        with path.open("rb") as file:
            is_gzip = file.peek(3).startswith(b"\x1f\x8b\x08")
            return explain_stream(cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_gzip else file)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(
            f"Cannot read {path}: {reason}.", "Name a log file, or - to read standard input."
        ) from error


def explain_stream(stream: BinaryIO) -> list[Cause]:
    seen: dict[tuple[int, _Doubt], _Sighting] = {}
    ending: deque[Window] = deque(maxlen=_LAST_WINDOWS)
    for window in windows(stream):
        ending.append(replace(window))  # A copy, without the tables that a search builds.
        clues = _clues_in(window)
        may_lapse = any(_lapses(clue.rule, clue.doubt) for clue in clues) or any(starmap(_lapses, seen))
        succeeded = last_success(window) if may_lapse else -1
        if succeeded >= 0:
            seen = {key: sighting for key, sighting in seen.items() if not _lapses(*key)}
        earliest: dict[tuple[int, _Doubt], Match] = {}
        for clue in clues:
            key = (clue.rule, clue.doubt)
            if key not in seen:
                start = max(window.own.start, succeeded if _lapses(*key) else 0)
                if match := next(_matches(clue, window, start), None):
                    earliest[key] = min(earliest.get(key, match), match, key=_precedence)
        seen |= {key: _sighting(*key, window, match) for key, match in earliest.items()}
    return _verdict(_most_specific(list(seen.values())), ending)


def _verdict(sightings: list[_Sighting], ending: Sequence[Window]) -> list[Cause]:
    """Rank the causes. Guesses count only if there is no other, and follow the kind of the error."""
    if firm := [sighting for sighting in sightings if sighting.doubt < _Doubt.GUESS]:
        return _ranked(firm)
    kind = _kind_of_error(ending)
    return kind + [guess for guess in _ranked(sightings) if not kind or guess.id != kind[0].id]


@cache
def _index() -> tuple[Sieve, dict[bytes, list[_Clue]]]:
    by_anchor: dict[bytes, list[_Clue]] = {}
    for number, rule in enumerate(load_rules()):
        for doubt, written in zip(_Doubt, (rule.says, rule.hints, rule.guesses), strict=True):
            for phrase in phrases(written):
                by_anchor.setdefault(phrase.anchor, []).append(_Clue(number, doubt, phrase))
    return Sieve(by_anchor), by_anchor


def _clues_in(window: Window) -> list[_Clue]:
    """Return the phrases that the window may hold. One pass over it rules out nearly all."""
    sieve, clues = _index()
    return [clue for anchor in sorted(sieve.found_in(window.squeezed)) for clue in clues[anchor]]


def _lapses(rule: int, doubt: _Doubt) -> bool:
    """Return whether a later success withdraws a match, as when a build only probed for a header."""
    return bool(doubt) or load_rules()[rule].general


def _matches(clue: _Clue, window: Window, start: int) -> Iterator[Match]:
    rule = load_rules()[clue.rule]
    may_warn = rule.warned and clue.doubt
    if is_possible(rule, window):
        for match in own_matches(clue.phrase, window, start):
            if (may_warn or not is_warning(window, match.span)) and fits(rule, window, match.span):
                yield match


def _precedence(match: Match) -> tuple[int, int]:
    return match.span.start, -len(match.names)


def _sighting(number: int, doubt: _Doubt, window: Window, match: Match) -> _Sighting:
    cause = cause_at(load_rules()[number], window, match)
    if doubt is _Doubt.GUESS:
        cause = replace(cause, message=f"A guess: {cause.message}", guess=True)
    return _Sighting(doubt, cause.line, number, window.locate(match.span.stop - 1)[0], cause)


def _most_specific(sightings: list[_Sighting]) -> list[_Sighting]:
    """Drop a general rule's match on a line that another rule knows, which takes over its certainty."""
    rules = load_rules()
    general = [seen for seen in sightings if rules[seen.rule].general]
    known = [seen for seen in sightings if not rules[seen.rule].general and seen.doubt < _Doubt.GUESS]
    kept = [
        seen
        for seen in sightings
        if seen not in known and not (seen in general and _overlapping(seen, known))
    ]
    kept += [
        seen._replace(doubt=min(other.doubt for other in [seen, *_overlapping(seen, general)]))
        for seen in known
    ]
    return sorted(kept, key=lambda seen: seen[:3])


def _overlapping(seen: _Sighting, others: list[_Sighting]) -> list[_Sighting]:
    return [other for other in others if other.line <= seen.last_line and seen.line <= other.last_line]


def _ranked(sightings: list[_Sighting]) -> list[Cause]:
    """Return each cause once, ahead of those that are its symptoms."""
    causes: list[Cause] = []
    for sighting in sightings:
        rule, ids = load_rules()[sighting.rule], [cause.id for cause in causes]
        if rule.id not in ids:
            place = min((ids.index(symptom) for symptom in rule.explains if symptom in ids), default=len(ids))
            causes.insert(place, sighting.cause)
    return causes


def _kind_of_error(ending: Sequence[Window]) -> list[Cause]:
    """Name the kind of the first error by the rules in kinds/. The later errors usually follow from it."""
    unsettled: list[tuple[Window, int]] = []
    for window in (window for window in ending if window.squeezed):
        succeeded = last_success(window)
        if succeeded >= 0:
            unsettled.clear()
        unsettled.append((window, max(window.own.start, succeeded)))
    # A hint is a tool's report that another tool failed, whose own error says more.
    for hinted in (False, True):
        for window, start in unsettled:
            if found := min(_errors(window, start, hinted), key=lambda error: error[0], default=None):
                return [cause_at(found[1], window, found[2])]
    return []


def _errors(window: Window, start: int, hinted: bool) -> Iterator[tuple[int, Rule, Match]]:
    """Yield each phrase's first error, with where its line starts, in the order of the rules."""
    for rule in load_rules("kinds"):
        present = [
            phrase
            for phrase in phrases(rule.hints if hinted else rule.says)
            if phrase.anchor in window.squeezed
        ]
        if present and is_possible(rule, window):
            for phrase in present:
                for match in islice(own_matches(phrase, window, start), _TRIES):
                    if not is_warning(window, match.span) and fits(rule, window, match.span):
                        yield window.line_around(match.span.start).start, rule, match
                        break
