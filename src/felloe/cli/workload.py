"""All that one command line asks for: any number of recipes, and a set of requirements."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from felloe.cli.recipe_flags import RecipeFlags, parameters_of_all
from felloe.cli.selection import Selection, fetcher_for, parameters_in
from felloe.errors import UsageError, suggest
from felloe.host.machine import detect_host
from felloe.targets import Target

if TYPE_CHECKING:
    from felloe.pipeline.graph import Graph
    from felloe.pipeline.job import Options
    from felloe.recipe.matrix import Skipped
    from felloe.recipe.model import Recipe
    from felloe.resolve.cells import PlannedSet
    from felloe.resolve.resolution import Resolution
    from felloe.resolve.wanted import Wanted
    from felloe.system.report import Reporter
    from felloe.tools.fetcher import Fetcher


@dataclass(frozen=True)
class Planned:
    """The cells of a workload."""

    graph: "Graph"
    skipped: Sequence[tuple["Recipe", "Skipped"]]
    sets: Sequence["PlannedSet"]


class Workload:
    """Reads the recipes and the requirements. With `host`, it plans as a machine of that platform would."""

    def __init__(self, flags: RecipeFlags, host: Target | None = None) -> None:
        self.flags, self.host, self.wanted = flags, detect_host(), _read(flags)
        self._is_this_machine = host is None
        self.host = replace(self.host, platform=host or self.host.platform)
        is_several = bool(flags.more_recipes or self.wanted)
        if is_several and (flags.source is not None or flags.release):
            flag = "--release" if flags.release else "--source"
            raise UsageError(f"{flag} goes with one recipe alone.", "Run the command once for that recipe.")
        names = dict.fromkeys(filter(None, (flags.recipe, *flags.more_recipes)))
        self.selections = [Selection(replace(flags, recipe=it), among_others=is_several) for it in names]
        for selection in self.selections:
            selection.host = self.host
        if is_several and (parameters := parameters_in(flags)):
            known = [name for it in self.selections for name in it.loaded.recipe.parameters]
            known += parameters_of_all() if self.wanted else ()
            if unknown := next((name for name in parameters if name not in known), None):
                raise UsageError(f"No recipe has a parameter '{unknown}'.", suggest(unknown, known))

    def fetcher(self, reporter: "Reporter", *, read_only: bool = False) -> AbstractContextManager["Fetcher"]:
        return fetcher_for(
            self.flags, reporter, self.wanted.indexes if self.wanted else None, read_only=read_only
        )

    def resolutions(self, fetcher: "Fetcher", *, pinned: bool) -> list["Resolution"]:
        """One for each Python and platform. This machine's come first, since their wheels can be tested."""
        if not self.wanted:
            return []
        from felloe.recipe.matrix import named_platforms, named_pythons
        from felloe.resolve.resolution import resolve, target_for
        from felloe.resolve.routes import Routes

        if self.flags.python == "all":
            raise UsageError("With -r, --python cannot be 'all'.", "Name the Pythons, as in 3.13,3.14.")
        pythons = named_pythons(self.flags.python or self.host.python)
        platforms = named_platforms(self.flags.platform, self.host.platform)
        routes = Routes(self.host, parameters_in(self.flags))
        return [
            resolve(
                self.wanted,
                target_for(python, platform, exact=self._is_this_machine),
                routes,
                fetcher,
                pinned=pinned,
            )
            for platform in sorted(platforms, key=lambda it: it != self.host.platform)
            for python in pythons
        ]

    def plan_recipes(self, options: "Options", native: str = "never") -> Planned:
        """The cells of the recipes alone, which takes neither the cache nor a network."""
        from felloe.pipeline.graph import Graph

        matrices = [(selection, selection.matrix(native)) for selection in self.selections]
        graph = Graph(self.host, [plan for it, matrix in matrices for plan in it.plans(matrix, options)])
        return Planned(
            graph, [(it.loaded.recipe, cell) for it, matrix in matrices for cell in matrix.skipped], []
        )

    def with_sets(
        self, planned: Planned, options: "Options", fetcher: "Fetcher", native: str = "never"
    ) -> Planned:
        """Add a cell for each wheel that the requirements lack."""
        if not self.wanted:
            return planned
        from felloe.resolve.cells import plan_set

        resolutions = self.resolutions(fetcher, pinned=True)
        sets = [plan_set(it, planned.graph, options.builder, fetcher, native=native) for it in resolutions]
        return replace(planned, sets=sets)


def _read(flags: RecipeFlags) -> "Wanted | None":
    if not (flags.requirement or flags.package):
        if flags.index:
            raise UsageError("--index goes with -r or --package.", "Add one, or leave out --index.")
        return None
    from felloe.net.addresses import without_login
    from felloe.publishing.places import indexes_and_folders
    from felloe.resolve.reading import read_wanted

    wanted = read_wanted(flags.requirement, flags.package)
    indexes, folders = indexes_and_folders(flags.index)
    wanted.add_indexes(*indexes)
    wanted.add_links(*folders)
    wanted.own_places = tuple(f"{without_login(it).removesuffix('/simple')}/" for it in indexes)
    return wanted
