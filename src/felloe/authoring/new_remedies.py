"""Writes into a new recipe the remedies that its release was built with, or is likely to need."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import groupby, takewhile
from pathlib import Path

import msgspec
import tomlkit
from msgspec import structs
from tomlkit.items import Array, Table

from felloe.diagnose.remedies import AddBuildRequirement, Applied, RegenerateCython
from felloe.diagnose.wording import in_brief
from felloe.drafting.foresight import Signs
from felloe.drafting.upstream_wheel import upstreams_modules
from felloe.errors import FelloeError
from felloe.host.machine import detect_host
from felloe.pipeline.plan import Plan, make_plan
from felloe.pipeline.retry import recorded_remedies
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.recipe.model import Location, Recipe
from felloe.recipe.toml_text import toml_value
from felloe.sources.locations import Source, origin_of
from felloe.system.files import write_atomically
from felloe.tools.fetcher import Fetcher
from felloe.versions import python_number

_LONGEST_LIST = 90


def write_remedies(path: Path, location: Location, fetcher: Fetcher) -> list[str]:
    """Add them to the recipe of an sdist, and return what its author is to be told."""
    loaded, host = load_recipe(str(path.parent.absolute())), detect_host()
    try:
        cells = [expand(loaded, Request(python=python), host).cells[0] for python in loaded.recipe.python]
        plans = [make_plan(loaded, cell) for cell in cells]
        remedies = _remedies(plans, location, fetcher)
        modules = []
        if loaded.recipe.wheel.native:
            name, release = loaded.recipe.name, cells[-1].release.version
            modules = upstreams_modules(name, release, location.sha256, cells[-1].target, fetcher)
    except FelloeError as error:
        return [f"felloe cannot tell which libraries and tools it needs: {error.message}"]
    start = structs.replace(loaded.recipe, wheel=structs.replace(loaded.recipe.wheel, modules=tuple(modules)))
    recipes = {
        python: reduce(lambda recipe, entry: entry.remedy.apply(recipe), applied, start)
        for python, applied in remedies.items()
    }
    _write_changes(path, loaded.recipe, recipes)
    worded = dict.fromkeys(in_brief(entry.remedy) for applied in remedies.values() for entry in applied)
    return [f"The recipe has these remedies: {'; '.join(worded)}."] if worded else []


def _remedies(plans: list[Plan], location: Location, fetcher: Fetcher) -> dict[str, Sequence[Applied]]:
    """Return them by Python. A recipe's conditions do not tell a free-threaded one from the other."""
    name, cell = plans[0].spec.name, plans[0].cell
    signs = Signs.read(Source(origin_of(location), location.sha256, location=location), fetcher)
    foresees = not plans[0].builder.stage.NAME
    libraries = signs.libraries(name, cell.release.version, cell.platform, fetcher) if foresees else []
    remedies: dict[str, Sequence[Applied]] = {}
    for plan in plans:
        foreseen = [*libraries, *signs.tools(plan.cell.python)] if foresees else []
        remedies.setdefault(python_number(plan.cell.python), recorded_remedies(plan, fetcher) or foreseen)
    # Only a build tool's version depends on the Python.
    shared = [
        entry
        for applied in remedies.values()
        for entry in applied
        if not isinstance(entry.remedy, AddBuildRequirement | RegenerateCython)
    ]
    return {python: [*dict.fromkeys([*shared, *applied])] for python, applied in remedies.items()}


def _write_changes(path: Path, before: Recipe, recipes: Mapping[str, Recipe]) -> None:
    document, old = tomlkit.parse(path.read_text("utf-8")), msgspec.to_builtins(before)
    new = {python: msgspec.to_builtins(recipe) for python, recipe in recipes.items()}
    for table in (table for table, keys in old.items() if isinstance(keys, dict)):
        for key, value in old[table].items():
            values = {python: recipe[table][key] for python, recipe in new.items()}
            changed = [other for other in values.values() if other != value]
            if not changed:
                continue
            # A switch or a flag that one Python needs does the others no harm.
            merged = _conditional(values) if isinstance(value, tuple | list) else changed[-1]
            _set(document.setdefault(table, tomlkit.table()), key, merged)
    write_atomically(path, tomlkit.dumps(document))


def _set(table: Table, key: str, value: object) -> None:
    item = tomlkit.value(toml_value(value))
    if isinstance(item, Array) and len(item.as_string()) > _LONGEST_LIST:
        item.multiline(True)
    if key in table:
        table[key] = item
        return
    # A new key would land after the comment that introduces the next table.
    body = table.value.body
    following = [entry for _, entry in takewhile(lambda entry: entry[0] is None, reversed(body))]
    del body[len(body) - len(following) :]
    table[key] = item
    body += [(None, entry) for entry in reversed(following)]


def _conditional(lists: Mapping[str, Sequence[str]]) -> list[object]:
    """Return one list for all the Pythons, in which an item that only some have says which."""
    items: list[object] = []
    for item in dict.fromkeys(item for own in lists.values() for item in own):
        for has_it, run in groupby(lists, key=lambda python: item in lists[python]):
            pythons = list(run)
            if has_it and len(pythons) == len(lists):
                items.append(item)
            elif has_it:
                items.append({"value": item, "when": {"python": f">={pythons[0]},<={pythons[-1]}"}})
    return items
