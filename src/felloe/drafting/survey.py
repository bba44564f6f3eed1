"""What a source tree says of its Python project: its metadata, modules and undeclared needs."""

import ast
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from email.parser import HeaderParser
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.diagnose.suppliers import supplier_of
from felloe.rust.libraries import libraries_of
from felloe.rust.project import RustProject
from felloe.system.files import walk_files
from felloe.system.syntax import Call, Script, text_in

_NATIVE_SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".pyx", ".rs", ".f", ".for", ".f90", ".f95"}
_NOT_PACKAGES = {"test", "tests", "testing", "docs", "examples", "benchmarks", "tools", "third_party"}
_DEEPEST_PACKAGE = 4
# What an old setup.py imports and takes to be installed, by module.
_IMPORTED = {"numpy": "numpy", "Cython": "cython", "pybind11": "pybind11", "cffi": "cffi", "wheel": "wheel"}
# What these backends would ask for. In the recipe, they can be pinned without running the project's code.
_OF_BACKENDS = {
    "mesonpy": ["ninja", "patchelf; sys_platform == 'linux'"],
    "scikit_build_core.build": ["cmake", "ninja"],
}


@dataclass(frozen=True)
class ProjectSurvey:
    """A Python project, as far as its metadata and setup.py spell it out."""

    name: str
    version: str
    summary: str
    requires_python: str
    build_requires: list[str]
    backend: str
    requires: list[str]
    # The folders of its top-level packages.
    packages: list[str]
    has_backend: bool
    has_native_code: bool


def survey_project(tree: Path) -> ProjectSurvey:
    pyproject: dict[str, Any] = {}
    with suppress(tomllib.TOMLDecodeError):
        pyproject = tomllib.loads(text_in(tree, "pyproject.toml"))
    tables = (pyproject.get(key) for key in ("project", "build-system"))
    project, system = (Call("", "", table if isinstance(table, dict) else {}) for table in tables)
    setup = _setup_call(Script(text_in(tree, "setup.py")))
    metadata = HeaderParser().parsestr(text_in(tree, "PKG-INFO"))
    published = [line for line in map(str, metadata.get_all("Requires-Dist", [])) if "extra ==" not in line]
    # Older sdists have them only here, before the first section of an extra or a marker.
    published = published or re.split(r"(?m)^\[", _egg_info(tree, "requires.txt"))[0].splitlines()

    def field(header: str, project_key: str, setup_key: str) -> str:
        return " ".join(str(metadata[header] or project.text(project_key) or setup.text(setup_key)).split())

    inits = sorted([*tree.glob("*/__init__.py"), *tree.glob("src/*/__init__.py")])
    return ProjectSurvey(
        name=field("Name", "name", "name"),
        version=field("Version", "version", "version"),
        summary=field("Summary", "description", "description"),
        requires_python=field("Requires-Python", "requires-python", "python_requires"),
        build_requires=_valid_requirements(
            [*(system.texts("requires") or ["setuptools"]), *setup.texts("setup_requires")]
        ),
        backend=system.text("build-backend"),
        requires=_valid_requirements(
            published or project.texts("dependencies") or setup.texts("install_requires")
        ),
        packages=[
            str(init.parent.relative_to(tree))
            for init in inits
            if init.parent.name.isidentifier() and init.parent.name not in _NOT_PACKAGES
        ],
        has_backend=any((tree / name).exists() for name in ("setup.py", "pyproject.toml")),
        has_native_code=any(_is_native_source(name) for name, _ in walk_files(tree, frozenset({".git"}))),
    )


def _setup_call(script: Script) -> Call:
    """The call of `setup`, or of the `dict` that holds its arguments."""
    calls = [call for call in script.calls() if call.function in ("setup", "dict")]
    calls.sort(key=lambda call: (not call.keywords, call.function != "setup", "name" not in call.keywords))
    return calls[0] if calls else Call("", "", {})


def _egg_info(tree: Path, name: str) -> str:
    """A file of the metadata that setuptools leaves in an sdist."""
    found = (path for depth in ("", "*/", "*/*/") for path in sorted(tree.glob(f"{depth}*.egg-info/{name}")))
    own = (path.relative_to(tree) for path in found)
    return next((text_in(tree, path) for path in own if not _NOT_PACKAGES & set(path.parts)), "")


def _is_native_source(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix.lower() in _NATIVE_SUFFIXES and not _NOT_PACKAGES & set(path.parts[:-1])


def _valid_requirements(lines: list[str]) -> list[str]:
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            Requirement(line)
            found.append(line)
    return list(dict.fromkeys(found))


def survey_modules(tree: Path, project: str) -> list[str]:
    """Return the top-level modules that a project is certain to be imported by."""
    script = Script(text_in(tree, "setup.py"))
    setup, files = _setup_call(script), sorted(name for name, _ in walk_files(tree, frozenset({".git"})))
    named = _egg_info(tree, "top_level.txt").split() or [*setup.texts("packages"), *setup.texts("py_modules")]
    tops = [name for name in named if name.isidentifier() and name not in _NOT_PACKAGES]
    return list(dict.fromkeys(tops or _packages_named_like(files, project)))


def _packages_named_like(files: list[str], project: str) -> list[str]:
    """The outermost packages that are named like the project, as yaml is like PyYAML."""
    inits = (path for path in map(PurePosixPath, files) if path.name == "__init__.py")
    packages = {path.parent for path in inits if 1 < len(path.parts) <= _DEEPEST_PACKAGE}
    plain = re.sub(r"[-.]", "_", project.lower())
    names = {plain, plain.removeprefix("py"), plain.partition("_")[2], plain.removesuffix("_python")}
    outermost = (
        package
        for package in packages
        if package.parent not in packages and not _NOT_PACKAGES & set(package.parts)
    )
    return sorted(
        {
            package.name
            for package in outermost
            if package.name.lower() in names and package.name.isidentifier()
        }
    )


@dataclass(frozen=True)
class UndeclaredNeeds:
    """What a build uses and its metadata does not declare: Python packages and libraries."""

    packages: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)


def survey_needs(tree: Path, project: ProjectSurvey) -> UndeclaredNeeds:
    script = Script(text_in(tree, "setup.py"))
    declared = set(map(_project_of, project.build_requires))
    packages, texts = list(_OF_BACKENDS.get(project.backend, ())), list(script.strings())
    if "build-system" not in text_in(tree, "pyproject.toml"):
        packages += [_IMPORTED[module] for module in _imports(script) if module in _IMPORTED]
    if "cmake" in texts:
        packages.append("cmake")
    programs = (program for text in texts for program in re.findall(r"^\w+[-_]config\b", text))
    suppliers = filter(None, map(supplier_of, programs))
    libraries = [package for supplier in suppliers for package in supplier.conda.split()]
    return UndeclaredNeeds(
        packages=[line for line in dict.fromkeys(packages) if _project_of(line) not in declared],
        libraries=list(dict.fromkeys([*libraries, *libraries_of(RustProject(tree))])),
    )


def _imports(script: Script) -> list[str]:
    names: list[str] = []
    for node in ast.walk(script.module):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.append(node.module or "")
    return [name.partition(".")[0] for name in names]


def _project_of(line: str) -> str:
    return canonicalize_name(Requirement(line).name)
