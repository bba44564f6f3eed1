"""The way to a wheel that is missing: a recipe, the sdist, or none."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import structs
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.recipe.cell import Cell
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.lookup import available_recipes
from felloe.recipe.matrix import Request, expand
from felloe.recipe.model import Release
from felloe.resolve.packages import Package
from felloe.system.formats import read_toml
from felloe.tools.pythons import PythonTarget
from felloe.wheels.names import parse_version


@dataclass(frozen=True)
class Route:
    """With a recipe, its cell. `remark` says why a recipe of the project does not fit, or only nearly."""

    kind: Literal["recipe", "sdist", "none"]
    loaded: LoadedRecipe | None = None
    cell: Cell | None = None
    remark: str = ""


class Routes:
    """Finds routes among the recipes at hand. `parameters` are the user's, and come before any other."""

    def __init__(self, host: Host, parameters: Mapping[str, str]) -> None:
        self.host, self._parameters = host, parameters
        self._loaded: dict[str, LoadedRecipe] = {}

    @cached_property
    def _paths(self) -> dict[str, Path]:
        """By project. A recipe of the project's own name comes before one that only says `project`."""
        recipes = available_recipes()
        paths: dict[str, Path] = {canonicalize_name(name): path for name, path in recipes.items()}
        for path in recipes.values():
            with suppress(UsageError):  # A broken recipe is reported when it is wanted.
                paths.setdefault(canonicalize_name(str(read_toml(path).get("project", ""))), path)
        return paths

    def recipe_of(self, project: str) -> LoadedRecipe | None:
        if project not in self._paths:
            return None
        if project not in self._loaded:
            self._loaded[project] = load_recipe(str(self._paths[project]))
        recipe = self._loaded[project].recipe
        is_of_project = "{" in recipe.project or canonicalize_name(recipe.project or recipe.name) == project
        return self._loaded[project] if recipe.product == "wheel" and is_of_project else None

    def versions_of(self, project: str, target: PythonTarget) -> list[str]:
        """The releases that the project's recipe does not rule out for this Python and platform."""
        loaded, platform = self.recipe_of(project), str(target.platform)
        return [
            str(version)
            for release in (loaded.recipe.releases if loaded else ())
            if loaded and (version := parse_version(release.version))
            if target.python in (release.python or loaded.recipe.python)
            if platform in (release.platforms or loaded.recipe.platforms or [platform])
        ]

    def route(self, package: Package, target: PythonTarget, versions: Mapping[str, str]) -> Route:
        """`versions` are those of the whole resolution, from which a recipe takes its parameters."""
        otherwise: Literal["sdist", "none"] = "sdist" if package.source else "none"
        if not (loaded := self.recipe_of(package.project)):
            return Route(otherwise)
        remark, wanted = "", parse_version(package.version)
        version = next(
            (
                release.version
                for release in loaded.recipe.releases
                if parse_version(release.version) == wanted
            ),
            "",
        )
        if not version and package.source and not package.direct and _builds_any_sdist(loaded):
            newest = loaded.recipe.releases[-1]
            release = Release(version=package.version, sha256=package.source.sha256, python=newest.python)
            recipe = structs.replace(loaded.recipe, releases=(*loaded.recipe.releases, release))
            loaded, remark = replace(loaded, recipe=recipe), f"Its recipe was written for {newest.version}."
            version = package.version
        if not version:
            return Route(otherwise, remark=f"Its recipe has no release {package.version}.")
        parameters = {
            name: value
            for name, parameter in loaded.recipe.parameters.items()
            for value in [
                *(versions.get(project, "").partition("+")[0] for project in parameter.installed[::-1]),
                self._parameters.get(name),
            ]
            if value
        }
        # For a platform without a compiler, a pure recipe is built as for this machine.
        request = Request(
            parameters,
            version,
            target.python,
            str(target.platform if target.platform.builder else self.host.platform),
        )
        try:
            cell, *others = expand(
                loaded, request, replace(self.host, installed={}), native="if-needed"
            ).cells
        except UsageError as error:
            return Route(otherwise, remark=f"Its recipe does not fit: {error.message}")
        if others:
            raise UsageError("With -r, a parameter takes one value.", "Run the command once for each.")
        if not _is_of_same_source(package, loaded, cell):
            return Route(otherwise, remark="Its recipe builds another source than the one that is required.")
        return Route("recipe", loaded, cell, remark)


def _is_of_same_source(package: Package, loaded: LoadedRecipe, cell: Cell) -> bool:
    """Whether the recipe builds what is required, and not a public package of the same name and version."""
    direct, source = package.direct, package.source
    if not (direct or (source and source.sha256)):
        return True
    locations = make_plan(loaded, cell).spec.source
    if direct:
        pins = {direct.commit or (source and source.sha256)}
        return any(pins & {location.commit, location.sha256} for location in locations)
    return all(location.sha256 in ("", source and source.sha256) for location in locations if location.pypi)


def built_requirements(route: Route, upstreams: Callable[[], list[str]], asked: Collection[str]) -> list[str]:
    """What the built wheel will require, with the build of a framework that the user has `asked` for."""
    if not (route.loaded and route.cell):
        return upstreams()
    spec = make_plan(route.loaded, route.cell).spec
    lines = upstreams() if spec.wheel.requires is None else spec.wheel.requires
    replaced = {canonicalize_name(name): new for name, new in spec.repair.requires.items()}
    try:
        kept = [
            requirement
            for requirement in map(Requirement, lines)
            if canonicalize_name(requirement.name) not in replaced
        ]
        found = [*kept, *(Requirement(line) for new in replaced.values() for line in new)]
    except InvalidRequirement as error:
        raise UsageError(
            f"{route.loaded.path}: {error}", "Correct wheel.requires or repair.requires."
        ) from None
    for requirement in found:
        requirement.name = twin_among(asked, canonicalize_name(requirement.name), route.loaded)
    return list(dict.fromkeys(map(str, found)))


def twin_among(projects: Collection[str], name: str, loaded: LoadedRecipe) -> str:
    """Builds such as tensorflow-cpu install the files of another, so a set must hold only one of them."""
    twins = (twin for p in loaded.recipe.parameters.values() if name in p.installed for twin in p.installed)
    return name if name in projects else next((twin for twin in twins if twin in projects), name)


def _builds_any_sdist(loaded: LoadedRecipe) -> bool:
    """Whether all that tells one of its releases from another is the sdist."""
    recipe = loaded.recipe
    is_plain = not any(release.selected_by or release.vars for release in recipe.releases)
    return is_plain and all(
        "release" in location.pypi and "release.sha256" in location.sha256 for location in recipe.source
    )
