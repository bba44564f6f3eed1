"""Upgrades recipes of older schemas as they are read, so that nothing past the loader knows of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from felloe.errors import UsageError
from felloe.recipe.document import Place, RecipeFile, is_conditional, is_template_file, key_of, walk
from felloe.recipe.lookup import bundled_folder
from felloe.recipe.model import SCHEMA
from felloe.system.formats import require_schema

# The variable in which a bundled recipe kept its archive's hash, before releases had `sha256`.
_HASH_VARIABLES = {"tensorflow-text": "archive_sha256", "bazel": "sha256"}


def recipe_file(path: Path, table: dict[str, Any], *, is_fragment: bool = False) -> RecipeFile:
    """Upgrade the table of a recipe or fragment, and refuse what its own schema does not have."""
    require_schema(table, SCHEMA, "fragment" if is_fragment else "recipe", path)
    schema = table["schema"]
    if schema == 1 and is_fragment:
        problem = f"{path}: a fragment needs schema 2, and this file says 1."
        raise UsageError(problem, f"Begin the file with `schema = {SCHEMA}`.")
    if schema < SCHEMA:
        _refuse_additions(table, schema, path, is_fragment)
    if schema == 1:
        # A source without a hash is unpinned, whatever hashes the releases that it inherits have.
        for location in sources_of(table):
            location.setdefault("sha256", "")
    table["schema"] = SCHEMA
    return RecipeFile(path, schema, table, is_fragment)


def sources_of(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the `[[source]]` tables of a recipe that is yet to be validated."""
    sources = table.get("source")
    return [source for source in sources if isinstance(source, dict)] if isinstance(sources, list) else []


def hash_variable(recipe: RecipeFile) -> str | None:
    """Return the variable by which recipes of older schemas give this bundled recipe a hash."""
    is_bundled = recipe.path.parent.parent == bundled_folder().resolve()
    return _HASH_VARIABLES.get(recipe.path.parent.name) if is_bundled else None


def restore_hash_variable(lineage: Sequence[RecipeFile]) -> None:
    """Give a bundled recipe its hash variable back, where a recipe of an older schema extends it.

    `lineage` is a recipe, then those that it extends.
    """
    root = lineage[-1]
    if all(recipe.schema == SCHEMA for recipe in lineage):
        return
    name = hash_variable(root)
    if not name:
        return
    root.table.setdefault("vars", {})[name] = "{{ release.sha256 }}"
    root.table.setdefault("release_vars", {})[name] = f"{{{{ release.sha256 or {name} }}}}"
    for location in sources_of(root.table):
        if "url" in location:
            location.setdefault("sha256", f"{{{{ {name} }}}}")


def old_defaults(table: dict[str, Any], schemas: Sequence[int]) -> dict[tuple[str, str], object]:
    """Return, by table and key, the values that a merged recipe's older schemas imply.

    `schemas` are those of a recipe and then of the recipes that it extends. The first decides on the
    sandbox, since its author chose the whole. The last, in which the build was written, decides the rest.
    """
    defaults: dict[tuple[str, str], object] = {}
    is_program = table.get("product") == "program"
    if schemas[0] < 3:
        defaults["sandbox", "enabled"] = False
    if "bazel" not in table and (schemas[-1] == 1 or (is_program and min(schemas) < 3)):
        defaults["compiler", "native"] = "system"
        defaults["build", "network"] = True
        if not is_program:
            defaults["build", "discover_requires"] = False
    if schemas[-1] == 1 and not is_program:
        defaults["libraries", "system"] = ["*"]
    return defaults


def write_out_defaults(table: dict[str, Any], schemas: Sequence[int]) -> None:
    """Give a merged recipe, as explicit keys, the defaults of the schemas that it was written in."""
    for (name, key), value in old_defaults(table, schemas).items():
        if isinstance(table.setdefault(name, {}), dict):
            table[name].setdefault(key, value)


def _refuse_additions(table: dict[str, Any], schema: int, path: Path, is_fragment: bool) -> None:
    for place, value in walk(table):
        needed, addition = _first_schema_with(place, value)
        if needed > schema:
            fix = f"Begin the file with `schema = {SCHEMA}`."
            if not is_fragment:
                fix = f"Take that out, run `felloe update {path} --schema`, and put it back."
            problem = f"{addition} needs schema {needed}, and this file says {schema}."
            raise UsageError(f"{path}: {key_of(place)}: {problem}", fix)


def _first_schema_with(place: Place, value: object) -> tuple[int, str]:
    """Return the schema that introduced a value, and what to call the value in a message."""
    match place:
        case ("sandbox",) | ("build", "discover_requires") | ("test", "network") | ("bazel", "flags"):
            return 3, "this key"
        case ("compiler", "old_python_api" | "baseline_sources" | "allow_avx" | "languages" | "rust"):
            return 3, "this key"
        case ("build", "cythonize") | ("wheel", "modules"):
            return 3, "this key"
        case ("include",) | ("release_vars",) | ("releases", int(), "sha256") | ("framework", "release"):
            return 2, "this key"
        case ("depends",) | ("wheel", "requires") | ("bazel", "mode" | "modules" | "registries"):
            return 2, "this key"
        case ("libraries",) | ("compiler", "native") | ("test", "import_modules"):
            return 2, "this key"
        case ("build", "config_settings" | "network"):
            return 2, "this key"
        case (*_, int()) if is_conditional(value):
            return 2, "a list item with a condition"
    return (2, "a template file") if is_template_file(place, value) else (1, "")
