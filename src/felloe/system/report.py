"""How the lower layers speak to whoever is watching. The base class says nothing."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from felloe.system.redact import redact


def listed(names: Sequence[str], most: int = 12) -> str:
    """Join the first few names, and say how many more there are."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


@dataclass(frozen=True)
class Activity:
    """A running step, when it began by the monotonic clock, and the last that it said of its progress."""

    step: str = ""
    start: float = field(default_factory=time.monotonic)
    done: int = 0
    total: int = 0
    text: str = ""

    def at(self, done: int, total: int, text: str) -> Self:
        return replace(self, done=done, total=total, text=text)


class Reporter:
    """Receives a command's progress, notes and warnings."""

    def cell_started(self, title: str) -> None:
        """Work begins on one cell of the matrix."""

    def cell_finished(self) -> None:
        """The cell has ended, well or not."""

    def step_started(self, step: str) -> None:
        """A step begins."""

    def step_finished(self, step: str, status: str, seconds: float, detail: str) -> None:
        """A step has ended: `ran`, `cached`, `failed`, or `waiting` for another cell."""

    def progress(self, done: int, total: int, text: str) -> None:
        """The running step has got this far. A total of 0 is unknown."""

    def cells_running(self, done: int, total: int, cells: Sequence[tuple[str, Activity]]) -> None:
        """So many cells have ended, and these, by their labels, are running in other processes."""

    def note(self, message: str) -> None:
        """Something that the user should know."""

    def warn(self, message: str, fix: str = "") -> None:
        """Something that is wrong but does not stop the work."""

    def warn_once(self, message: str, fix: str = "") -> None:
        """Warn of something about the machine, however many cells meet it."""
        said = vars(self).setdefault("_said", set())
        if message not in said:
            said.add(message)
            self.warn(message, fix)


class StderrReporter(Reporter):
    """Prints notes and warnings, and no progress."""

    def note(self, message: str) -> None:
        print(redact(message), file=sys.stderr)

    def warn(self, message: str, fix: str = "") -> None:
        print(redact(f"warning: {message}"), file=sys.stderr)
        if fix:
            print(redact(f"  fix: {fix}"), file=sys.stderr)
