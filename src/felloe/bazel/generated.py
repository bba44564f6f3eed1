"""The repositories that felloe generates from templates/: its toolchains, and the cell's Python headers."""

import json
from collections.abc import Mapping
from pathlib import Path

import jinja2

from felloe.bazel.features import Feature, has
from felloe.bazel.mode import Mode
from felloe.builders.workspace import Workspace
from felloe.system.files import walk_files, write_script
from felloe.targets import Target
from felloe.toolchains.base import Toolchain
from felloe.versions import python_number

TOOLCHAIN_REPOSITORY = "felloe_toolchain"
_CONTENT_HASH = "content-hash"
_TEMPLATES = Path(__file__).with_name("templates")
PYTHON_REPOSITORY = "felloe_python"


def write_toolchain_repository(
    folder: Path,
    toolchains: Mapping[str, Toolchain],
    version: str,
    workspace: Workspace,
    *,
    lists_every_file: bool,
) -> None:
    """Each toolchain gets a folder named for its role.

    Its thousands of files, as inputs of each action, cost Bazel more than all its other work. So unless
    `lists_every_file`, one file with their hash stands for them.
    """
    for role, toolchain in toolchains.items():
        toolchain.write(folder / role, workspace.needs, workspace.fetcher)
        (folder / role / _CONTENT_HASH).write_text(toolchain.content_hash(folder / role, workspace.needs))
    write_from_templates(
        folder,
        toolchains=[
            {key: json.dumps(value) for key, value in _attributes(role, toolchain, lists_every_file).items()}
            for role, toolchain in toolchains.items()
        ],
        constraints=json.dumps(
            {role: _constraints(toolchain.platform) for role, toolchain in toolchains.items()}
        ),
        on_mac=toolchains["host"].platform.uses_xcode,
        own_rules=has(version, Feature.OWN_CXX_RULES),
        own_library=has(version, Feature.OWN_TOOLCHAIN_LIBRARY),
    )


def _constraints(platform: Target) -> list[str]:
    return [f"@platforms//os:{platform.bazel_os}", f"@platforms//cpu:{platform.gnu_arch}"]


def _attributes(role: str, toolchain: Toolchain, lists_every_file: bool) -> dict[str, object]:
    platform, commands = toolchain.platform, toolchain.commands()
    return {
        "role": role,
        "cpus": [*dict.fromkeys((platform.bazel_cpu, platform.old_bazel_cpu))],
        "libc": platform.bazel_libc,
        "compiler": commands.family,
        "compile_flags": commands.compile_flags,
        "cxx_flags": commands.cxx_flags,
        "link_flags": commands.link_flags,
        "library_link_flags": commands.library_link_flags,
        "compile_files": commands.compile_files if lists_every_file else [_CONTENT_HASH],
        "link_files": commands.link_files if lists_every_file else [_CONTENT_HASH],
        "system_includes": commands.system_includes,
    }


def write_from_templates(folder: Path, **names: object) -> None:
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    for name, _ in walk_files(_TEMPLATES / folder.name):
        template = environment.from_string((_TEMPLATES / folder.name / name).read_text("utf-8"))
        write_script(folder / name.removesuffix(".j2"), template.render(names))
    write_script(folder / "WORKSPACE", "")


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
