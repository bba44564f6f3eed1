"""Turns what the user asked for into cells, and says why the others cannot exist."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from felloe.errors import UsageError, suggest
from felloe.host.machine import Host
from felloe.recipe.cell import Cell
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.model import Parameter, Recipe, Release
from felloe.recipe.rendering import listed_for, ruled_out
from felloe.targets import COMPILED, CROSS_HOST, PLATFORMS, Target, parse_platform
from felloe.versions import is_free_threaded, version_matches, version_order


@dataclass(frozen=True)
class Request:
    """The words that the user typed. Each may be a list with commas, or `all`."""

    parameters: Mapping[str, str] = field(default_factory=dict)
    release: str = ""
    python: str = ""
    platform: str = ""


@dataclass(frozen=True)
class Skipped:
    """A cell that was asked for and cannot be built."""

    cell: Cell
    reason: str


@dataclass(frozen=True)
class Matrix:
    """The cells of a request."""

    cells: tuple[Cell, ...]
    skipped: tuple[Skipped, ...]


def targets_of(host: Target) -> tuple[Target, ...]:
    """The platforms that a host can build for."""
    return (host, *(target for target in COMPILED if target != host and target.can_be_built_on(host)))


def flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def cell_flags(cell: Cell) -> list[str]:
    """The flags that ask for this cell and no other."""
    own = [word for name, value in cell.parameters.items() for word in (flag(name), value)]
    return [
        *own,
        "--release",
        cell.release.version,
        "--python",
        cell.python,
        "--platform",
        str(cell.platform),
    ]


def expand(loaded: LoadedRecipe, request: Request, host: Host, *, native: str = "never") -> Matrix:
    """Return the cells of a request. Those that differ only in Python share objects, and come together.

    `native` says when a cell is taken to be built on its own platform: `never`, `if-needed` or `always`.
    """
    recipe = loaded.recipe
    platforms = named_platforms(request.platform, host.platform)
    if request.platform == "all":
        listed = {*recipe.platforms, *(name for release in recipe.releases for name in release.platforms)}
        platforms += [target for target in COMPILED if target not in platforms and str(target) in listed]
    cells, skipped = [], []
    for platform, (release, parameters) in itertools.product(platforms, _selections(loaded, request, host)):
        reachable = platform in targets_of(host.platform) and recipe.product == "wheel"
        is_elsewhere = native == "always" or (native == "if-needed" and not reachable)
        builder = (platform.builder if is_elsewhere else None) or host.platform
        possible = [
            Cell(release, parameters, python, platform, builder) for python in _pythons(recipe, release)
        ]
        obstacles = {cell.python: _obstacle(loaded, cell) for cell in possible}
        fitting = [cell for cell in possible if not obstacles[cell.python]]
        if request.python == "all":
            wanted = fitting or possible[-1:]
        elif request.python:
            wanted = [replace(possible[0], python=python) for python in named_pythons(request.python)]
        else:
            usual = [cell for cell in fitting if not is_free_threaded(cell.python)] or fitting or possible
            wanted = [cell for cell in fitting if cell.python == host.python] or usual[-1:]
        for cell in wanted:
            reason = obstacles[cell.python] if cell.python in obstacles else _obstacle(loaded, cell)
            if reason:
                skipped.append(Skipped(cell, reason))
            elif cell not in cells:
                cells.append(cell)
    if not cells:
        reasons = dict.fromkeys(item.reason for item in skipped)
        raise UsageError("\n".join(reasons), _nearest(loaded, skipped[0].cell))
    return Matrix(tuple(cells), tuple(skipped))


def whole_request(recipe: Recipe, request: Request) -> Request:
    """The request, with everything that it leaves open meaning `all`."""
    selectors = {name for release in recipe.releases for name in release.selected_by}
    every = {
        name: "all"
        for name, parameter in recipe.parameters.items()
        if (name in selectors and not request.release) or (parameter.choices and parameter.default is None)
    }
    release = request.release or ("" if selectors else "all")
    return Request(
        {**every, **request.parameters}, release, request.python or "all", request.platform or "all"
    )


def every_cell(loaded: LoadedRecipe) -> list[Cell]:
    """Return each cell that can exist, built natively and across. Open parameters get a dummy value."""
    recipe = loaded.recipe
    request = whole_request(recipe, Request())
    open_ended = {
        name: "1" if parameter.kind == "version" else name
        for name, parameter in recipe.parameters.items()
        if parameter.default is None
    }
    request = replace(request, parameters={**open_ended, **request.parameters})
    cells: list[Cell] = []
    for native in ("always", "if-needed"):
        found = expand(loaded, request, Host(CROSS_HOST), native=native).cells
        cells += [cell for cell in found if (native == "always" or cell.cross) and cell not in cells]
    # A release that shares its selector with a later one is reached only by --release.
    for release in recipe.releases:
        if all(cell.release != release for cell in cells):
            cells += [
                cell
                for cell in (
                    replace(other, release=release)
                    for other in cells
                    if other.release.selected_by == release.selected_by
                )
                if not _obstacle(loaded, cell)
            ]
    return cells


def _words(text: str) -> list[str]:
    words = list(dict.fromkeys(re.findall(r"[^,\s]+", text)))
    if not words:
        raise UsageError(f"'{text}' names nothing.", "Give a value, or several with commas.")
    return words


def _version(word: str) -> str:
    return re.sub(r"^[vV](?=\d)|\.[*x]$", "", word)


def _python(word: str) -> str:
    match = re.fullmatch(r"(?:cp|py|python|cpython-?|v)?3\.?(\d{1,2})(?:\.\d+)?(t?)", word.lower())
    if not match:
        raise UsageError(f"'{word}' is not a Python version.", "Write it as 3.10, cp310 or 3.14t.")
    return f"3.{match[1]}{match[2]}"


def named_pythons(text: str) -> list[str]:
    return list(dict.fromkeys(map(_python, _words(text))))


def _pythons(recipe: Recipe, release: Release) -> list[str]:
    return _in_order(release.python or recipe.python)


def _in_order(pythons: Iterable[str]) -> list[str]:
    return sorted(set(pythons), key=lambda python: (version_order(python), python))


def named_platforms(text: str, host: Target) -> list[Target]:
    if text == "all":
        return list(PLATFORMS)
    return list(dict.fromkeys(parse_platform(word, host) for word in _words(text))) if text else [host]


def _choices(recipe: Recipe, name: str) -> list[str]:
    selectors = [release.selected_by[name] for release in recipe.releases if name in release.selected_by]
    return list(dict.fromkeys(recipe.parameters[name].choices or selectors))


def _values(recipe: Recipe, name: str, parameter: Parameter, text: str) -> list[str]:
    """Return the values given for a parameter. Only versions and choices make lists, and not free text."""
    if parameter.kind == "text" and not _choices(recipe, name):
        return [text]
    values = _choices(recipe, name) if text == "all" else _words(text)
    if parameter.kind == "version":
        values = [_version(value) for value in values]
    for value in values:
        malformed = parameter.kind == "version" and not re.fullmatch(r"\d+(\.\d+)*((a|b|rc)\d+)?", value)
        if malformed or (parameter.choices and value not in parameter.choices):
            raise UsageError(f"{flag(name)} cannot be '{value}'.", _offer(_choices(recipe, name)))
    return values


def _offer(choices: list[str]) -> str:
    return f"Choose from: {', '.join(choices)}." if choices else "Give it a value."


def _selections(loaded: LoadedRecipe, request: Request, host: Host) -> list[tuple[Release, dict[str, str]]]:
    """Return each release that the request selects, with the values of the parameters."""
    recipe = loaded.recipe
    for name in request.parameters:
        if name not in recipe.parameters:
            raise UsageError(f"{recipe.name} has no parameter '{name}'.", suggest(name, recipe.parameters))
    if request.release:
        releases = [release for word in _words(request.release) for release in _releases(recipe, word)]
        return [
            (release, values)
            for release in releases
            for values in _parameter_values(recipe, request, host, release)
        ]
    selections = []
    for values in _parameter_values(recipe, request, host, None):
        fitting = [release for release in recipe.releases if not _mismatch(release, values)]
        selections.append(((fitting or recipe.releases)[-1], values))
    return selections


def _releases(recipe: Recipe, word: str) -> list[Release]:
    if word == "all":
        return list(recipe.releases)
    exact = [release for release in recipe.releases if release.version in (word, _version(word))]
    fitting = exact or [
        release for release in recipe.releases if release.version.startswith(f"{_version(word)}.")
    ]
    if not fitting:
        known = [release.version for release in recipe.releases]
        raise UsageError(f"{recipe.name} has no release '{word}'.", _offer(known))
    return fitting[-1:]


def _parameter_values(
    recipe: Recipe, request: Request, host: Host, release: Release | None
) -> Iterator[dict[str, str]]:
    """Yield each combination of the parameters' values: given, implied, installed or default."""
    axes = []
    for name, parameter in recipe.parameters.items():
        # Without a local label such as +cpu, which no index knows.
        installed = (host.installed[project] for project in parameter.installed if project in host.installed)
        active = next((version.partition("+")[0] for version in installed), None)
        implied = release.selected_by.get(name) if release else None
        in_order = (request.parameters.get(name), implied, active, parameter.default)
        text = next((value for value in in_order if value is not None), None)
        if text is None:
            raise UsageError(
                f"{recipe.name} needs {flag(name)}: {parameter.help}", _offer(_choices(recipe, name))
            )
        axes.append(_values(recipe, name, parameter, text))
    for values in itertools.product(*axes):
        yield dict(zip(recipe.parameters, values, strict=True))


