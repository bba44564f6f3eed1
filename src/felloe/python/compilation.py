"""felloe's toolchain in a workspace, in the place of all that this machine has for compiling."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError
from felloe.execution.executor import SYSTEM_PATH
from felloe.python.build_tools import Ccache, build_tools, build_tools_need
from felloe.python.machine_files import cmake_file, meson_file
from felloe.python.parallel import connect_setuptools
from felloe.python.python_config import configure_python, target_variables
from felloe.python.target_machine import CONFIG_PROGRAM, TargetMachine
from felloe.recipe.cell import BuildTarget
from felloe.system.report import listed
from felloe.toolchains.base import Toolchain
from felloe.tools.emulators.choice import emulator_of
from felloe.tools.libraries import pkg_config_folders
from felloe.tools.needs import Need, Role
from felloe.tools.target_headers import python_libraries

_OLD_API = Path(__file__).with_name("old_api")
# What would bring this machine's compiler or libraries into a build, or keep a backend from asking for a pin.
_HIDDEN = re.compile(
    r"(.+-)?(cc|c\+\+|c89|c99|cpp|gcc|g\+\+|gfortran|clang|clang\+\+|ccache|pkgconf)(-[\d.]+)?"
    rf"|cmake3?|ninja(-build)?|samu|meson|patchelf|{CONFIG_PROGRAM.pattern}"
)


class NeedsAvx(FelloeError):
    """Some modules would crash on a CPU without AVX. `sources` are their files in the tree."""

    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Compilation:
    """All that decides how a build compiles. `programs` are the system's that the recipe asks for."""

    toolchain: Toolchain
    target: BuildTarget
    deployment_target: str
    keep_debug: bool
    programs: tuple[str, ...]
    project: str = field(compare=False)
    old_python_api: bool = False
    baseline_sources: tuple[str, ...] = ()
    allow_avx: bool = False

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
            "CARGO_MAKEFLAGS": workspace.jobserver.makeflags,
        }

    def prepare(self, workspace: Workspace, other_folders: Mapping[Path, str] = {}) -> None:
        """Write the compilers. `other_folders` hold sources too, and have what a binary calls each."""
        drivers, libraries, target = workspace.drivers, _libraries(workspace), self.target
        tools = build_tools(workspace)
        self.toolchain.write(drivers.root, workspace.needs, workspace.fetcher)
        self.toolchain.fit_to_source(drivers.root, workspace.tree)
        to_link = python_libraries(workspace.needs, target, workspace.fetcher)
        # __FILE__ and debug information then name no cache.
        nominal = {workspace.folder: "/build", workspace.python_include: "/python", libraries: "/libraries"}
        renamed = [*nominal.items(), *other_folders.items()]
        flags = [f"-ffile-prefix-map={real}={name}" for real, name in renamed if real]
        if self.old_python_api:
            shutil.copytree(_OLD_API, drivers.root / _OLD_API.name)
        drivers.write(
            self.toolchain,
            workspace.base_python,
            libraries=libraries,
            ccache=self.ccache(workspace).command(tools["ccache"], self.toolchain)
            if "ccache" in tools
            else (),
            linked_folders={
                workspace.python_include: "python",
                **({libraries: "library"} if libraries else {}),
            },
            first_flags=[f"-I{drivers.root / _OLD_API.name}"] if self.old_python_api else [],
            baseline_sources=[workspace.tree.resolve() / name for name in self.baseline_sources],
            last_flags=flags if self.keep_debug else [*flags, "-g0"],
            python_libraries=to_link,
        )
        for name, program in {"make": "make", "gmake": "make", "pkg-config": "pkgconf"}.items():
            if found := tools.get(program) or shutil.which(name, path=SYSTEM_PATH):
                (drivers.folder / name).symlink_to(found)
        _link_system_programs(workspace.folder / "system", self.programs)
        sysroot = self.toolchain.sysroot(drivers.root)
        emulator = self._emulator(workspace, sysroot)
        TargetMachine(target, sysroot, libraries, emulator).show(workspace)
        cmake = cmake_file(drivers, target, sysroot, libraries, emulator, to_link)
        (drivers.root / "toolchain.cmake").write_text(cmake)
        (drivers.root / "meson.ini").write_text(meson_file(drivers, target, workspace.python, emulator))
        connect_setuptools(workspace)
        if script := self.toolchain.python_script():
            workspace.preload("_felloe_toolchain", script)
        variables = drivers.variables() | target_variables(target, to_link)
        configure_python(
            workspace, variables, target.platform if target.cross else None, self.deployment_target
        )

    def _emulator(self, workspace: Workspace, sysroot: Path | None) -> list[str]:
        """Return the words that go before a program of the target, if it needs any and can be run."""
        emulator = emulator_of(self.target)
        return (
            emulator.words_for_build(sysroot, workspace.needs, workspace.fetcher)
            if emulator and sysroot
            else []
        )

    def refuse_link(self, workspace: Workspace, output: Iterable[str]) -> None:
        """After a failure, raise a clearer error if the toolchain cannot use one of the libraries."""
        if libraries := _libraries(workspace):
            self.toolchain.refuse_link(output, libraries)

    def sources(self, workspace: Workspace) -> list[Path]:
        """After a build, return the files that it compiled."""
        made = (line.split("\t")[2:] for line in workspace.drivers.noted("made"))
        sources = (Path(source).resolve() for sources in made for source in sources)
        folder = workspace.folder.resolve()
        return [path for path in sources if path.is_relative_to(folder) and path.is_file()]

    def require_baseline(self, workspace: Workspace) -> None:
        """Refuse a module that has no file for an older CPU, and so cannot choose its code as it runs."""
        modules = {} if self.allow_avx else workspace.drivers.modules_for_avx()
        if not modules:
            return
        names = listed(sorted({os.path.basename(path) for path in modules}))
        error = NeedsAvx(
            f"Every file of {names} is compiled for AVX or later, so it would crash on an older CPU.",
            "If that is meant, say in the recipe, under [compiler]: allow_avx = true",
        )
        paths = (source for sources in modules.values() for source in sources)
        error.sources = tuple(sorted({os.path.relpath(path, workspace.tree.resolve()) for path in paths}))
        raise error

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
        asked = [*workspace.drivers.noted("compiled"), *workspace.drivers.noted("foreseen")]
        return len(asked) - self.ccache(workspace).hits()


def _libraries(workspace: Workspace) -> Path | None:
    return workspace.needs.optional_folder(Role.LIBRARIES, workspace.fetcher)


def _link_system_programs(folder: Path, asked_for: Collection[str]) -> None:
    programs: dict[str, str] = {}
    for parent in filter(os.path.isdir, reversed(SYSTEM_PATH.split(":"))):
        programs |= dict.fromkeys(os.listdir(parent), parent)
    folder.mkdir()
    for name, parent in programs.items():
        # A Mac's file system has no room for two names that differ in case.
        if (name in asked_for or not _HIDDEN.fullmatch(name)) and not os.path.lexists(folder / name):
            os.symlink(f"{parent}/{name}", folder / name)
