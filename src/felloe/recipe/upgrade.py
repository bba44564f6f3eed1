"""Reads one recipe file or fragment, and gives it in the newest schema."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from felloe.errors import UsageError
from felloe.recipe.model import SCHEMA
from felloe.system.formats import read_toml, require_schema

SAY_SCHEMA_2 = "Begin the file with `schema = 2`."
# A place in a TOML document: the keys of tables and the positions in lists that lead to it.
Place = tuple[str | int, ...]


@dataclass(frozen=True)
class RecipeFile:
    """One file of a recipe. `table` is upgraded, and `schema` is the one that it was written in."""

    path: Path
    schema: int
    table: dict[str, Any]
    is_fragment: bool = False


def key_of(place: Place) -> str:
    """A place as messages write it: `source[0].url`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")


def walk(value: object, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Every value of a document, each before those inside it."""
    yield place, value
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, (*place, part))


def is_conditional(item: object) -> bool:
    """Whether a list item is written as `{ value = ..., when = ... }`."""
    return isinstance(item, dict) and "value" in item


def is_template_file(place: Place, value: object) -> bool:
    """Whether a repository's file is written as `{ template = ... }`."""
    match place:
        case ("bazel", "repositories" | "modules", _, "files", _):
            return isinstance(value, dict) and "template" in value
    return False


def read_recipe_file(path: Path, *, is_fragment: bool = False) -> RecipeFile:
    table = read_toml(path)
    require_schema(table, SCHEMA, "fragment" if is_fragment else "recipe", path)
    schema = table["schema"]
    if schema == 1 and is_fragment:
        raise UsageError(f"{path}: a fragment needs schema 2, and this file says 1.", SAY_SCHEMA_2)
    if schema == 1:
        _upgrade_from_1(table, path)
    return RecipeFile(path, schema, table, is_fragment)


def write_out_defaults(table: dict[str, Any], schema: int) -> None:
    """Give a merged recipe, as explicit keys, the defaults of the schema that it began in."""
    defaults: dict[tuple[str, str], object] = {}
    if schema < 3:
        defaults["sandbox", "enabled"] = False
    if schema == 1 or (schema == 2 and table.get("product") == "program"):
        defaults["compiler", "native"] = "system"
        defaults["build", "network"] = True
        defaults["build", "discover_requires"] = False
    if schema == 1:
        defaults["libraries", "system"] = ["*"]
    for (name, key), value in defaults.items():
        if isinstance(table.setdefault(name, {}), dict):
            table[name].setdefault(key, value)


def _upgrade_from_1(table: dict[str, Any], path: Path) -> None:
    for place, value in list(walk(table)):
        if addition := _addition(place, value):
            raise UsageError(
                f"{path}: {key_of(place)}: {addition} needs schema 2, and this file says 1.", SAY_SCHEMA_2
            )
        # A source without a hash is unpinned, whatever hashes the releases that it inherits have.
        if len(place) == 2 and place[0] == "source" and isinstance(value, dict):
            value.setdefault("sha256", "")
    table["schema"] = SCHEMA


def _addition(place: Place, value: object) -> str:
    """What schema 2 added, if this is such a thing."""
    match place:
        case ("include",) | ("release_vars",) | ("releases", int(), "sha256") | ("framework", "release"):
            return "this key"
        case ("depends",) | ("wheel", "requires") | ("bazel", "mode" | "modules" | "registries"):
            return "this key"
        case ("libraries",) | ("compiler", "native") | ("test", "import_modules"):
            return "this key"
        case ("build", "config_settings" | "network"):
            return "this key"
        case (*_, int()) if is_conditional(value):
            return "a list item with a condition"
    return "a template file" if is_template_file(place, value) else ""
