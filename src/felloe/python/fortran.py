"""Fortran in a build: how a source shows it, and how build systems are told of the compiler."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import ClassVar, Self

from felloe.builders.language import Language
from felloe.builders.workspace import Workspace
from felloe.errors import UsageError
from felloe.recipe.cell import BuildTarget
from felloe.recipe.model import Recipe
from felloe.system.files import walk_files, write_script
from felloe.system.syntax import text_in
from felloe.toolchains.choice import fortran_toolchain
from felloe.toolchains.gfortran import Gfortran

_SOURCE = re.compile(r"(?i)\.(f|for|f77|f90|f95|f03|f08|fypp)(\.in|\.src)?$")
_NOT_BUILT = {"test", "tests", "testing", "doc", "docs", "example", "examples", "benchmarks"}
# Many a C library comes with a Fortran interface that is off by default, so sources alone show nothing.
# These are the ways in which a project's top files ask for the compiler without a condition.
_CALLS_COMPILER = r"f2py|gfortran|numpy\.distutils"
_ASKS_FOR_FORTRAN = {
    "meson.build": r"(?im)^(project|add_languages)\s*\((?![^)]*required\s*:\s*false)[^)]*'fortran'",
    "CMakeLists.txt": r"(?m)^(?i:project|enable_language)\s*\((?![^)]*OPTIONAL)[^)]*(?<=[\s(])Fortran[\s)]",
    "setup.py": _CALLS_COMPILER,
    "build.py": _CALLS_COMPILER,
    "hatch_build.py": _CALLS_COMPILER,
    "pdm_build.py": _CALLS_COMPILER,
}
_EMPTY_ARCHIVE = b"!<arch>\n"
# `f2py -c` runs Meson by itself, and has no option for a cross file.
_MESON = """\
#!/bin/sh
PATH=${{PATH#*:}}
case "$*" in
  *--cross-file*) ;;
  setup*) set -- "$@" {cross_file} ;;
esac
exec meson "$@"
"""


@dataclass(frozen=True)
class Fortran(Language):
    """gfortran beside the C compiler, for Meson, CMake, f2py and make."""

    NAME: ClassVar[str] = "fortran"
    toolchain: Gfortran

    @classmethod
    def is_used(cls, spec: Recipe, tree: Path | None) -> bool:
        if not tree or _own_compiler_of(spec):
            return False
        is_asked_for = any(
            re.search(pattern, re.sub(r"(?m)#.*", "", text_in(tree, name)))
            for name, pattern in _ASKS_FOR_FORTRAN.items()
        )
        return is_asked_for and any(_is_source(name) for name, _ in walk_files(tree, frozenset({".git"})))

    @classmethod
    def of(cls, spec: Recipe, target: BuildTarget, tree: Path | None) -> Self:
        if setting := _own_compiler_of(spec):
            raise UsageError(
                f"compiler.languages asks for felloe's gfortran, and {setting} for a compiler of its own.",
                "Take one of the two out of the recipe.",
            )
        return cls(fortran_toolchain(target, spec.compiler))

    def variables(self, workspace: Workspace) -> dict[str, str]:
        variables = dict.fromkeys(("FC", "F77", "F90"), str(workspace.drivers.folder / "gfortran"))
        if self._is_cross:
            variables["PATH"] = f"{_meson_folder(workspace)}:{workspace.env['PATH']}"
        return variables

    def prepare(self, workspace: Workspace) -> None:
        self.toolchain.write(workspace.drivers, workspace.needs, workspace.fetcher)
        runtime = workspace.drivers.fortran_runtime
        # Many a project links -lquadmath on every CPU. Linux on Arm has none: its long double is that wide.
        if not any(runtime.glob("libquadmath.*")):
            (runtime / "libquadmath.a").write_bytes(_EMPTY_ARCHIVE)
        if self._is_cross:
            cross_file = shlex.quote(f"--cross-file={workspace.drivers.root}/meson.ini")
            write_script(_meson_folder(workspace) / "meson", _MESON.format(cross_file=cross_file))

    @property
    def _is_cross(self) -> bool:
        return self.toolchain.platform != self.toolchain.host


def _meson_folder(workspace: Workspace) -> Path:
    return workspace.drivers.root / "cross-meson"


def _is_source(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(_SOURCE.search(path.name)) and _NOT_BUILT.isdisjoint(path.parts[:-1])


def _own_compiler_of(spec: Recipe) -> str:
    """Return the key by which a recipe brings a compiler in the place of felloe's; empty if none does."""
    brings = {
        "compiler.native": spec.compiler.native == "system",
        "build.env": not spec.build.env.keys().isdisjoint(("CC", "FC")),
        "tools.programs": any("fortran" in name for name in spec.tools.programs),
        "tools.conda": any("fortran" in name for name in spec.tools.conda),
    }
    return next((key for key, is_set in brings.items() if is_set), "")
