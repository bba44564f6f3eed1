"""What is wrong with a recipe, found by rendering every cell. Uses no network."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from felloe.errors import UsageError
from felloe.findings import Finding, Severity
from felloe.net.addresses import local_path, parts_of
from felloe.pipeline.plan import Plan, make_plan
from felloe.pipeline.step_files import recipe_files
from felloe.recipe.cell import Cell, holds, title_of
from felloe.recipe.loader import LoadedRecipe, MissingFile, load_recipe
from felloe.recipe.lookup import find_recipe
from felloe.recipe.matrix import every_cell
from felloe.recipe.model import Compiler, Condition, EditFile, PatchUse, Recipe, Table
from felloe.recipe.proofs import proof_of
from felloe.recipe.rendering import ruled_out
from felloe.sources.locations import origin_of
from felloe.system.formats import convert, read_toml
from felloe.system.redact import mask_address

Found = TypeVar("Found")
_CONDITION_FIX = "Correct its `when`, or remove it."


@dataclass(frozen=True)
class LintResult:
    """What was found in a recipe, and in how many cells."""

    path: str
    cells: int
    findings: list[Finding]


def lint_recipe(name: str, hiding: Callable[[str], Sequence[str]] = lambda parameter: ()) -> LintResult:
    """Find all that is wrong with a recipe. `hiding` names the commands whose flag has a parameter's name."""
    path = find_recipe(name)
    try:
        loaded = load_recipe(name)
    except UsageError as error:
        return LintResult(_shown(path), 0, [_from_error("invalid-recipe", path, error)])
    try:
        cells = _cells(loaded)
    except UsageError as error:
        id = "render-error" if error.message.startswith(str(path)) else "no-cells"
        return LintResult(_shown(path), 0, [_from_error(id, path, error)])
    plans, failures = [], defaultdict[Finding, list[Cell]](list)
    for cell in cells:
        try:
            plans.append(make_plan(loaded, cell))
            proof_of(loaded, cell)
        except UsageError as error:
            failures[_from_error("render-error", path, error)].append(cell)
    findings = [_with_cells(finding, loaded, failed, len(cells)) for finding, failed in failures.items()]
    findings += [finding for plan in plans for finding in _plan_findings(plan)]
    findings += _hidden_parameters(loaded, hiding)
    # What is unused cannot be told while some cells have not said what they use.
    if not failures:
        findings += [*_never_holding(loaded, cells), *_unused_patch_files(loaded, plans)]
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: finding.severity)
    return LintResult(_shown(path), len(cells), ordered)


def _cells(loaded: LoadedRecipe) -> list[Cell]:
    """Return the recipe's cells with every choice of a parameter, where the matrix takes only its default."""
    recipe = loaded.recipe
    selectors = {name for release in recipe.releases for name in release.selected_by}
    axes = {
        name: parameter.choices
        for name, parameter in recipe.parameters.items()
        if parameter.choices and parameter.default is not None and name not in selectors
    }
    varied = (
        replace(cell, parameters={**cell.parameters, **dict(zip(axes, values, strict=True))})
        for cell in every_cell(loaded)
        for values in itertools.product(*axes.values())
    )
    return [cell for cell in varied if not (axes and ruled_out(loaded, cell))]


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _from_error(id: str, path: Path, error: UsageError) -> Finding:
    message = error.message.removeprefix(f"{path}: ")
    id = "missing-file" if isinstance(error, MissingFile) else id
    return Finding(id, "error", _shown(path), message, error.fix or "Correct the recipe.")


def _with_cells(finding: Finding, loaded: LoadedRecipe, cells: Sequence[Cell], total: int) -> Finding:
    if len(cells) == total:
        return finding
    where = f"In {len(cells)} of {total} cells, such as {title_of(loaded.recipe, cells[0])}."
    return replace(finding, message=f"{finding.message}\n{where}")


def _plan_findings(plan: Plan) -> Iterator[Finding]:
    spec, path = plan.spec, plan.loaded.path

    def finding(id: str, severity: Severity, message: str, fix: str) -> Finding:
        return Finding(id, severity, _shown(path), message, fix)

    for name, locations in plan.locations.items():
        for location in locations:
            if not (location.sha256 or location.commit):
                key = "commit" if location.git else "sha256"
                yield finding(
                    "unpinned-source",
                    "warning",
                    f"{name}: {origin_of(location)} has no {key}, so the first fetch trusts what arrives.",
                    f"Run `felloe fetch`, and copy the {key} from felloe.lock into the recipe.",
                )
    for key, names in (("build.files", spec.build.files), ("test.files", spec.test.files)):
        for name in names:
            try:
                recipe_files(plan.loaded, [name], key)
            except UsageError as error:
                yield _from_error("missing-file", path, error)
    yield from _value_findings(plan, _shown(path))
    yield from plan.builder.lint(_shown(path))


def _hidden_parameters(loaded: LoadedRecipe, hiding: Callable[[str], Sequence[str]]) -> Iterator[Finding]:
    for name in loaded.recipe.parameters:
        if commands := ", ".join(hiding(name)):
            message = (
                f"parameters.{name}: in {commands}, --{name.replace('_', '-')} is a flag of felloe's own."
            )
            fix = f"Rename the parameter, or give it as --set {name}=VALUE."
            yield Finding("hidden-parameter", "warning", _shown(loaded.path), message, fix)


