"""The gaps of a resolved set as cells of a graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from felloe.builders.base import BuilderOptions
from felloe.drafting.draft import draft_sdist
from felloe.errors import FelloeError, MissingError
from felloe.host.machine import Host
from felloe.pipeline.graph import Graph, Node
from felloe.pipeline.needs import needs_of
from felloe.pipeline.plan import Plan, make_plan
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.resolve.resolution import MissingWheel, Resolution, cached_file
from felloe.tools.fetcher import Fetcher
from felloe.tools.uv_resolver import Package
from felloe.wheels.requirements import name_of


@dataclass
class PlannedSet:
    """A resolution with a cell for each of its gaps, or else the reason that there is none."""

    resolution: Resolution
    nodes: dict[MissingWheel, Node] = field(default_factory=dict)
    errors: dict[MissingWheel, FelloeError] = field(default_factory=dict)


def plan_set(
    resolution: Resolution, graph: Graph, options: BuilderOptions, fetcher: Fetcher, *, native: str
) -> PlannedSet:
    """Add its cells to the graph. `native` is as for `expand`."""
    planned = PlannedSet(resolution)
    for gap in resolution.gaps:
        try:
            plan = _plan_of(gap, resolution, graph.host, options, fetcher, native)
            needs_of(plan)  # What one package cannot have must not stop the others.
        except FelloeError as error:
            planned.errors[gap] = error
        else:
            planned.nodes[gap] = graph.add(plan)
    by_project = {gap.package.project: node for gap, node in planned.nodes.items()}
    for node in (it for it in by_project.values() if not it.plan.cell.cross):
        for name in by_project.keys() & map(name_of, node.plan.spec.build.requires):
            graph.connect(node, by_project[name], "build")
    for project, node in by_project.items():
        direct = map(name_of, node.plan.spec.test.requires)
        for name in _required_by([project, *direct], resolution.packages):
            if name in by_project:
                graph.connect(node, by_project[name], "test")
    return planned


def start_line(package: Package) -> str:
    """The command that starts a recipe for a package that has none."""
    if package.sdist:
        return f"felloe new {package.project} --release {package.version}"
    return f"felloe new {package.project} --release {package.version} --git URL"


def _required_by(projects: Sequence[str], packages: Sequence[Package]) -> Iterator[str]:
    """These, and all that they require at any depth."""
    reached = list(projects)
    for project in reached:
        yield project
        reached += [it.project for it in packages if project in it.needed_by and it.project not in reached]


def _plan_of(
    gap: MissingWheel,
    resolution: Resolution,
    host: Host,
    options: BuilderOptions,
    fetcher: Fetcher,
    native: str,
) -> Plan:
    route, target = gap.route, resolution.target
    if route.kind == "none":
        raise MissingError(f"It has no wheel for {target}. {resolution.reason(gap)}")
    loaded = route.loaded or _tested_in_set(
        _drafted(gap.package, target.python, fetcher), gap.package, resolution
    )
    release = route.cell.release if route.cell else loaded.recipe.releases[0]
    request = Request(
        route.cell.parameters if route.cell else {}, release.version, target.python, str(target.platform)
    )
    return make_plan(loaded, expand(loaded, request, host, native=native).cells[0], options)


def _tested_in_set(loaded: LoadedRecipe, package: Package, resolution: Resolution) -> LoadedRecipe:
    """The draft, to be tested beside the releases that the set has, not the newest."""
    reached, test = set(_required_by([package.project], resolution.packages)), loaded.recipe.test
    published = [
        it for it in resolution.packages if it.project in reached and it.wheels and not it.wheels[0].url
    ]
    pins = [f"{it.project}=={it.version}" for it in published]
    rest = [line for line in test.requires if name_of(line) not in map(name_of, pins)]
    return replace(
        loaded, recipe=structs.replace(loaded.recipe, test=structs.replace(test, requires=(*rest, *pins)))
    )


def _drafted(package: Package, python: str, fetcher: Fetcher) -> LoadedRecipe:
    """The recipe that `new` would write. uv has found the release fit for this Python."""
    sdist = package.sdist
    assert sdist

    def make(folder: Path) -> None:
        sha256 = cached_file(package, sdist, fetcher).name
        draft_sdist(*package.release, sha256, folder / package.project, fetcher, pythons=[python])

    folder = fetcher.store.ensure("draft", [package.release, sdist.sha256, python], make).path
    return load_recipe(str(folder / package.project))
