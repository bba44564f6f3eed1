"""What a project's build uses and its metadata does not declare."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from felloe.diagnose.suppliers import supplier_of
from felloe.drafting.survey import ProjectSurvey
from felloe.python.requirements import NEED_RUST
from felloe.system.syntax import Script, text_in

# What an old setup.py imports and takes to be installed, by module.
_IMPORTED = {"numpy": "numpy", "Cython": "cython", "pybind11": "pybind11", "cffi": "cffi", "wheel": "wheel"}
# What these backends would ask for. In the recipe, they can be pinned without running the project's code.
_OF_BACKENDS = {
    "mesonpy": ["ninja", "patchelf; sys_platform == 'linux'"],
    "scikit_build_core.build": ["cmake", "ninja"],
}


@dataclass(frozen=True)
class Wants:
    """Python packages for the build, conda-forge's libraries, and whether it compiles Rust."""

    packages: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    rust: bool = False


def survey_wants(tree: Path, project: ProjectSurvey) -> Wants:
    script = Script(text_in(tree, "setup.py"))
    declared = set(map(_name, project.build_requires))
    packages, texts = list(_OF_BACKENDS.get(project.backend, ())), list(script.strings())
    if "build-system" not in text_in(tree, "pyproject.toml"):
        packages += [_IMPORTED[module] for module in _imports(script) if module in _IMPORTED]
    if "cmake" in texts:
        packages.append("cmake")
    programs = (program for text in texts for program in re.findall(r"^\w+[-_]config\b", text))
    suppliers = filter(None, map(supplier_of, programs))
    return Wants(
        packages=[line for line in dict.fromkeys(packages) if _name(line) not in declared],
        libraries=list(dict.fromkeys(package for it in suppliers for package in it.conda.split())),
        rust=not declared.isdisjoint(NEED_RUST),
    )


def _imports(script: Script) -> list[str]:
    names: list[str] = []
    for node in ast.walk(script.module):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.append(node.module or "")
    return [name.partition(".")[0] for name in names]


def _name(line: str) -> str:
    return canonicalize_name(Requirement(line).name)
