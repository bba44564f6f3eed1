"""A program's output: the log that keeps it, and the error that quotes it."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from felloe import __version__
from felloe.errors import FelloeError
from felloe.system.redact import redact

_LAST_LINES, _LINES_OF_FIRST_ERROR = 200, 40


class CommandFailed(FelloeError):
    """A program failed. `tail` holds its last lines."""

    def __init__(self, message: str, tail: Sequence[str]) -> None:
        super().__init__(message)
        self.tail = [redact(line) for line in tail]


@dataclass(frozen=True)
class Heading:
    """The first line of a build's log. By it, `explain` knows to give its advice as lines of a recipe."""

    bazel: bool
    own_compiler: bool

    def __str__(self) -> str:
        bazel, compiler = "yes" if self.bazel else "no", "felloe" if self.own_compiler else "system"
        return f"# felloe={__version__} bazel={bazel} compiler={compiler}"

    @classmethod
    def parse(cls, text: str) -> "Heading | None":
        found = re.search(r"# felloe=\S+ bazel=(\w+) compiler=(\w+)", text)
        return cls(found[1] == "yes", found[2] == "felloe") if found else None


class Tail:
    """A program's last lines, and before them the errors that it printed earlier and went on from."""

    def __init__(self) -> None:
        self._last: deque[str] = deque()
        self._errors: list[str] = []

    def extend(self, lines: Iterable[str]) -> None:
        self._last.extend(lines)
        while len(self._last) > _LAST_LINES:
            line, kept = self._last.popleft(), len(self._errors)
            # The first error with what follows it, and the first line of each other.
            if 0 < kept < _LINES_OF_FIRST_ERROR or (line.startswith("ERROR: ") and kept < _LAST_LINES):
                self._errors.append(line)

    def lines(self) -> list[str]:
        return [*self._errors, *self._last]


class Log:
    """A build's log. Without a path it keeps nothing, and its file is made by the first write.

    The heading is followed by what `describe_machine` returns, which is asked only then.
    """

    def __init__(
        self,
        path: Path | None = None,
        heading: Heading | None = None,
        describe_machine: Callable[[], str] = str,
    ) -> None:
        self.path, self._heading, self._describe_machine = path, heading, describe_machine

    def write(self, text: str) -> None:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8", errors="replace") as file:
                if self._heading and not file.tell():
                    file.write(f"{self._heading}\n{self._describe_machine()}")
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
