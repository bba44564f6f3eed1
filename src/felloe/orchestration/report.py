"""How a request ended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from felloe.errors import FelloeError
from felloe.orchestration.planning import SkippedCell
from felloe.pipeline.session import Outcome
from felloe.resolve.resolution import MissingWheel
from felloe.resolve.wheelhouse import Installed
from felloe.tools.pythons import PythonTarget


@dataclass(frozen=True)
class UnplannedWheel:
    """A wheel that a set lacks, and for which no cell could be planned."""

    missing: MissingWheel
    target: PythonTarget
    error: FelloeError


@dataclass(frozen=True)
class CellReport:
    """How a cell ended. It has `missing` if a set of requirements asked for it."""

    outcome: Outcome
    missing: MissingWheel | None = None


@dataclass(frozen=True)
class SetReport:
    """How the proof of a whole set ended. It was not tried if the set `lacks` wheels that failed."""

    target: PythonTarget
    seconds: float
    installed: Installed | None = None
    error: FelloeError | None = None
    lacks: Sequence[str] = ()


@dataclass(frozen=True)
class Skipped:
    """The cells that were asked for and cannot be built."""

    cells: Sequence[SkippedCell]


Event = Skipped | UnplannedWheel | CellReport | SetReport
# Is told of each part of a report as soon as it is known.
Listener = Callable[[Event], None]


@dataclass
class Report:
    """All that a request came to. Cells are in the graph's order, whichever ended first."""

    skipped: list[SkippedCell] = field(default_factory=list)
    unplanned: list[UnplannedWheel] = field(default_factory=list)
    cells: list[CellReport] = field(default_factory=list)
    sets: list[SetReport] = field(default_factory=list)
    # How many files and pins it used, and the bundle that it wrote.
    files: int = 0
    pins: int = 0
    bundle: Path | None = None

    @property
    def errors(self) -> list[FelloeError]:
        found = [wheel.error for wheel in self.unplanned]
        found += [cell.outcome.error for cell in self.cells if cell.outcome.error]
        return found + [proof.error for proof in self.sets if proof.error]

    @property
    def exit_code(self) -> int:
        """A single cell's own code. Of several results, any failure gives 1."""
        if self.errors and len(self.unplanned) + len(self.cells) == 1 and not self.sets:
            return self.errors[0].exit_code
        return int(bool(self.errors))
