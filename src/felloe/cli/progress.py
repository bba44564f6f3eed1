"""What a person sees of a build: its cells and steps, its notes, and folds in CI."""

import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

from felloe.cli.output import print_problem, printable, styled
from felloe.cli.status import Status
from felloe.system.report import Activity, Reporter

Event = TypeVar("Event")

# Until the step says something more exact.
_WORK_OF_STEPS = {
    "fetch": "checking the sources",
    "patch": "unpacking and patching",
    "provision": "preparing the tools",
    "build": "starting the build",
    "repair": "bundling libraries and setting the tag",
    "verify": "preparing the tests",
    "publish": "writing the files",
}
_BAR_WIDTH = 12


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds) // 60}m{int(seconds) % 60:02}s"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class _Cell:
    """A running cell. The lines of cached steps are held back, in case it turns out to have no others."""

    title: str
    has_heading: bool = False
    is_cached: bool = True
    held: list[str] = field(default_factory=list)
    outcome: str = "up to date"


class Console(Reporter):
    """Reports to standard error. With `every_step`, a cached cell is not shortened to one line."""

    def __init__(self, *, every_step: bool = False) -> None:
        self._every_step = every_step
        self._status = Status(self._frame, self._print_activity)
        self._cells: list[_Cell] = []
        # The command's own work, and then each step that is running. Each has one clock.
        self._activities = [Activity()]
        self._elsewhere: Sequence[tuple[str, Activity]] = ()
        self._notes: set[str] = set()
        self._has_just_failed = False
        self._folds = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._status.hide()

    def making_room(self, show: Callable[[Event], None]) -> Callable[[Event], None]:
        """Return `show`, made safe to print while work is on display."""

        def in_own_lines(event: Event) -> None:
            self._status.hide()
            show(event)

        return in_own_lines

    def cell_started(self, title: str) -> None:
        self._status.hide()
        self._elsewhere = ()
        cell = _Cell(_one_line(title), is_cached=not self._every_step)
        # Only the outermost cell folds: another recipe's build may run inside it.
        if self._cells:
            self._show_steps()
        else:
            cell.has_heading = self._open_fold(cell.title)
        self._cells.append(cell)
        if self._every_step:
            self._show_heading()

    def cell_finished(self) -> None:
        self._status.hide()
        cell = self._cells[-1]
        if cell.held:
            outcome = styled(cell.outcome, "dim", sys.stderr)
            self._say(f"  {outcome}" if cell.has_heading else f"{_bold(cell.title)}: {outcome}")
        else:
            self._show_heading()
        self._cells.pop()
        if not self._cells:
            self._close_fold()

    def step_started(self, step: str) -> None:
        with self._status.lock:
            self._activities.append(Activity(step))
            self._has_just_failed = False
            self._status.show()

    def step_finished(self, step: str, status: str, seconds: float, detail: str) -> None:
        self._status.hide()
        self._activities.pop()
        self._has_just_failed = status == "failed"
        colour = {"ran": "green", "cached": "dim", "waiting": "dim", "failed": "red"}[status]
        outcome = {
            "ran": duration(seconds),
            "cached": "up to date",
            "waiting": "waits",
            "failed": f"failed after {duration(seconds)}",
        }[status]
        line = f"  {step:<10} {styled(outcome, colour, sys.stderr)}"
        line += f"  ({printable(detail)})" if detail else ""
        cell = self._cells[-1] if self._cells else None
        is_only_copied = (step, status) == ("publish", "ran")
        if cell and cell.is_cached and (status == "cached" or is_only_copied):
            cell.held.append(line)
            if is_only_copied:
                cell.outcome = f"cached, copied to {printable(detail)}"
        else:
            self._show_steps()
            self._say(line)
        if len(self._activities) > 1:
            self._status.show()

    def progress(self, done: int, total: int, text: str) -> None:
        if threading.current_thread().daemon:  # One of several downloads. Whoever waits for them counts them.
            return
        with self._status.lock:
            self._elsewhere = ()
            self._activities[-1] = self._activities[-1].at(done, total, text)
            self._status.show()

    def cells_running(self, done: int, total: int, cells: Sequence[tuple[str, Activity]]) -> None:
        with self._status.lock:
            self.progress(done, total, "cells done")
            self._elsewhere = cells

    def note(self, message: str) -> None:
        with self._status.lock:
            # The note after a failure says what is tried next, which each cell has to say for itself.
            if message not in self._notes or self._has_just_failed:
                self._notes.add(message)
                self._print_problem("note", message)
            self._has_just_failed = False

    def warn(self, message: str, fix: str = "") -> None:
        self._print_problem("warning", message, fix)

    def _print_problem(self, label: str, message: str, fix: str = "") -> None:
        with self._status.lock:
            self._show_heading()
            self._status.make_room()
            print_problem(label, message, fix)

    def _say(self, line: str) -> None:
        with self._status.lock:
            self._status.make_room()
            say(line)

    def _show_heading(self) -> None:
        if self._cells and not self._cells[-1].has_heading:
            self._cells[-1].has_heading = True
            self._say(_bold(self._cells[-1].title))

    def _show_steps(self) -> None:
        """Print all that the cell has held back, now that it has work to do."""
        self._show_heading()
        for cell in self._cells[-1:]:
            for line in cell.held:
                self._say(line)
            cell.is_cached, cell.held = False, []

    def _frame(self) -> list[str]:
        titles = [cell.title for cell in self._cells[-1:] if not cell.has_heading]
        width = max((len(label) for label, _ in self._elsewhere), default=0)
        others = [f"  {_one_line(label):<{width}}  {_describe(work)}" for label, work in self._elsewhere]
        return [*titles, f"  {_describe(self._activities[-1], with_bar=True)}", *others]

    def _print_activity(self) -> None:
        self._show_steps()
        others = [f"{_one_line(label)}: {_describe(work)}" for label, work in self._elsewhere]
        self._say("  ... " + " ".join("; ".join([_describe(self._activities[-1]), *others]).split()))

    def _open_fold(self, title: str) -> bool:
        """Return whether this is a CI service's log, and so the title has been printed as a fold's."""
        self._folds += 1
        if os.environ.get("GITHUB_ACTIONS"):
            self._say(f"::group::{title.replace('%', '%25')}")
        elif os.environ.get("GITLAB_CI"):
            marker = f"section_start:{int(time.time())}:felloe_{self._folds}[collapsed=true]"
            self._say(f"\x1b[0K{marker}\r\x1b[0K{title}")
        else:
            return False
        return True

    def _close_fold(self) -> None:
        if os.environ.get("GITHUB_ACTIONS"):
            self._say("::endgroup::")
        elif os.environ.get("GITLAB_CI"):
            self._say(f"\x1b[0Ksection_end:{int(time.time())}:felloe_{self._folds}\r\x1b[0K")


def _describe(activity: Activity, *, with_bar: bool = False) -> str:
    seconds = int(time.monotonic() - activity.start)
    parts = [f"{activity.step:<10}"] if activity.step else []
    parts.append(f"{seconds // 60}:{seconds % 60:02}")
    if activity.total and with_bar:
        filled = _BAR_WIDTH * min(activity.done, activity.total) // activity.total
        parts.append(f"[{'=' * filled:<{_BAR_WIDTH}}]")
    if activity.total:
        parts.append(f"{activity.done}/{activity.total}")
    return " ".join([*parts, _one_line(activity.text or _WORK_OF_STEPS.get(activity.step, "starting"))])


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _bold(title: str) -> str:
    return styled(title, "bold", sys.stderr)
