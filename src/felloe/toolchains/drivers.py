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
        for role, alias in _NAMES[commands.family].items():
            text = script_text(
                "driver",
                is_cxx=role == "c++",
                is_zig=commands.is_zig,
                compiler=f"{root}/bin/gcc",
                ccache=[*ccache],
                header_links=links,
                flags=flags,
                hidden_functions=toolchain.functions_to_hide(),
                libraries=str(libraries or ""),
                journal=str(self.journal),
                baseline_sources=[*map(str, baseline_sources)],
            )
            script = self.root / f"{role}.py"
            write_script(script, text)
            if front := toolchain.front_script(self.root, script, python_libraries):
                script = self.root / f"{role}-front.py"
                write_script(script, front)
            for name in (role, alias, _NAMES["gcc"][role]):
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
