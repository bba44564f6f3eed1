"""Makes one table of a recipe, its fragments, and the recipes that it extends."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from felloe.errors import UsageError
from felloe.recipe.document import Place, RecipeFile, key_of, walk
from felloe.recipe.lookup import find_fragment, find_recipe
from felloe.recipe.upgrade import recipe_file, restore_hash_variable
from felloe.system.formats import read_toml

_Table = dict[str, Any]


@dataclass(frozen=True)
class Merged:
    """A recipe's files as one table, whose list items are the very objects that those files hold."""

    # In the order in which they take precedence: each recipe, then its fragments from the last.
    files: tuple[RecipeFile, ...]
    table: _Table
    # What the recipes that it extends give.
    inherited: _Table

    def origin(self, key: str) -> tuple[RecipeFile, str]:
        """Return the file that a key of the table was written in, and the key that it has there."""
        places = [
            (place, value) for place, value in walk(self.table) if place and _leads_to(key_of(place), key)
        ]
        # An item's position differs from the one in its file, which has only a part of the list.
        item = next(((place, value) for place, value in places if isinstance(place[-1], int)), None)
        for place, value in [item] if item else places[-1:]:
            for file in self.files:
                for own, written in walk(file.table):
                    if (written is value and own[:-1] == place[:-1]) if item else _is_key(own, place):
                        return file, key_of(own) + key.removeprefix(key_of(place))
        return self.files[0], key


def _leads_to(start: str, key: str) -> bool:
    return re.match(rf"{re.escape(start)}($|[.\[])", key) is not None


def _is_key(own: Place, place: Place) -> bool:
    # The variables of `release_vars` may have moved.
    return own == place or (own[:1], place[:1], own[1:]) == (("release_vars",), ("vars",), place[1:])


def merge_recipe(top: RecipeFile) -> Merged:
    """Merge a recipe with its fragments and with the recipes that it extends."""
    files: list[RecipeFile] = []
    table: _Table = {}
    inherited: _Table = {}
    read: dict[Path, RecipeFile] = {}
    lineage = _lineage(top)
    restore_hash_variable(lineage)
    for recipe in reversed(lineage):
        fragments = _fragments(recipe, read)
        # What was shown of one recipe says nothing of another.
        inherited = {key: value for key, value in table.items() if key != "proof"}
        if "releases" in recipe.table:
            inherited = _without_release_vars(inherited)
        shared: _Table = {}
        table = inherited
        for fragment in fragments:
            shared = _appended(shared, fragment.table)
            if fragment not in files:
                table = _appended(table, fragment.table)
                files.append(fragment)
        table = _replaced(table, shared, recipe.table)
        files.append(recipe)
    return Merged(tuple(reversed(files)), table, inherited)


def _lineage(top: RecipeFile) -> list[RecipeFile]:
    """Return a recipe, then those that it extends."""
    recipes = [top]
    while (parent := recipes[-1].table.get("extends")) and isinstance(parent, str):
        paths = tuple(recipe.path for recipe in recipes)
        try:
            # A recipe may extend the one that it hides, of its own name, and never itself.
            path = find_recipe(parent, paths[-1].parent, paths)
        except UsageError as error:
            raise UsageError(f"{paths[-1]}: extends: {error.message}", error.fix) from None
        recipes.append(recipe_file(path, read_toml(path)))
    return recipes


def _fragments(recipe: RecipeFile, read: dict[Path, RecipeFile]) -> list[RecipeFile]:
    """Return the fragments that a recipe includes at any depth, once each, the innermost first."""
    found: dict[Path, RecipeFile] = {}

    def gather(file: RecipeFile, above: tuple[Path, ...]) -> None:
        names = file.table.get("include", [])
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise UsageError(f"{file.path}: include: expected a list of names.", 'Write it as ["common"].')
        for name in names:
            try:
                path = find_fragment(name, file.path)
            except UsageError as error:
                raise UsageError(f"{file.path}: include: {error.message}", error.fix) from None
            if path in above:
                raise UsageError(f"{file.path}: include: '{name}' leads back to this file.", "Remove it.")
            if path not in read:
                read[path] = recipe_file(path, read_toml(path), is_fragment=True)
            if "extends" in read[path].table:
                raise UsageError(f"{path}: extends: a fragment extends nothing.", "Move it to the recipe.")
            if path not in found:
                gather(read[path], (*above, path))
                found[path] = read[path]

    gather(recipe, (recipe.path,))
    return list(found.values())


def _without_release_vars(table: _Table) -> _Table:
    """Turn `release_vars` into mere defaults, for a recipe that replaces the releases that they were for."""
    rest = dict(table)
    own, variables = rest.pop("release_vars", {}), rest.get("vars", {})
    if not (isinstance(own, dict) and isinstance(variables, dict)):
        return table
    return {
        **rest,
        "vars": {**variables, **{name: value for name, value in own.items() if name not in variables}},
    }


def _appended(base: _Table, own: _Table) -> _Table:
    return _replaced(base, base, own)


def _replaced(base: _Table, shared: _Table, own: _Table) -> _Table:
    """Merge `own` over `base`, key by key. A list replaces that of `base`, and follows that of `shared`."""
    merged = dict(base)
    for key, value in own.items():
        before = shared.get(key)
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _replaced(base[key], before if isinstance(before, dict) else {}, value)
        elif isinstance(value, list) and isinstance(before, list):
            merged[key] = before + value
        else:
            merged[key] = value
    return merged
