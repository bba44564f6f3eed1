"""What a build's Python says when it is asked how to compile."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.recipe.cell import BuildTarget
from felloe.targets import Target
from felloe.tools import pythons
from felloe.tools.scripts import script_text

# The file that appears in a workspace once the project has asked which system it is on.
ASKED = "tmp/asked-for-platform"


def configure_python(
    workspace: Workspace,
    variables: Mapping[str, str] = {},
    seen_as: Target | None = None,
    deployment_target: str = "",
) -> None:
    """Make it give the target's headers and these variables. The project's scripts see `seen_as`."""
    text = script_text(
        "target_python",
        include=str(workspace.python_include),
        variables=dict(variables),
        sys_platform=seen_as.sys_platform if seen_as else "",
        os_name=seen_as.os_name if seen_as else "",
        answers=seen_as.python_answers(deployment_target or seen_as.deployment_target("14.0"))
        if seen_as
        else {},
        stable_abi_suffix=seen_as.stable_abi_suffix if seen_as else "",
        asked=str(workspace.folder / ASKED),
        project=[str(workspace.tree), str(workspace.folder / "stage")],
    )
    workspace.preload("_felloe_target", text)


def target_variables(target: BuildTarget, libraries: Sequence[Path] = ()) -> dict[str, str]:
    """In place of conda's own, which name its compiler and the folders of Python's dependencies."""
    suffix, platform = pythons.extension_suffix(target.python, target.platform), target.platform
    to_link = {}
    if libraries:
        to_link = {
            "LIBDIR": str(libraries[0].parent),
            **dict.fromkeys(("LDLIBRARY", "LIBRARY"), libraries[0].name),
        }
    return {
        **to_link,
        "CFLAGS": "-O2 -DNDEBUG -fno-strict-overflow",
        **dict.fromkeys(("CPPFLAGS", "LDFLAGS", "LIBPC"), ""),
        "EXT_SUFFIX": suffix,
        "SOABI": suffix.split(".")[1],
        "MULTIARCH": platform.multiarch,
        "HOST_GNU_TYPE": platform.gnu_triple,
    }
