"""A toolchain as the programs and variables that setuptools, make and autoconf expect."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from felloe.system.files import write_script
from felloe.toolchains.base import Toolchain, with_root
from felloe.tools.libraries import header_folders
from felloe.tools.scripts import script_text

_NAMES = {"gcc": {"cc": "gcc", "c++": "g++"}, "clang": {"cc": "clang", "c++": "clang++"}}


@dataclass(frozen=True)
class Drivers:
    """The programs in `folder` that run the toolchain in `root`, and note what they do in `journal`."""

    root: Path
    journal: Path

    @property
    def folder(self) -> Path:
        return self.root / "drivers"

    @property
    def fortran_compiler(self) -> Path:
        """Where a build that has Fortran puts that compiler, before `write`."""
        return self.root / "bin" / "gfortran"

    @property
    def fortran_runtime(self) -> Path:
        """The folder of that compiler's shared libraries."""
        return self.root / "fortran-runtime"

    def variables(self) -> dict[str, str]:
        cc, cxx = f"{self.folder}/cc", f"{self.folder}/c++"
        linkers = {"LDSHARED": f"{cc} -shared", "LDCXXSHARED": f"{cxx} -shared"}
        return {"CC": cc, "CXX": cxx, "AR": f"{self.folder}/ar", "RANLIB": f"{self.folder}/ranlib", **linkers}

    def write(
        self,
        toolchain: Toolchain,
        python: Path,
        *,
        libraries: Path | None = None,
        ccache: Sequence[str] = (),
        linked_folders: Mapping[Path, str] = {},
        first_flags: Sequence[str] = (),
        last_flags: Sequence[str] = (),
        baseline_sources: Sequence[Path] = (),
        python_libraries: Sequence[Path] = (),
    ) -> None:
        """Write the programs. `python` runs the compilers' drivers, and `ccache` goes before each compile.

        `linked_folders` lie outside the workspace, and hold headers. Each has the name of its link here.
        """
        commands, root = toolchain.commands(), str(self.root)
        flags = {
            "first": [*first_flags, *with_root(commands.compile_flags, root)],
            "c++": with_root(commands.cxx_flags, root),
            "last": [*last_flags],
            "link": with_root(toolchain.driver_link_flags(), root),
            "library": [*commands.library_link_flags],
            "program": [],
        }
        if libraries:
            flags["last"] += [f"-isystem{folder}" for folder in header_folders(libraries)]
            flags["link"].insert(0, f"-L{libraries}/lib")
            flags["program"] = [f"-Wl,-rpath,{libraries}/lib"]
        links = {str(folder): f"{root}/{name}-files" for folder, name in linked_folders.items()}
        for folder, link in links.items():
            Path(link).symlink_to(folder)
        if self.fortran_compiler.exists():
            flags["link"].append(f"-L{self.fortran_runtime}")
            flags["program"].append(f"-Wl,-rpath,{self.fortran_runtime}")
            if toolchain.platform != toolchain.host:  # A cross linker looks for an -rpath in its sysroot.
                flags["program"].append(f"-Wl,-rpath-link,{self.fortran_runtime}")
        settings = {
            "is_cxx": False,
            "is_zig": commands.is_zig,
            "compiler": f"{root}/bin/gcc",
            "ccache": [*ccache],
            "header_links": links,
            "flags": flags,
            "hidden_functions": toolchain.functions_to_hide(),
            "libraries": str(libraries or ""),
            "journal": str(self.journal),
            "baseline_sources": [*map(str, baseline_sources)],
        }
        drivers: dict[tuple[str, ...], dict[str, object]] = {}
        for role, alias in _NAMES[commands.family].items():
            drivers[role, alias, _NAMES["gcc"][role]] = settings | {"is_cxx": role == "c++"}
        if self.fortran_compiler.exists():
            # It finds modules and INCLUDE files only by -I. ccache does not know the modules that it writes.
            last = [*last_flags, *([f"-I{libraries}/include"] if libraries else [])]
            drivers["gfortran", "f95"] = settings | {
                "compiler": str(self.fortran_compiler),
                "ccache": [],
                "flags": flags | {"first": [], "last": last},
            }
        for names, arguments in drivers.items():
            script = self.root / f"{names[0]}.py"
            write_script(script, script_text("driver", **arguments))
            if front := toolchain.front_script(self.root, script, python_libraries):
                script = self.root / f"{names[0]}-front.py"
                write_script(script, front)
            for name in names:
                self._forward(name, python, "-I", "-S", script)
        for name in commands.programs.keys() - {"gcc"}:
            self._forward(name, self.root / "bin" / name)

    def noted(self, event: str) -> list[str]:
        """Return each source that was `compiled`, or flag that was `dropped`, other than in probes."""
        text = self.journal.read_text(errors="replace") if self.journal.exists() else ""
        lines = (line.partition(" ") for line in text.splitlines())
        return [subject for kind, _, subject in lines if kind == event]

    def modules_for_avx(self) -> dict[str, list[str]]:
        """Return each library whose every object is compiled for AVX or later, with their sources."""
        made = (line.split("\t") for line in self.noted("made"))
        # By object: its sources, or None if it runs on any CPU.
        sources = {path: rest if level == "avx" else None for level, path, *rest in made}
        modules = {}
        for library, *inputs in (line.split("\t") for line in self.noted("linked")):
            parts = [sources.get(path) for path in inputs]
            if parts and all(parts):
                modules[library] = [source for part in parts for source in part or ()]
        return modules

    def _forward(self, name: str, *words: str | Path) -> None:
        write_script(self.folder / name, f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
