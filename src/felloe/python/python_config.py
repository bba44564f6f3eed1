"""What a build's Python says when it is asked how to compile."""

from collections.abc import Mapping

from felloe.builders.workspace import Workspace
from felloe.recipe.cell import BuildTarget
from felloe.tools import pythons
from felloe.tools.scripts import script_text


def configure_python(
    workspace: Workspace, variables: Mapping[str, str] = {}, system: Mapping[str, str] = {}
) -> None:
    """It gives the target's headers and these sysconfig variables. The project's scripts see `system`."""
    site = next(workspace.folder.glob("env/lib/python*/site-packages"))
    text = script_text(
        "target_python",
        include=str(workspace.python_include),
        variables=dict(variables),
        system=dict(system),
        project=[str(workspace.tree), str(workspace.folder / "stage")],
    )
    (site / "_felloe_target.py").write_text(text)
    (site / "_felloe_target.pth").write_text("import _felloe_target\n")


def target_variables(target: BuildTarget) -> dict[str, str]:
    """In place of conda's own, which name its compiler and the folders of Python's dependencies."""
    suffix, platform = pythons.extension_suffix(target.python, target.platform), target.platform
    is_mac = platform.os == "macos"
    return {
        "CFLAGS": "-O2 -DNDEBUG -fno-strict-overflow",
        **dict.fromkeys(("CPPFLAGS", "LDFLAGS", "LIBPC"), ""),
        "EXT_SUFFIX": suffix,
        "SOABI": suffix.split(".")[1],
        "MULTIARCH": "darwin" if is_mac else f"{platform.arch}-linux-gnu",
        "HOST_GNU_TYPE": f"{platform.gnu_arch}-{'apple-darwin' if is_mac else 'conda-linux-gnu'}",
    }
