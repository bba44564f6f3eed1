"""The missing wheels of resolved sets as cells of a graph."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from felloe.builders.base import BuilderOptions
from felloe.drafting.draft import draft_recipe
from felloe.errors import FelloeError, MissingError, UsageError
from felloe.net.indexes import portable
from felloe.pipeline.graph import Graph, Node
from felloe.pipeline.needs import needs_of
from felloe.pipeline.plan import Plan, make_plan
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.recipe.model import Location
from felloe.recipe.toml_text import verbatim
from felloe.resolve.metadata import version_variables
from felloe.resolve.packages import USUAL_INDEX, Package
from felloe.resolve.requirements import ALL
from felloe.resolve.resolution import MissingWheel, Resolution
from felloe.store.lock_file import Pin
from felloe.toolchains.rust import why_no_rust
from felloe.tools.emulators.choice import emulator_of
from felloe.tools.needs import Product
from felloe.tools.pythons import foreign_target
from felloe.tools.wheel_choice import WheelChooser
from felloe.versions import version_order
from felloe.wheels.requirements import name_of

# Nothing is compiled against these, and a set's old copy of one would only break builds.
_ONLY_TOOLS = {"cython", "packaging", "pip", "setuptools", "wheel"}


@dataclass
class PlannedSet:
    """A resolution with a cell for each of its missing wheels, or else the reason that there is none."""

    resolution: Resolution
    nodes: dict[MissingWheel, Node] = field(default_factory=dict)
    errors: dict[MissingWheel, FelloeError] = field(default_factory=dict)
    # The cells that it added itself, and so gives their test packages. Others it shares with an earlier set.
    own_nodes: set[Node] = field(default_factory=set)


class SetPlanner:
    """Adds the cells of sets to a graph. `native` is as for `expand`. `to_run` gets their test wheels."""

    def __init__(self, graph: Graph, options: BuilderOptions, *, native: str, to_run: bool) -> None:
        self._to_run = to_run
        self._graph, self._options, self._native = graph, options, native
        self._pure: dict[object, Node] = {}

    def add(self, resolution: Resolution) -> PlannedSet:
        planned = PlannedSet(resolution)
        for missing in resolution.missing:
            try:
                self._add_cell(missing, planned)
            except FelloeError as error:  # What one package cannot have must not stop the others.
                planned.errors[missing] = error
        by_project = {missing.package.project: node for missing, node in planned.nodes.items()}
        own = {missing: node for missing, node in planned.nodes.items() if node in planned.own_nodes}
        for node in (node for node in own.values() if not node.plan.cell.cross):
            for name in by_project.keys() & map(name_of, node.plan.spec.build.requires):
                self._graph.connect(node, by_project[name], "build")
        for missing, node in own.items():
            if _is_tested(node):
                self._supply_tests(missing, node, resolution, by_project)
        return planned

    def _add_cell(self, missing: MissingWheel, planned: PlannedSet) -> None:
        resolution, package, host = planned.resolution, missing.package, self._graph.host
        target, kind = resolution.target, resolution.kind_of(missing)
        if kind == "no-source":
            raise MissingError(f"It has no wheel for {target}. {resolution.reason(missing)}")
        if resolution.lacks_rust(missing):
            raise MissingError(*why_no_rust(target.platform))
        if kind == "other-machine" and not (self._native != "never" and target.platform.builder):
            raise MissingError(
                f"It has native code, and a {host.platform} machine cannot compile it for {target.platform}.",
                "Build its wheel on such a machine, and name the folder with --index.",
            )
        route = missing.route
        loaded = _with_settings(route.loaded or _drafted(package, resolution), missing, resolution)
        has_own_index = package.index not in ("", USUAL_INDEX)
        loaded = replace(loaded, set_pins=_pins_for_builds(resolution), has_own_index=has_own_index)
        release = route.cell.release if route.cell else loaded.recipe.releases[0]
        request = Request(
            route.cell.parameters if route.cell else {}, release.version, target.python, str(target.platform)
        )
        if kind != "pure" or (route.loaded and target.platform.can_be_built_on(host.platform)):
            cell = expand(loaded, request, host, native=self._native).cells[0]
            self._add_plan(make_plan(loaded, cell, self._options), missing, planned)
            return
        requires = sorted(resolution.source_requirements(package, resolution.inspector))
        key = (
            package.release,
            package.source and package.source.sha256,
            package.direct,
            target.python,
            *requires,
        )
        if key in self._pure:
            planned.nodes[missing] = self._pure[key]
            return
        here = (
            requires
            if target.platform == host.platform
            else sorted(resolution.source_requirements(package, resolution.inspector.on(host.platform)))
        )
        cell = expand(loaded, replace(request, platform=str(host.platform)), host).cells[0]
        cell = replace(cell, platform=target.platform, pure=True, for_platform_alone=requires != here)
        node = self._add_plan(make_plan(loaded, cell, self._options), missing, planned)
        if not cell.for_platform_alone:
            self._pure[key] = node

    def _add_plan(self, plan: Plan, missing: MissingWheel, planned: PlannedSet) -> Node:
        needs_of(plan)
        planned.nodes[missing] = node = self._graph.add(plan)
        planned.own_nodes.add(node)
        return node

    def _supply_tests(
        self, missing: MissingWheel, node: Node, resolution: Resolution, by_project: dict[str, Node]
    ) -> None:
        """Have it tested beside the set's own files, which no index may know or a stranger may imitate."""
        needed = resolution.needed_to_run(missing.package, node.plan.spec.test.requires)
        for package in needed:
            if package.project in by_project:
                self._graph.connect(node, by_project[package.project], "test")
        published = [package for package in needed if package.wheels]
        if missing.route.loaded:
            # A recipe chooses its own test packages, as far as the usual indexes have them.
            published = [
                package for package in published if package.direct or package.index not in ("", USUAL_INDEX)
            ]
            exempt: Iterable[str] = resolution.requirements.overridden
        else:
            exempt = map(name_of, resolution.requirements_of(missing.package))
        node.supplied = supplied_wheels(published, node, resolution, download=self._to_run)
        rest = sorted({*exempt} - {package.project for package in published})
        node.supplied += [Product(name, False, frozenset({"test"}), is_of_set=True) for name in rest]