def _mismatch(release: Release, values: Mapping[str, str]) -> str | None:
    """Return the name of a parameter whose value does not select this release, if there is one."""
    for name, wanted in release.selected_by.items():
        if not version_matches(values[name], wanted):
            return name
    return None


def _obstacle(loaded: LoadedRecipe, cell: Cell) -> str:
    """Return why a cell cannot be built, or nothing if it can."""
    recipe, release = loaded.recipe, cell.release
    title = f"{recipe.name} {release.version}"
    if name := _mismatch(release, cell.parameters):
        given = f"{flag(name)} {cell.parameters[name]}"
        if any(not _mismatch(other, cell.parameters) for other in recipe.releases):
            return f"{title} goes with {flag(name)} {release.selected_by[name]}, not {given}."
        unknown = f"{recipe.name} has no release for {given}. {_offer(_choices(recipe, name))}"
        return ruled_out(loaded, cell, naming=name) or unknown
    if reason := ruled_out(loaded, cell):
        return reason
    platforms = listed_for(loaded, cell, "platforms")
    if platforms is not None and str(cell.platform) not in platforms:
        return f"{title} is for {', '.join(platforms) or 'other cells'}, not {cell.platform}."
    pythons = _in_order(listed_for(loaded, cell, "python") or ())
    if cell.python not in pythons:
        return f"{title} is for Python {', '.join(pythons) or 'on other platforms'}, not {cell.python}."
    if cell.cross and recipe.product == "program":
        return f"A program is built on its own platform, and this is {cell.host}, not {cell.platform}."
    if cell.platform not in targets_of(cell.host):
        supported = ", ".join(map(str, targets_of(cell.host)))
        return f"A {cell.host} machine cannot build for {cell.platform}; it builds for {supported}."
    return recipe.obstacle_on(cell.platform)


