"""Where recipes are looked for."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from felloe.errors import UsageError, suggest
from felloe.system.home import expand_home

FILE_NAME = "recipe.toml"
FRAGMENT_NAME = "fragment.toml"
_SHARED = "_shared"


def bundled_folder() -> Path:
    package = Path(__file__).parents[1]
    installed = package / "bundled" / "recipes"
    return installed if installed.is_dir() else package.parents[1] / "recipes"


def _recipe_folders() -> list[Path]:
    named = [expand_home(part) for part in os.environ.get("FELLOE_RECIPES", "").split(os.pathsep) if part]
    return [*named, Path("recipes"), bundled_folder()]


def _recipe_files() -> list[Path]:
    return [path.resolve() for folder in _recipe_folders() for path in sorted(folder.glob(f"*/{FILE_NAME}"))]


def available_recipes() -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in _recipe_files():
        found.setdefault(path.parent.name, path)
    return dict(sorted(found.items()))


def find_recipe(name: str, base: Path = Path(), but_not: tuple[Path, ...] = ()) -> Path:
    """Find a recipe's file by its name, or by its path from `base`."""
    if os.sep not in name:
        for path in _recipe_files():
            if _normal(path.parent.name) == _normal(name) and path not in but_not:
                return path
    given = base / expand_home(name)
    file = given / FILE_NAME if os.path.isdir(given) else given
    if os.path.isfile(file) and file.resolve() not in but_not:
        return file.resolve()
    raise UsageError(f"No recipe '{name}'.", suggest(name, available_recipes()))


def find_fragment(name: str, including: Path) -> Path:
    """Find the file that an `include` names. The nearest wins, so a user's changes no bundled recipe."""
    home, folders = including.parent, [including.parent]
    if os.sep not in name:
        nearest = home.parent if home.parent.name == _SHARED else home.parent / _SHARED
        folders += [nearest, *(folder / _SHARED for folder in _recipe_folders())]
    for given in (folder / expand_home(name) for folder in folders):
        for path in (given,) if name.endswith(".toml") else (Path(f"{given}.toml"), given / FRAGMENT_NAME):
            # A fragment may include the one that it hides.
            if os.path.isfile(path) and path.resolve() != including:
                return path.resolve()
    known = [path.stem for folder in folders[1:] for path in sorted(folder.glob("*.toml"))]
    known += [path.parent.name for folder in folders for path in sorted(folder.glob(f"*/{FRAGMENT_NAME}"))]
    fix = suggest(name, dict.fromkeys(known)) if known else "Give its path from this file's folder."
    raise UsageError(f"No fragment '{name}'.", fix)


def parameters_of_all() -> dict[str, str]:
    """Return the help of every recipe's parameters, unvalidated, so that a broken recipe stops nothing."""
    found: dict[str, str] = {}
    for name, path in available_recipes().items():
        with suppress(UsageError, OSError, ValueError, AttributeError, KeyError, TypeError, RecursionError):
            parameters = _parameters_in(path)
            found |= {
                key: f"({name}) {table['help']}" for key, table in parameters.items() if key.isidentifier()
            }
    return found


def _parameters_in(path: Path, depth: int = 4) -> dict[str, Any]:
    """The `parameters` of a file and of its fragments, which `depth` keeps from going in a circle."""
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    found: dict[str, Any] = {}
    for name in table.get("include", ()) if depth else ():
        found |= _parameters_in(find_fragment(name, path), depth - 1)
    return found | {key: found.get(key, {}) | own for key, own in table.get("parameters", {}).items()}


def _normal(name: str) -> str:
    return name.lower().replace("_", "-")