def supplied_wheels(
    packages: Iterable[Package], node: Node, resolution: Resolution, *, download: bool = True
) -> list[Product]:
    """Return published wheels of a set for a cell's tests. The cell looks for them only in the cache."""
    cell, products = node.plan.cell, []
    # An emulator has an older C library than the set may count on.
    chooser = WheelChooser(foreign_target(cell.python, cell.platform)) if cell.cross else None
    for package in packages:
        wheel = next(iter(chooser.wheels_among(package.wheels) if chooser else ()), package.wheels[0])
        if download and not resolution.inspector.fetcher.downloads.holds(wheel.sha256):
            resolution.file_of(package, wheel)
        pin = Pin(*package.release, file=wheel.name, sha256=wheel.sha256)
        products.append(Product(package.project, False, frozenset({"test"}), file=pin, is_of_set=True))
    return products


def start_line(package: Package) -> str:
    """Return the command that starts a recipe for a package that has none; empty for a folder."""
    start, direct = f"felloe new {package.project} --release {package.version}", package.direct
    if not direct:
        return start if package.source else f"{start} --git URL"
    if direct.kind == "git":
        words = ["--git", portable(direct.url), *(["--tag", direct.revision] if direct.revision else [])]
        return f"{start} {shlex.join(words)}"
    return f"{start} --url {shlex.quote(portable(direct.url))}" if direct.kind == "archive" else ""


def _pins_for_builds(resolution: Resolution) -> tuple[str, ...]:
    """A module that is compiled against one release's headers may not work beside another."""
    published = (package for package in resolution.packages if not package.direct)
    return tuple(
        f"{package.project}=={package.version}" for package in published if package.project not in _ONLY_TOOLS
    )


