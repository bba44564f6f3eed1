"""A repository that gives rules_python the headers of the cell's Python, and refuses those of any other."""

from pathlib import Path

from felloe.bazel.features import Feature, has
from felloe.bazel.mode import Mode
from felloe.bazel.starlark import write_from_templates
from felloe.builders.workspace import Workspace
from felloe.versions import python_number

PYTHON_REPOSITORY = "felloe_python"


def write_python_repository(
    folder: Path, python: str, version: str, mode: Mode, workspace: Workspace
) -> None:
    write_from_templates(
        folder,
        python=python_number(python),
        bzlmod=mode is Mode.BZLMOD,
        own_rules=has(version, Feature.OWN_CXX_RULES),
    )
    (folder / "headers" / "include").symlink_to(workspace.python_include)