def _nearest(loaded: LoadedRecipe, wanted: Cell) -> str:
    """Return advice that names the buildable cells nearest to this one, on the same platform."""
    recipe = loaded.recipe

    def version_distance(left: str, right: str) -> int:
        pairs = zip(version_order(left), version_order(right), (10000, 100, 1), strict=False)
        return sum(abs(a - b) * weight for a, b, weight in pairs)

    def distance(cell: Cell) -> tuple[int, int]:
        # Those who ask for a version of a framework can change their Python more easily.
        distances = [
            version_distance(value, wanted.parameters[name])
            for name, value in cell.release.selected_by.items()
        ]
        distances = distances or [version_distance(cell.release.version, wanted.release.version)]
        return sum(distances), version_distance(cell.python, wanted.python)

    candidates = [
        replace(
            wanted, release=release, parameters={**wanted.parameters, **release.selected_by}, python=python
        )
        for release in recipe.releases
        for python in _pythons(recipe, release)
    ]
    possible = sorted((cell for cell in candidates if not _obstacle(loaded, cell)), key=distance)
    same_python = [cell for cell in possible if cell.python == wanted.python]
    offers = dict.fromkeys(
        " ".join(
            f"{flag(name)} {value}"
            for name, value in cell.release.selected_by.items() or [("release", cell.release.version)]
        )
        + f" --python {cell.python} --platform {cell.platform}"
        for cell in possible[:1] + same_python[:1]
    )
    return (
        f"The nearest that can be built: {', or '.join(offers)}"
        if offers
        else f"See: felloe recipes {recipe.name}"
    )