def _tables(kind: type[Found], value: object, key: str) -> Iterator[tuple[str, Found]]:
    """Yield the tables of a kind, at any depth, with their keys. A condition has its owner's key."""
    if isinstance(value, kind):
        yield key.removesuffix(".when"), value
    elif isinstance(value, tuple):
        for number, item in enumerate(value):
            yield from _tables(kind, item, f"{key}[{number}]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _tables(kind, item, f"{key}.{name}")
    # A case that rules cells out holds in none of those that remain.
    elif isinstance(value, Table) and not getattr(value, "unsupported", ""):
        yield from _tables(kind, msgspec.structs.asdict(value), key)


def _conditions_of_items(loaded: LoadedRecipe) -> list[tuple[str, Condition]]:
    cases = enumerate(loaded.recipe.cases)
    ruling_out = {f"cases[{number}]" for number, case in cases if case.unsupported}
    return [(key, condition) for key, condition in loaded.conditions.items() if key not in ruling_out]


def _can_hold(condition: Condition, loaded: LoadedRecipe, cells: Sequence[Cell]) -> bool:
    # A parameter without choices can have values that no cell here has.
    declared = loaded.recipe.parameters
    closed = {
        name: wanted
        for name, wanted in condition.parameters.items()
        if name in declared and declared[name].choices
    }
    return any(holds(msgspec.structs.replace(condition, parameters=closed), cell) for cell in cells)


def _never_holding(loaded: LoadedRecipe, cells: Sequence[Cell]) -> Iterator[Finding]:
    recipe, path, fix = loaded.recipe, _shown(loaded.path), _CONDITION_FIX
    # A recipe that narrows the one it extends is not blamed for what it inherits.
    # Nor for what a fragment has for other recipes.
    sections = loaded.merged.files[0].table
    conditions = [
        found for section in sections for found in _tables(Condition, getattr(recipe, section), section)
    ]
    for key, condition in [*conditions, *_conditions_of_items(loaded)]:
        if not _can_hold(condition, loaded, cells):
            origin, own = loaded.merged.origin(key)
            if origin.path != loaded.path:
                continue
            if use := _patch_uses(recipe).get(key):
                yield Finding("unused-patch", "warning", path, f"{own}: {use.file} applies to no cell.", fix)
            else:
                yield Finding("unused-condition", "warning", path, f"{own} applies to no cell.", fix)
    for release in recipe.releases:
        if all(cell.release != release for cell in cells):
            message = f"No cell of release {release.version} can be built."
            yield Finding("unused-release", "warning", path, message, "Check the cases that rule it out.")


def _patch_uses(recipe: Recipe) -> dict[str, PatchUse]:
    """Return the patches of the source and of external repositories, by their keys."""
    sections = msgspec.structs.asdict(recipe).items()
    return {key: use for name, section in sections for key, use in _tables(PatchUse, section, name)}


def _unused_patch_files(loaded: LoadedRecipe, plans: Sequence[Plan]) -> Iterator[Finding]:
    users = defaultdict[str, list[Cell]](list)
    for plan in plans:
        for use in _patch_uses(plan.spec).values():
            users[use.file].append(plan.cell)
    used = {loaded.patch_file(name, "patches"): cells for name, cells in users.items()}
    listed = {use.file for use in _patch_uses(loaded.recipe).values()}
    present = {path: folder for folder in loaded.patch_folders()[:2] for path in folder.rglob("*")}
    present |= {path: loaded.path.parent for path in loaded.path.parent.glob("*") if path.suffix != ".toml"}
    for path, folder in sorted(present.items()):
        name = str(path.relative_to(folder))
        if path.suffix in (".patch", ".diff", ".toml") and path not in used and name not in listed:
            fix = f'Add [[patches]] with file = "{name}", or remove it.'
            yield Finding("unused-patch", "warning", _shown(path), "No [[patches]] entry lists it.", fix)
    for path, cells in used.items():
        if path.suffix == ".toml" and (path in present or path.parent == loaded.path.parent):
            for key, condition in _tables(Condition, convert(read_toml(path), EditFile, path).edits, "edits"):
                if not _can_hold(condition, loaded, cells):
                    yield Finding(
                        "unused-patch", "warning", _shown(path), f"{key} applies to no cell.", _CONDITION_FIX
                    )


def _value_findings(plan: Plan, path: str) -> Iterator[Finding]:
    """Yield findings for values that felloe accepts, and that the program which gets them would refuse."""
    spec = plan.spec
    for name, locations in plan.locations.items():
        for url in (url for place in locations if place.url for url in (place.url, *place.mirrors)):
            if not _can_be_fetched(url):
                message = f"{name}: '{mask_address(url)}' is not an address that felloe can fetch."
                yield Finding(
                    "bad-address", "error", path, message, "Begin it with https://HOST/ or file:///"
                )
    conda = [("tools.conda", text, text) for text in spec.tools.conda]
    conda += [("libraries.conda", text, text) for text in spec.libraries.conda]
    if spec.compiler.gcc != Compiler().gcc:
        conda.append(("compiler.gcc", spec.compiler.gcc, f"gcc {spec.compiler.gcc}"))
    for key, written, requirement in conda:
        if problem := _conda_problem(requirement):
            fix = 'Write it as "14.*".' if key == "compiler.gcc" else 'Write it as "cmake=3.31.*".'
            message = f"{key}: conda cannot read '{written}': {problem}."
            yield Finding("bad-conda-requirement", "error", path, message, fix)
    for key, variables in (("build.env", spec.build.env), ("test.env", spec.test.env)):
        for name in variables:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                message = f"{key}: a shell cannot read '{name}', and may not pass it on."
                fix = "Use letters, digits and underscores."
                yield Finding("odd-variable-name", "warning", path, message, fix)


def _can_be_fetched(url: str) -> bool:
    parts = parts_of(url)
    if local_path(url):
        return parts.netloc in ("", "localhost") and bool(parts.path)
    try:
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


@cache
def _conda_problem(requirement: str) -> str:
    from felloe.tools.conda import problem_with  # It loads rattler, which most recipes need not wait for.

    return problem_with(requirement)
