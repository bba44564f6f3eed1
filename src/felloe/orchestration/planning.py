"""Turns a request into a graph of cells."""

import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from felloe.errors import UsageError, suggest
from felloe.host.machine import detect_host
from felloe.net.indexes import NO_OPTIONS, IndexOptions
from felloe.net.variables import expand_variables
from felloe.orchestration.request import BuildRequest, SetRequest
from felloe.pipeline.graph import Graph
from felloe.pipeline.plan import Plan, make_plan
from felloe.publishing.places import indexes_and_folders
from felloe.recipe.cell import Cell
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.lookup import parameters_of_all
from felloe.recipe.matrix import Request, expand
from felloe.recipe.model import Recipe
from felloe.resolve.cells import PlannedSet, SetPlanner
from felloe.resolve.formats.reading import read_requirements
from felloe.resolve.requirements import RequirementSet
from felloe.resolve.resolution import Resolution, resolve
from felloe.resolve.routes import Routes
from felloe.resolve.targets import targets_for
from felloe.system.report import Reporter
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher

_REQUIREMENTS_FILE = re.compile(r"(?i)\.(txt|in|lock)$|(^|/)(pyproject|pylock(\.[^./]+)?)\.toml$")


@dataclass(frozen=True)
class SkippedCell:
    """A cell of a recipe that was asked for and cannot be built."""

    recipe: Recipe
    cell: Cell
    reason: str


@dataclass(frozen=True)
class Selection:
    """A recipe, by the name that the user gave it, and the cells that are asked of it."""

    name: str
    loaded: LoadedRecipe
    cells: Request


@dataclass(frozen=True)
class Planned:
    """The cells of a workload."""

    graph: Graph
    skipped: Sequence[SkippedCell] = ()
    sets: Sequence[PlannedSet] = ()


class Workload:
    """A request with its recipes and requirements read. With `host`, it plans as such a machine would."""

    def __init__(self, request: BuildRequest, host: Target | None = None) -> None:
        self.request, self.host = request, detect_host()
        self.host = replace(self.host, platform=host or self.host.platform, sandboxed=request.sandboxed)
        self._is_this_machine = host is None
        self.requirements = (
            _read(request.requirements, offline=request.pinning.offline) if request.requirements else None
        )
        recipes = {name: _load(name) for name in request.recipes}
        if len(recipes) == 1 and not self.requirements:
            self.selections = [Selection(name, loaded, request.cells) for name, loaded in recipes.items()]
        else:
            self.selections = self._share_request(recipes)

    def _share_request(self, recipes: dict[str, LoadedRecipe]) -> list[Selection]:
        """Give each of several recipes the parameters that it has."""
        cells = self.request.cells
        if cells.release or self.request.options.source is not None:
            flag = "--release" if cells.release else "--source"
            raise UsageError(f"{flag} goes with one recipe alone.", "Run the command once for that recipe.")
        known = [name for loaded in recipes.values() for name in loaded.recipe.parameters]
        known += parameters_of_all() if self.requirements and cells.parameters else ()
        for parameter in cells.parameters:
            if parameter not in known:
                raise UsageError(f"No recipe has a parameter '{parameter}'.", suggest(parameter, known))
        selections = []
        for name, loaded in recipes.items():
            own = {key: value for key, value in cells.parameters.items() if key in loaded.recipe.parameters}
            selections.append(Selection(name, loaded, replace(cells, parameters=own)))
        return selections

    def fetcher(self, reporter: Reporter, *, read_only: bool = False) -> AbstractContextManager[Fetcher]:
        indexes = self.requirements.indexes if self.requirements else NO_OPTIONS
        return self.request.pinning.fetcher(reporter, indexes, read_only=read_only)

    def recipe_plans(self, native: str = "never") -> tuple[list[Plan], list[SkippedCell]]:
        """Plan the cells that are asked of the recipes. `native` is as for `expand`."""
        plans: list[Plan] = []
        skipped: list[SkippedCell] = []
        for selection in self.selections:
            loaded = selection.loaded
            matrix = expand(loaded, selection.cells, self.host, native=native)
            plans += [make_plan(loaded, cell, self.request.options.builder) for cell in matrix.cells]
            skipped += [SkippedCell(loaded.recipe, item.cell, item.reason) for item in matrix.skipped]
        return plans, skipped

    def plan_recipes(self, native: str = "never") -> Planned:
        """Plan the recipes and what they depend on, which takes neither the cache nor a network."""
        plans, skipped = self.recipe_plans(native)
        return Planned(Graph(self.host, plans), skipped)

    def resolutions(self, fetcher: Fetcher, *, pinned: bool) -> list[Resolution]:
        """Resolve for each Python and platform. This machine's come first, as their wheels can be tested."""
        if not self.requirements:
            return []
        cells, requirements, host = self.request.cells, self.requirements, self.host
        oldest = self.request.requirements.oldest if self.request.requirements else {}
        targets = targets_for(
            requirements, cells.python, cells.platform, oldest, host, is_here=self._is_this_machine
        )
        for note in requirements.notes:
            fetcher.reporter.note(note)
        routes = Routes(host, cells.parameters)
        return [resolve(requirements, target, routes, host, fetcher, pinned=pinned) for target in targets]

    def with_sets(
        self, planned: Planned, fetcher: Fetcher, native: str = "never", *, to_run: bool = False
    ) -> Planned:
        """Add a cell for each wheel that the requirements lack. The arguments are as for `SetPlanner`."""
        planner = SetPlanner(planned.graph, self.request.options.builder, native=native, to_run=to_run)
        return replace(planned, sets=[*map(planner.add, self.resolutions(fetcher, pinned=True))])


def _load(recipe: str) -> LoadedRecipe:
    try:
        return load_recipe(recipe)
    except UsageError:
        if _REQUIREMENTS_FILE.search(recipe) and os.path.isfile(recipe):
            raise UsageError(f"{recipe} is not a recipe.", f"For requirements, write: -r {recipe}") from None
        raise


def _read(request: SetRequest, *, offline: bool) -> RequirementSet:
    requirements = read_requirements(request.files, request.packages, no_dev=request.no_dev, offline=offline)
    requirements.prefer_binary |= request.prefer_binary
    for names in request.no_binary:
        requirements.binary.take(names, False)
    for place in request.indexes:
        # As typed, so that a variable in it is not written out.
        addresses = indexes_and_folders([expand_variables(place)])[0]
        typed = [place.rstrip("/") + ending for ending in ("", "/simple")[: len(addresses)]]
        requirements.add_indexes(IndexOptions(added=tuple(typed if "${" in place else addresses)))
    return requirements
