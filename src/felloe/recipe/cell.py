"""A cell of the matrix, and the conditions that recipes put on cells."""

from collections.abc import Mapping
from dataclasses import dataclass

from felloe.errors import UsageError, suggest
from felloe.recipe.model import Condition, Recipe, Release
from felloe.targets import Target
from felloe.versions import version_matches


@dataclass(frozen=True)
class BuildTarget:
    """What a cell is built for, and on which kind of machine."""

    python: str
    platform: Target
    host: Target
    # Whether it is known to have no native code, and so gets no compiler and no emulator.
    pure: bool = False

    @property
    def cross(self) -> bool:
        return self.platform != self.host


@dataclass(frozen=True)
class Cell:
    """One build of a matrix: a release, a value for each parameter, a Python and a platform."""

    release: Release
    parameters: Mapping[str, str]
    python: str
    platform: Target
    host: Target
    pure: bool = False
    # Whether a pure wheel has requirements of its own on this platform, and so is built for it alone.
    for_platform_alone: bool = False

    @property
    def target(self) -> BuildTarget:
        return BuildTarget(self.python, self.platform, self.host, self.pure)

    @property
    def cross_compiles(self) -> bool:
        return self.cross and not self.pure

    @property
    def cross(self) -> bool:
        return self.target.cross


def title_of(recipe: Recipe, cell: Cell) -> str:
    """A cell's name for people."""
    parts = [f"{name} {value}" for name, value in cell.parameters.items()]
    python = [f"Python {cell.python}"] if recipe.product == "wheel" else []
    return ", ".join([f"{recipe.name} {cell.release.version}", *parts, *python, str(cell.platform)])


def holds(condition: Condition, cell: Cell) -> bool:
    for name in condition.parameters:
        if name not in cell.parameters:
            raise UsageError(f"'{name}' is not a parameter.", suggest(name, cell.parameters))
    # A list, so that a wrong range is reported even where another key already rules the cell out.
    verdicts = [
        not condition.release or version_matches(cell.release.version, condition.release),
        not condition.python or version_matches(cell.python, condition.python),
        cell.platform.matches(condition.os, condition.arch),
        not condition.platform or str(cell.platform) in condition.platform,
        condition.cross in (None, cell.cross),
        *(version_matches(cell.parameters[name], wanted) for name, wanted in condition.parameters.items()),
    ]
    return all(verdicts)
