"""A program's output: the log that keeps it, and the error that quotes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from felloe import __version__
from felloe.errors import FelloeError
from felloe.system.redact import redact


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


class Log:
    """A build's log. Without a path it keeps nothing, and its file is made by the first write."""

    def __init__(self, path: Path | None = None, heading: Heading | None = None) -> None:
        self.path, self._heading = path, heading

    def write(self, text: str) -> None:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8", errors="replace") as file:
                if self._heading and not file.tell():
                    file.write(f"{self._heading}\n")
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
