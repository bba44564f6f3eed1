"""felloe's toolchain in a workspace, in the place of all that this machine has for compiling."""

import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.execution.executor import SYSTEM_PATH
from felloe.python.build_tools import Ccache, build_tools, build_tools_need
from felloe.python.machine_files import cmake_file, meson_file
from felloe.python.python_config import configure_python, target_variables
from felloe.recipe.cell import BuildTarget
from felloe.system.files import write_script
from felloe.toolchains.base import Toolchain
from felloe.toolchains.drivers import Drivers
from felloe.tools.libraries import pkg_config_folders
from felloe.tools.needs import Need, Role

_CONFIG_PROGRAM = re.compile(r".+[-_]config(\.\w+)?")
# What would bring this machine's compiler or libraries into a build, or keep a backend from asking for a pin.
_HIDDEN = re.compile(
    r"(.+-)?(cc|c\+\+|c89|c99|cpp|gcc|g\+\+|gfortran|clang|clang\+\+|ccache|pkgconf)(-[\d.]+)?"
    rf"|cmake3?|ninja(-build)?|samu|meson|patchelf|{_CONFIG_PROGRAM.pattern}"
)


@dataclass(frozen=True)
class Compilation:
    """All that decides how a build compiles. `programs` are the system's that the recipe asks for."""

    toolchain: Toolchain
    target: BuildTarget
    deployment_target: str
    keep_debug: bool
    programs: tuple[str, ...]
    project: str = field(compare=False)

    def needs(self) -> list[Need]:
        return [build_tools_need(self.target.host)]

    def variables(self, workspace: Workspace) -> dict[str, str]:
        drivers, libraries = workspace.drivers, _libraries(workspace)
        return {
            **drivers.variables(),
            "PATH": workspace.env["PATH"].replace(SYSTEM_PATH, f"{drivers.folder}:{workspace.folder}/system"),
            "PKG_CONFIG": f"{drivers.folder}/pkg-config",
            "PKG_CONFIG_LIBDIR": ":".join(map(str, pkg_config_folders(libraries or drivers.root))),
            "CMAKE_TOOLCHAIN_FILE": str(drivers.root / "toolchain.cmake"),
            "CMAKE_BUILD_PARALLEL_LEVEL": str(workspace.jobs),
        }

    def prepare(self, workspace: Workspace) -> None:
        drivers, libraries, target = workspace.drivers, _libraries(workspace), self.target
        tools = build_tools(workspace)
        self.toolchain.write(drivers.root, workspace.needs, workspace.fetcher)
        # __FILE__ and debug information then name no cache.
        nominal = {workspace.folder: "/build", workspace.python_include: "/python", libraries: "/libraries"}
        flags = [f"-ffile-prefix-map={real}={name}" for real, name in nominal.items() if real]
        drivers.write(
            self.toolchain,
            workspace.base_python,
            libraries=libraries,
            ccache=self.ccache(workspace).command(tools["ccache"], self.toolchain)
            if "ccache" in tools
            else (),
            last_flags=flags if self.keep_debug else [*flags, "-g0"],
        )
        for name, program in {"make": "make", "gmake": "make", "pkg-config": "pkgconf"}.items():
            if found := tools.get(program) or shutil.which(name, path=SYSTEM_PATH):
                (drivers.folder / name).symlink_to(found)
        if libraries:
            _link_config_programs(libraries, drivers, target)
        _link_system_programs(workspace.folder / "system", self.programs)
        sysroot = self.toolchain.sysroot(drivers.root)
        (drivers.root / "toolchain.cmake").write_text(cmake_file(drivers, target, sysroot, libraries))
        (drivers.root / "meson.ini").write_text(meson_file(drivers, target, workspace.python))
        variables = drivers.variables() | target_variables(target)
        configure_python(
            workspace, variables, target.platform if target.cross else None, self.deployment_target
        )

    def settings_for(self, backend: str, workspace: Workspace) -> dict[str, list[str]]:
        """The config settings that give a backend this toolchain, and a folder that is the same each time."""
        if backend == "mesonpy":
            cross = [f"--cross-file={workspace.drivers.root}/meson.ini"] if self.target.cross else []
            folder = str(workspace.tree / ".felloe-build")
            return {"setup-args": cross, "compile-args": [f"-j{workspace.jobs}"], "build-dir": [folder]}
        return {}

    def ccache(self, workspace: Workspace) -> Ccache:
        return Ccache(workspace, self.project)

    def compiled(self, workspace: Workspace) -> int:
        return len(workspace.drivers.noted("compiled")) - self.ccache(workspace).hits()


def _libraries(workspace: Workspace) -> Path | None:
    return workspace.needs.optional_folder(Role.LIBRARIES, workspace.fetcher)


def _link_config_programs(libraries: Path, drivers: Drivers, target: BuildTarget) -> None:
    """pg_config and its kin. Most are shell scripts, which run on any machine."""
    for program in libraries.glob("bin/*"):
        link = drivers.folder / program.name
        if not _CONFIG_PROGRAM.fullmatch(program.name) or link.exists() or not program.is_file():
            continue
        if target.cross and not program.read_bytes().startswith(b"#!"):
            problem = f"is a program for {target.platform}, and cannot run in a cross build."
            write_script(link, f'#!/bin/sh\necho "${{0##*/}} {problem}" >&2\nexit 126\n')
        else:
            link.symlink_to(program)


def _link_system_programs(folder: Path, asked_for: Collection[str]) -> None:
    programs: dict[str, str] = {}
    for parent in filter(os.path.isdir, reversed(SYSTEM_PATH.split(":"))):
        programs |= dict.fromkeys(os.listdir(parent), parent)
    folder.mkdir()
    for name, parent in programs.items():
        # A Mac's file system has no room for two names that differ in case.
        if (name in asked_for or not _HIDDEN.fullmatch(name)) and not os.path.lexists(folder / name):
            os.symlink(f"{parent}/{name}", folder / name)
