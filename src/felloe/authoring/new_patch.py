"""A shell's edits as a patch file, and the recipe's entry for it."""

import os
import re
import tomllib
from pathlib import Path

import felloe
from felloe.errors import UsageError
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.lookup import FILE_NAME
from felloe.recipe.model import SCHEMA
from felloe.recipe.toml_text import toml_value, with_tables_appended
from felloe.system.files import write_atomically, write_users_file
from felloe.system.formats import read_text, read_toml


class NewPatch:
    """A patch to be added to a recipe. All that could refuse it is checked before any editing."""

    def __init__(self, loaded: LoadedRecipe, name: str, reason: str) -> None:
        self.loaded, self.reason = loaded, " ".join(reason.split())
        if not re.fullmatch(r"\w[\w.-]{0,100}", name, re.ASCII) or name.endswith(".toml"):
            raise UsageError(f"--save cannot be '{name}'.", "Give a plain name, such as include-cstdint.")
        if not self.reason.strip("# "):
            raise UsageError("A patch says why it is needed.", "Add --reason TEXT.")
        self.recipe_file = loaded.path
        if loaded.path.is_relative_to(Path(felloe.__file__).resolve().parent):
            # An upgrade would wipe what is written beside an installed recipe, so a local one extends it.
            self.recipe_file = Path("recipes", loaded.path.parent.name, FILE_NAME).absolute()
            if self.recipe_file.exists():
                raise UsageError(
                    f"{loaded.path} is part of felloe, and {self.recipe_file} is taken.",
                    "Open the shell on a recipe of your own that extends it.",
                )
        shared = loaded.patch_folders()[0]
        is_own = self.recipe_file == loaded.path
        folder = shared if is_own and shared.is_dir() else self.recipe_file.parent / "patches"
        self.path = folder / (name if name.endswith((".patch", ".diff")) else f"{name}.patch")
        for place in (folder, *loaded.patch_folders(), loaded.path.parent):
            self._require_new(place / self.path.name)
        self._recipe_with_entry("")

    def save(self, diff: bytes, release: str) -> None:
        text = self._recipe_with_entry(release)
        self._require_new(self.path)
        write_atomically(self.path, f"# {self.reason}\n\n".encode(errors="replace") + diff)
        try:
            write_users_file(self.recipe_file, text)
        except OSError:
            self.path.unlink()
            raise

    @staticmethod
    def _require_new(path: Path) -> None:
        if os.path.lexists(path):
            raise UsageError(f"{path} exists already.", "Choose another name.")

    def _recipe_with_entry(self, release: str) -> str:
        loaded = self.loaded
        if self.recipe_file.exists():
            read_toml(self.recipe_file)  # It may have been edited while the shell was open.
            text = read_text(self.recipe_file)
        else:
            text = f"schema = {SCHEMA}\nextends = {toml_value(loaded.path.parent.name)}\n"
        entry: dict[str, object] = {"file": self.path.name}
        if len(loaded.recipe.releases) > 1:
            entry["when"] = {"release": release}  # It has been seen to apply to this one only.
        # A list replaces the one that it inherits, so that one has to be repeated.
        has_list = "patches" in tomllib.loads(text)
        base = loaded.merged.inherited if self.recipe_file == loaded.path else loaded.merged.table
        inherited = [] if has_list else base.get("patches", [])
        return with_tables_appended(text, "patches", [*inherited, entry])
