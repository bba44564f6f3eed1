"""`update --schema`: rewrites a recipe's file in the newest schema, so that it plans as before."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import structs

from felloe.errors import UsageError
from felloe.pipeline.plan import make_plan
from felloe.recipe.cell import title_of
from felloe.recipe.document import RecipeFile
from felloe.recipe.loader import LoadedRecipe, load_recipe
from felloe.recipe.matrix import every_cell
from felloe.recipe.model import SCHEMA
from felloe.recipe.toml_text import toml_value
from felloe.recipe.upgrade import hash_variable, old_defaults, sources_of
from felloe.system.files import write_users_file
from felloe.system.formats import read_text

_NOW_CONFINED = """\
Its build and tests now run in the sandbox, without your files. If they need more, name the paths in
sandbox.read or sandbox.write, or set build.network or test.network."""
_BY_HAND = "Change it by hand, as the reference says under Older schemas."
# The sandbox is meant to change. The rest only feed templates, whose results are compared.
_NOT_COMPARED = ("sandbox", "vars", "release_vars", "releases", "cases")


@dataclass(frozen=True)
class Migrated:
    """A recipe that is in the newest schema. `keys` were added to keep what an older one implied."""

    path: Path
    schema: int
    rewritten: bool
    keys: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def migrate_recipe(name: str) -> Migrated:
    """Rewrite a recipe's own file. It is left as it is unless every cell still has the same plan."""
    before = load_recipe(name)
    lineage = [file for file in before.merged.files if not file.is_fragment]
    if lineage[0].schema == SCHEMA:
        return Migrated(before.path, SCHEMA, rewritten=False)
    text = _with_hashes_kept(read_text(before.path), before, lineage)
    keys = _keys_to_write(before, [file.schema for file in lineage])
    for (table, key), value in reversed(keys.items()):
        text = _with_key(text, table, key, value, before.path)
    text = _with_newest_schema(text, before.path)
    after = load_recipe(name, table=tomllib.loads(text))
    _require_same_plans(before, after, hash_variable(lineage[-1]))
    write_users_file(before.path, text)
    notes = [_NOW_CONFINED] if after.recipe.sandbox.enabled and not before.recipe.sandbox.enabled else []
    return Migrated(before.path, SCHEMA, True, [f"{table}.{key}" for table, key in keys], notes)


def _keys_to_write(loaded: LoadedRecipe, schemas: list[int]) -> dict[tuple[str, str], object]:
    """Return the defaults that the recipe would lose with its old schema, but for the sandbox's."""
    merged = loaded.merged.table
    remaining = old_defaults(merged, [SCHEMA, *schemas[1:]])
    return {
        (table, key): value
        for (table, key), value in old_defaults(merged, schemas).items()
        if table != "sandbox" and (table, key) not in remaining and key not in merged.get(table, {})
    }


def _with_hashes_kept(text: str, loaded: LoadedRecipe, lineage: list[RecipeFile]) -> str:
    """Return the text with each source pinned, or unpinned, as its old schema had it."""
    document: Any = tomlkit.parse(text)
    untouched = document.as_string()
    variable = hash_variable(lineage[-1])
    if variable and all(file.schema == SCHEMA for file in lineage[1:]):
        _move_hash_variable(document, variable)
    releases = document.get("releases", loaded.merged.table["releases"])
    if lineage[0].schema == 1 and any(release.get("sha256") for release in releases):
        for location in sources_of(document):
            if "git" not in location and "sha256" not in location:
                location["sha256"] = ""
    # tomlkit gathers a list's scattered tables, so its text is taken only where there is a change.
    return text if document.as_string() == untouched else str(document.as_string())


def _move_hash_variable(document: Any, variable: str) -> None:
    """Put the hashes that a bundled recipe used to take from a variable into the releases."""
    shared = document.get("vars", {}).get(variable)
    for release in document.get("releases", ()):
        variables = release.get("vars", {})
        if variable in variables:
            release["sha256"] = str(variables[variable])
            del variables[variable]
        elif shared and "sha256" not in release:
            release["sha256"] = str(shared)
    for location in sources_of(document):
        if re.fullmatch(rf"\{{\{{\s*{variable}\s*\}}\}}", location.get("sha256", "")):
            location["sha256"] = "{{ release.sha256 }}"


def _with_key(text: str, table: str, key: str, value: object, path: Path) -> str:
    """Return the text with one more key, in the style in which its table is written."""
    expected = tomllib.loads(text)
    expected.setdefault(table, {})[key] = value
    setting = f"{key} = {toml_value(value)}"

    def candidates() -> Iterator[str]:
        name = rf"""["']?{table}["']?"""
        for header in re.finditer(rf"(?m)^[ \t]*\[[ \t]*{name}[ \t]*\].*", text):
            yield f"{text[: header.end()]}\n{setting}{text[header.end() :]}"
        for brace in re.finditer(rf"(?m)^[ \t]*{name}[ \t]*=[ \t]*\{{", text):
            yield f"{text[: brace.end()]} {setting},{text[brace.end() :]}"
            yield f"{text[: brace.end()]} {setting} {text[brace.end() :].lstrip()}"
        for dotted in re.finditer(rf"(?m)^(#.*\n)*(?=[ \t]*{name}[ \t]*\.)", text):
            yield f"{text[: dotted.start()]}{table}.{setting}\n{text[dotted.start() :]}"
        yield f"{text.rstrip()}\n\n[{table}]\n{setting}\n"

    return _first_that_reads_as(expected, candidates(), path)


def _with_newest_schema(text: str, path: Path) -> str:
    numbers = re.finditer(r"""(?m)^[ \t]*["']?schema["']?[ \t]*=[ \t]*([+\w]+)""", text)
    candidates = (f"{text[: number.start(1)]}{SCHEMA}{text[number.end(1) :]}" for number in numbers)
    return _first_that_reads_as({**tomllib.loads(text), "schema": SCHEMA}, candidates, path)


def _first_that_reads_as(expected: dict[str, Any], candidates: Iterator[str], path: Path) -> str:
    """Choose among edits by parsing them, since what looks like a table may stand inside a string."""
    for candidate in candidates:
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(candidate) == expected:
                return candidate
    raise UsageError(f"{path} is laid out in a way that felloe cannot edit.", _BY_HAND)


def _require_same_plans(before: LoadedRecipe, after: LoadedRecipe, variable: str | None) -> None:
    for (title, old), (_, new) in zip(_plans(before), _plans(after), strict=True):
        changed = [part for part in {**new, **old} if old.get(part) != new.get(part)]
        if changed:
            difference = new.get("error") or f"its {changed[0]} would change."
            fix = (
                f"Move the hash from vars.{variable} to the sha256 of its release." if variable else _BY_HAND
            )
            raise UsageError(
                f"{before.path} was left as it is. In schema {SCHEMA}, for {title}: {difference}", fix
            )


def _plans(loaded: LoadedRecipe) -> Iterator[tuple[str, dict[str, object]]]:
    """Yield the title of each cell, and the parts of its plan by name."""
    for cell in every_cell(loaded):
        parts: dict[str, object]
        try:
            plan = make_plan(loaded, cell)
        except UsageError as error:
            parts = {"error": error.message}
        else:
            parts = {
                name: part for name, part in structs.asdict(plan.spec).items() if name not in _NOT_COMPARED
            }
            parts.update(notices=plan.notices, configuration=plan.builder.stage.configuration())
        yield title_of(loaded.recipe, cell), parts
