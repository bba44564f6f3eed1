"""Whether a rule fits a place in a log, and the cause that it then gives."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from felloe.diagnose.advice import advise
from felloe.diagnose.evidence import LogEvidence
from felloe.diagnose.logs import Window
from felloe.diagnose.phrases import Match, Phrase, first_match, phrases
from felloe.diagnose.remedies import Remedy
from felloe.diagnose.rules import Rule

_SCREENFUL = 2500
_SEVERITY = re.compile(rb"(warn(?:ing)?[:\]]|^warn|^debug:)|error[:\]]|fatal:")
# The trial programs with which a build learns what the system has. It expects some of them to fail.
_PROBE = re.compile(
    rb"(?:_configtest|conftest|flagcheck|build/test\d+|distutils/checks/\w+|(?:cmaketmp|trycompile-\w+)/\w+)"
    rb"\.(?:c|cpp|cxx|o)[:(]"
)
_SUCCESS = ("Build completed successfully", "Successfully {installed|built}", "Installed # package")
_PARTIAL_SUCCESS = ("Successfully built ...Failed to build",)
_STOPPED = (
    "{error: command|CompileError:|LinkError:|CalledProcessError:|Traceback (most recent call}",
    "{Failed building wheel|Failed to build|did not run successfully|Command errored out|[end of output]}",
    "{Configuring incomplete|ninja: build stopped|] Error #|. Stop.|^FAILED:|^fatal:|configure: error:}",
    "{A full log can be found|could not compile|Build did NOT complete|failed with error code}",
)
_CONFIGURED = ("{-- Configuring done|Build targets in project:|config.status: creating}",)
_STARTED = ("{building '...' extension|-- The C compiler identification|Cloning into '}",)
# scikit-build configures a trial project with one generator after another, until one works.
_TRIAL = ("-- Trying '...' generator",)
_TRIAL_PASSED = ("' generator - success",)
_LAST_WORDS = re.compile(rb"(?:[\w.]*(?:error|exception)|fatal):|cmakeerror")


@dataclass(frozen=True)
class Cause:
    """Why something failed, the line of the log that shows it, and what to do."""

    id: str
    line: int  # Counted from 1.
    text: str
    message: str
    fix: str
    # Alternatives, the best first. `fix` has them in words.
    remedies: tuple[Remedy, ...] = ()
    guess: bool = False  # The log only has a weak clue to it.
    library: str = ""  # The header or library that the build did not find.


def is_possible(rule: Rule, window: Window) -> bool:
    """Return whether the window has what the rule needs nearby, which is quicker to tell than `fits`."""
    return not rule.near or first_match(rule.near, window, range(len(window.squeezed))) is not None


def own_matches(phrase: Phrase, window: Window, start: int) -> Iterator[Match]:
    """Yield a phrase's matches from an offset on, but for those that belong to the next window."""
    found = phrase.find(window, range(start, len(window.squeezed)))
    return takewhile(lambda match: match.span.start in window.own, found)


def is_warning(window: Window, span: range) -> bool:
    """Return whether the words are a warning's. The last label decides, as a paste may lack line ends."""
    line = window.line_around(span.start)
    labels = _SEVERITY.findall(
        window.squeezed[max(line.start, span.start - _SCREENFUL) : min(line.stop, span.stop)]
    )
    return bool(labels and labels[-1])


def fits(rule: Rule, window: Window, span: range) -> bool:
    """Return whether a match meets the rule's conditions, and is an error that stopped the build."""
    around = _around(span)
    first, last = window.line_around(span.start), window.line_around(span.stop - 1)
    lines = range(max(first.start, around.start), min(last.stop, around.stop))
    return (
        not _PROBE.search(window.squeezed, lines.start, span.stop)
        and (not rule.about or first_match(rule.about, window, lines) is not None)
        and not first_match(rule.unless, window, lines)
        and (not rule.near or first_match(rule.near, window, around) is not None)
        and not first_match(rule.unless_near, window, around)
        and not first_match(rule.unless_then, window, range(span.stop, len(window.squeezed)))
        and not _was_survived(window, span)
    )


def cause_at(rule: Rule, window: Window, match: Match) -> Cause:
    around, names = _around(match.span), dict(match.names)
    for within in (range(window.line_around(match.span.start).start, around.stop), around):
        for written in rule.details:
            if detail := first_match((written,), window, within):
                names = detail.names | names
    advice = advise(rule, names, LogEvidence(window, match.span, around))
    line, text = window.locate(match.span.start)
    return Cause(rule.id, line, text, advice.message, advice.fix, advice.remedies, library=advice.library)


def _around(span: range) -> range:
    return range(span.start - _SCREENFUL, span.stop + _SCREENFUL)


def last_success(window: Window) -> int:
    """Return where the window last says that a build or install succeeded, or else -1."""
    starts = set(_places(window, _SUCCESS)) - set(_places(window, _PARTIAL_SUCCESS))
    return max((start for start in starts if start in window.own), default=-1)


def _was_survived(window: Window, span: range) -> bool:
    """Return whether the build reached another stage before anything reported a failure."""
    end = len(window.squeezed)

    def following(written: tuple[str, ...]) -> int:
        places = _places(window, written)
        index = bisect_left(places, span.stop)
        return places[index] if index < len(places) else end

    if following(_TRIAL_PASSED) < end and _is_in_a_trial(window, span.start):
        return True
    went_on = following(_CONFIGURED)
    # Python's buffered output may follow its last words, and CMake goes on a little after an error.
    if not _LAST_WORDS.match(window.squeezed, window.line_around(span.start).start):
        went_on = min(went_on, following(_STARTED))
    return went_on < end and went_on < following(_STOPPED)


def _is_in_a_trial(window: Window, offset: int) -> bool:
    def latest(written: tuple[str, ...]) -> int:
        return max((place for place in _places(window, written) if place < offset), default=-1)

    return latest(_TRIAL) > latest(_TRIAL_PASSED)


@lru_cache(maxsize=8)  # One window's, so that memory does not grow with the log.
def _places(window: Window, written: tuple[str, ...]) -> list[int]:
    everywhere = range(len(window.squeezed))
    present = (phrase for phrase in phrases(written) if phrase.anchor in window.squeezed)
    return sorted(match.span.start for phrase in present for match in phrase.find(window, everywhere))