def _is_tested(node: Node) -> bool:
    cell = node.plan.cell
    return not cell.cross or bool(emulator_of(cell.target))


def _drafted(package: Package, resolution: Resolution) -> LoadedRecipe:
    """Return the recipe that `new` would write. The resolver has found the release fit for this Python."""
    fetcher, python, direct = resolution.inspector.fetcher, resolution.target.python, package.direct
    sha256 = resolution.source_of(package).name
    location = Location(pypi=f"{package.project}=={package.version}", sha256=sha256)
    if direct:
        # The archive is in the cache, so the address only tells the manifest where it came from.
        address = portable(direct.url)
        address = address if "://" in address else f"file:{address}"
        pin = (
            {"git": address, "commit": direct.commit} if direct.commit else {"url": address, "sha256": sha256}
        )
        location = Location(**pin, subdir=direct.subdirectory, submodules=bool(direct.commit))  # type: ignore[arg-type]

    def make(folder: Path) -> None:
        draft = draft_recipe(package.project, package.version, location, fetcher)
        replace(draft, pythons=[*dict.fromkeys([*draft.pythons, python])]).write(folder / package.project)

    folder = fetcher.store.ensure("draft", [package.release, location, python], make).path
    loaded = load_recipe(str(folder / package.project))
    recipe = loaded.recipe
    variables = version_variables(package.version) if direct and direct.kind != "archive" else {}
    compiler, oldest = recipe.compiler, resolution.target.platform.deployment_target(resolution.target.system)
    if oldest and version_order(oldest) < version_order(compiler.minimum_macos):
        compiler = structs.replace(compiler, minimum_macos=oldest)
    recipe = structs.replace(
        recipe,
        source=(structs.replace(recipe.source[0], subdir=verbatim(location.subdir)),),
        build=structs.replace(recipe.build, env={**variables, **recipe.build.env}),
        test=structs.replace(recipe.test, requires=()),
        compiler=compiler,
    )
    return replace(loaded, recipe=recipe)


def _with_settings(loaded: LoadedRecipe, missing: MissingWheel, resolution: Resolution) -> LoadedRecipe:
    """Return the recipe with what the project says of building this package. The recipe's own keys win."""
    project, building, build = missing.package.project, resolution.requirements.building, loaded.recipe.build
    unisolated = building.unisolated.get(project) or building.unisolated.get(ALL)
    if unisolated and not missing.route.loaded:
        raise UsageError(
            f"{unisolated} would build it in the project's environment, and felloe isolates every build.",
            "List what it needs in tool.uv.extra-build-dependencies instead, or give it a recipe.",
        )
    requires = [*building.requires.get(project, ())]
    for name in map(name_of, building.as_in_set.get(project, ())):
        requires.append(
            f"{name}=={resolution.by_project[name].version}" if name in resolution.by_project else name
        )
    settings = {**building.config_settings.get(ALL, {}), **building.config_settings.get(project, {})}
    typed: dict[str, list[str]] = {}
    for line in resolution.requirements.lines:
        direct = missing.package.direct
        if line.project == project or (line.direct and direct and line.direct.url == direct.url):
            for key, _, value in (setting.partition("=") for setting in line.config_settings):
                typed.setdefault(key, []).append(value)
    settings |= {key: values[0] if len(values) == 1 else values for key, values in typed.items()}
    variables = building.variables.get(project, {})
    if not (requires or settings or variables):
        return loaded
    as_text = {
        key: verbatim(value) if isinstance(value, str) else tuple(map(verbatim, value))
        for key, value in settings.items()
    }
    build = structs.replace(
        build,
        requires=(*build.requires, *requires),
        env={**{name: verbatim(value) for name, value in variables.items()}, **build.env},
        config_settings={**as_text, **build.config_settings},
    )
    return replace(loaded, recipe=structs.replace(loaded.recipe, build=build))
