"""The external repositories that a recipe replaces."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from felloe.bazel.dependencies import ExternalDependency
from felloe.bazel.embedded import embedded_files
from felloe.bazel.snapshots import mark_as_repository
from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError, UsageError
from felloe.recipe.bazel_tables import Repository
from felloe.system.files import write_atomically, write_script

STUBS = Path(__file__).with_name("stubs")
_OF_BAZEL = re.compile(
    r"bazel_tools$|felloe_|local_config_|local_jdk|remote_?j|rules_|apple_support|build_bazel_"
)
_NOT_LINKED = ("test", "tests", "examples", "docs")


def native_repositories(repositories: Mapping[str, Path]) -> dict[str, Path]:
    """Those that offer C or C++ headers. Unlike the objects on disk, that does not depend on any cache."""
    return {
        name: path for name, path in repositories.items() if not _OF_BAZEL.match(name) and _has_header(path)
    }


def _has_header(repository: Path) -> bool:
    for _, folders, files in os.walk(repository):
        folders[:] = [folder for folder in folders if folder not in _NOT_LINKED]
        if any(name.endswith((".h", ".hh", ".hpp")) for name in files):
            return True
    return False


def write_repositories(workspace: Workspace, dependencies: Iterable[ExternalDependency], bazel: Path) -> None:
    (folder := workspace.folder / "repositories").mkdir()
    for dependency in dependencies:
        if dependency.is_stub:
            shutil.copytree(STUBS / dependency.name, folder / dependency.name)
            if dependency.name == "platforms":
                for name, content in embedded_files(bazel, "platforms/").items():
                    if "/" in name:  # Its top package would need rules_license.
                        write_atomically(folder / dependency.name / name, content)
        if dependency.content:
            _write_repository(folder / dependency.name, dependency.key, dependency.content, workspace)


def _write_repository(folder: Path, key: str, repository: Repository, workspace: Workspace) -> None:
    tree = workspace.tree
    if repository.source:
        workspace.sources[f"@{folder.name}"].unpack(folder, workspace.fetcher)
    elif repository.path:
        if not (tree / repository.path).is_dir():
            raise UsageError(f"{key}.path: {repository.path} is not a folder.", "Correct the recipe.")
        shutil.copytree(tree / repository.path, folder)
    files = dict(repository.files)
    if repository.build_file:
        if not (tree / repository.build_file).is_file():
            raise FelloeError(f"The source has no {repository.build_file}.", f"Correct {key}.build_file.")
        files["BUILD.bazel"] = (tree / repository.build_file).read_text(encoding="utf-8", errors="replace")
    mark_as_repository(folder)
    for name, text in files.items():
        if not (folder / name).parent.resolve().is_relative_to(folder):
            raise UsageError(f"{key}.files: {name} leads out of its folder.", "Correct the recipe.")
        write_script(folder / name, text)
