"""A program's output: the log that keeps it, and the error that quotes it."""

import re
from collections.abc import Sequence
from pathlib import Path

from felloe.errors import FelloeError
from felloe.system.redact import redact


class CommandFailed(FelloeError):
    """A program failed. `tail` holds its last lines."""

    def __init__(self, message: str, tail: Sequence[str]) -> None:
        super().__init__(message)
        self.tail = [redact(line) for line in tail]


class Log:
    """A build's log. Without a path it keeps nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path

    def write(self, text: str) -> None:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8", errors="replace") as file:
                file.write(redact(text) + "\n")


def error_excerpt(tail: Sequence[str], most: int = 20) -> list[str]:
    """The lines from the first error on, or else the last ones."""
    lines = [redact(line)[:400] for line in tail if line.strip() and not re.match(r"\[[\d,]+ / ", line)]
    error = re.compile(r"^ERROR: |\b(fatal )?error: |^E  |^Traceback ")
    first = next((number for number, line in enumerate(lines) if error.search(line)), None)
    start = max(0, len(lines) - most) if first is None else first
    if start + most < len(lines) - 3:
        return [*lines[start : start + most - 4], "...", *lines[-3:]]
    return lines[start:]
