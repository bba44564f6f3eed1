"""Files that a step is given, which stand for their content in its key."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from felloe.bazel.repositories import STUBS
from felloe.recipe.loader import LoadedRecipe
from felloe.system.files import copy_file, fingerprint


@dataclass(frozen=True)
class Files:
    """Files by the names that a step will see them under. In a key, they stand for their content."""

    paths: Mapping[str, Path]

    @property
    def identity(self) -> object:
        return {name: fingerprint(path) for name, path in sorted(self.paths.items())}

    def copy_to(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, path in self.paths.items():
            copy_file(path, folder / name)


def recipe_files(loaded: LoadedRecipe, names: Sequence[str], key: str) -> Files:
    """Those that a key names, with all in any folder that it names. Links are followed."""
    paths = {}
    for name in names:
        if not (path := loaded.file(name, key)).is_dir():
            paths[name] = path
        for parent, folders, files in os.walk(path, followlinks=True):
            here = Path(parent)
            above = {folder.resolve() for folder in (here, *here.parents)}
            folders[:] = [
                folder
                for folder in folders
                if folder != "__pycache__" and (here / folder).resolve() not in above
            ]
            paths |= {f"{name}/{(here / file).relative_to(path)}": here / file for file in files}
    if broken := [name for name, path in paths.items() if not path.is_file()]:
        raise loaded.error(
            key, f"{broken[0]} is not a file, or links to none.", "Remove it, or correct the link."
        )
    return Files(paths)


def provide_recipe_files(files: Files, work: Path) -> None:
    """Fill `paths.recipe` and `paths.stubs`. Commands see copies, so that they read nothing outside a key."""
    shutil.copytree(STUBS, work / "stubs", dirs_exist_ok=True)
    files.copy_to(work / "recipe")


@dataclass(frozen=True)
class ArtifactFile:
    """In a key it stands for its name and bytes, so a change that gives the same file stops there."""

    path: Path
    sha256: str

    @property
    def identity(self) -> object:
        return self.path.name, self.sha256
