"""Loads a recipe: merges its files, checks them against the model, and finds the files that it names."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from felloe.errors import UsageError, suggest
from felloe.recipe.document import Place, RecipeFile, is_conditional, is_template_file, key_of, walk
from felloe.recipe.lookup import FILE_NAME, FRAGMENT_NAME, find_recipe
from felloe.recipe.merging import Merged, merge_recipe
from felloe.recipe.model import Condition, ConditionalItem, Recipe, Table, TemplateFile
from felloe.recipe.upgrade import recipe_file, sources_of, write_out_defaults
from felloe.system.formats import convert, read_text, read_toml


class MissingFile(UsageError):
    """A recipe names a file that is not beside it."""


@dataclass(frozen=True)
class RecipeFiles:
    """The files that a recipe is written in, and those beside them."""

    merged: Merged

    @property
    def path(self) -> Path:
        return self.merged.files[0].path

    def file(self, name: str, key: str) -> Path:
        """Find a file that the recipe names at `key`, beside it or beside what it includes or extends."""
        return self._find(name, key, [file.path.parent for file in self.merged.files])

    def patch_folders(self) -> list[Path]:
        return [folder for file in self.merged.files for folder in _patch_folders(file)]

    def patch_file(self, name: str, key: str) -> Path:
        return self._find(
            name, key, [*self.patch_folders(), *(file.path.parent for file in self.merged.files)]
        )

    def where(self, key: str) -> str:
        """Return a key of the merged recipe as its author wrote it, after its file if that is a fragment."""
        file, own = self.merged.origin(key)
        return f"{file.path}: {own}" if file.is_fragment else own

    def error(self, key: str, message: str, fix: str = "") -> UsageError:
        """Return an error about a key, which names the file that the key was written in."""
        return UsageError(f"{self.path}: {self.where(key)}: {message}", fix)

    def _find(self, name: str, key: str, folders: list[Path]) -> Path:
        for folder in folders:
            if os.path.exists(folder / name):
                return folder / name
        present = [path.name for folder in folders for path in sorted(folder.glob("*"))]
        raise MissingFile(
            f"{self.path}: {key}: no file '{name}' in {' or '.join(map(str, dict.fromkeys(folders)))}.",
            suggest(name, [other for other in present if other not in (FILE_NAME, FRAGMENT_NAME)]),
        )


@dataclass(frozen=True)
class LoadedRecipe(RecipeFiles):
    """A recipe that fits the model, with its templates still to be rendered."""

    recipe: Recipe
    # The conditions of list items, by keys such as `build.requires[2]`. The model has the items' values.
    conditions: Mapping[str, Condition]
    # The record of each remedy by which `recipe` differs from its files.
    remedies: tuple[dict[str, Any], ...] = ()
    # The pins of the set that it is built for, as NAME==VERSION, which its build requirements follow.
    set_pins: tuple[str, ...] = ()
    # Whether the set ties its package to one index, so that no other may hear its name.
    has_own_index: bool = False

    def is_draft_in(self, store: Path) -> bool:
        """Return whether felloe wrote it, for a package that has no recipe."""
        return self.path.resolve().is_relative_to(store.resolve())


def load_recipe(name: str, *, table: dict[str, Any] | None = None) -> LoadedRecipe:
    """Load a recipe by its name or path. `table` stands in for its own file, to try an edit before saving."""
    path = find_recipe(name)
    files = RecipeFiles(merge_recipe(recipe_file(path, read_toml(path) if table is None else table)))
    _refuse_ambiguous_files(files)
    conditions: dict[str, Condition] = {}
    plain = _plain(files.merged.table, (), files, conditions)
    write_out_defaults(plain, [file.schema for file in files.merged.files if not file.is_fragment])
    for location in sources_of(plain):
        if "git" not in location:
            location.setdefault("sha256", "{{ release.sha256 }}")
    return LoadedRecipe(files.merged, _convert(plain, Recipe, (), files), conditions)


def _patch_folders(file: RecipeFile) -> list[Path]:
    home = file.path.parent
    beside_recipes = [] if file.path.name == FRAGMENT_NAME else [home.parent.parent / "patches" / home.name]
    return [*beside_recipes, home / "patches"]


def _plain(value: Any, place: Place, files: RecipeFiles, conditions: dict[str, Condition]) -> Any:
    """Copy a value in the model's shape: conditional items become their values, and files their text."""
    if place and isinstance(place[-1], int) and is_conditional(value):
        if place[0] == "parameters" or place[:-1] == ("releases",) or "when" in place:
            problem = "this list is the same for every cell, so its items take no condition."
            raise files.error(key_of(place), problem, "Rule cells out with a case that is `unsupported`.")
        item = _convert(value, ConditionalItem, place, files)
        conditions[key_of(place)], value = item.when, item.value
    if is_template_file(place, value):
        return read_text(files.file(_convert(value, TemplateFile, place, files).template, key_of(place)))
    if isinstance(value, dict):
        return {name: _plain(item, (*place, name), files, conditions) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, (*place, number), files, conditions) for number, item in enumerate(value)]
    return value


def _convert(table: object, model: type[Table], place: Place, files: RecipeFiles) -> Any:
    """Validate the part at a place. An error names the file that holds the mistake."""
    try:
        return convert(table, model, "")
    except UsageError as error:
        parts = re.fullmatch(r": (?:([\w.\[\]]+): )?(.*)", error.message, re.DOTALL)
        assert parts
        key, problem = ".".join(filter(None, (key_of(place), parts[1]))), parts[2]
        if unknown := re.fullmatch(r"unknown key '(\w+)'\.", problem):
            where = files.where(f"{key}.{unknown[1]}".lstrip(".")).removesuffix(unknown[1]).rstrip(".: ")
        else:
            where = key and files.where(key)
        raise UsageError(": ".join(filter(None, (str(files.path), where, problem))), error.fix) from None


def _refuse_ambiguous_files(files: RecipeFiles) -> None:
    """Refuse a list that names two different files alike, since both would find the same one."""
    if not any(file.is_fragment for file in files.merged.files):
        return
    places: dict[tuple[Place, str], list[Place]] = {}
    for place, value in walk(files.merged.table):
        match place:
            case (*_, "patches", int(), "file") | ("build" | "test", "files", int()) if isinstance(
                value, str
            ):
                whole_list = place[:-2] if place[-1] == "file" else place[:-1]
                places.setdefault((whole_list, value), []).append(place)
    for (whole_list, name), uses in places.items():
        found: dict[str, None] = {}
        for use in uses if len(uses) > 1 else ():
            file, _ = files.merged.origin(key_of(use))
            folders = [*(_patch_folders(file) if whole_list[-1] == "patches" else ()), file.path.parent]
            present = [str(folder / name) for folder in folders if os.path.exists(folder / name)]
            found.update(dict.fromkeys(present[:1]))
        if len(found) > 1:
            problem = f"{' and '.join(found)} have the same name."
            raise UsageError(f"{files.path}: {key_of(whole_list)}: {problem}", "Rename one of them.")
