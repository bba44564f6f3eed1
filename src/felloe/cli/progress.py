"""What a person sees of a build: a live bar on a terminal, plain lines elsewhere, and folds in CI."""

import os
import sys
import time
from typing import TYPE_CHECKING, Self

from felloe.cli.output import print_problem, printable, styled
from felloe.system.redact import redact
from felloe.system.report import Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 15


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds) // 60}m{int(seconds) % 60:02}s"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Console(Reporter):
    """Reports to standard error."""

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._bar: Progress | None = None
        self._steps: list[str] = []
        self._last_line = time.monotonic()
        self._depth = self._folds = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._clear()

    def cell_started(self, title: str) -> None:
        self._clear()
        self._depth += 1
        title = printable(title).replace("\n", " ")
        # Only the outermost cell folds: another recipe's build may run inside it.
        if self._depth == 1 and os.environ.get("GITHUB_ACTIONS"):
            say(f"::group::{title.replace('%', '%25')}")
        elif self._depth == 1 and os.environ.get("GITLAB_CI"):
            self._folds += 1
            say(
                f"\x1b[0Ksection_start:{int(time.time())}:felloe_{self._folds}[collapsed=true]\r\x1b[0K{title}"
            )
        else:
            say(styled(title, "bold", sys.stderr))

    def cell_finished(self) -> None:
        self._clear()
        self._depth -= 1
        if self._depth == 0 and os.environ.get("GITHUB_ACTIONS"):
            say("::endgroup::")
        elif self._depth == 0 and os.environ.get("GITLAB_CI"):
            say(f"\x1b[0Ksection_end:{int(time.time())}:felloe_{self._folds}\r\x1b[0K")

    def step_started(self, step: str) -> None:
        self._steps.append(step)
        self._last_line = time.monotonic()

    def step_finished(self, step: str, status: str, seconds: float, detail: str) -> None:
        self._clear()
        self._steps.pop()
        colour = {"ran": "green", "cached": "dim", "waiting": "dim", "failed": "red"}[status]
        outcome = {
            "ran": duration(seconds),
            "cached": "up to date",
            "waiting": "waits",
            "failed": f"failed after {duration(seconds)}",
        }[status]
        say(
            f"  {step:<10} {styled(outcome, colour, sys.stderr)}"
            + (f"  ({printable(detail)})" if detail else "")
        )

    def progress(self, done: int, total: int, text: str) -> None:
        step = self._steps[-1] if self._steps else ""
        text = printable(redact(f"{done}/{total} {text}" if total else text)).replace("\n", " ")
        if self._is_live:
            self._draw(step, done, total, text)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            say(f"  {step:<10} ... {text}")

    def note(self, message: str) -> None:
        self._clear()
        print_problem("note", message)

    def warn(self, message: str, fix: str = "") -> None:
        self._clear()
        print_problem("warning", message, fix)

    def _draw(self, step: str, done: int, total: int, text: str) -> None:
        if self._bar and (self._bar.tasks[0].total is None) != (not total):
            self._clear()  # rich cannot turn a measured bar back into one that pulses.
        if not self._bar:
            from rich import console, progress, table

            line = table.Column(no_wrap=True, overflow="ellipsis", ratio=1)
            self._bar = progress.Progress(
                progress.TextColumn("  {task.fields[step]:<10}"),
                progress.BarColumn(24),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False, table_column=line),
                console=console.Console(stderr=True),
                transient=True,
                expand=True,
                refresh_per_second=4,
            )
            self._bar.add_task("", total=total or None, step=step)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total or None, description=text)

    def _clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
