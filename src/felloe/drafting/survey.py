"""What a source tree says of its Python project."""

import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from felloe.system.files import walk_files
from felloe.system.syntax import Call, Script, text_in

_NATIVE_SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".pyx", ".rs", ".f", ".f90"}
NOT_PACKAGES = {"test", "tests", "testing", "docs", "examples", "benchmarks", "tools", "third_party"}


@dataclass(frozen=True)
class ProjectSurvey:
    """As far as its metadata and setup.py spell it out."""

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
    project, system = (
        Call("", "", table if isinstance(table := pyproject.get(key), dict) else {})
        for key in ("project", "build-system")
    )
    setup = setup_call(Script(text_in(tree, "setup.py")))
    metadata = HeaderParser().parsestr(text_in(tree, "PKG-INFO"))
    published = [line for line in map(str, metadata.get_all("Requires-Dist", [])) if "extra ==" not in line]
    # Older sdists have them only here, before the first section of an extra or a marker.
    published = published or re.split(r"(?m)^\[", egg_info(tree, "requires.txt"))[0].splitlines()

    def field(header: str, project_key: str, setup_key: str) -> str:
        return " ".join(str(metadata[header] or project.text(project_key) or setup.text(setup_key)).split())

    inits = sorted([*tree.glob("*/__init__.py"), *tree.glob("src/*/__init__.py")])
    return ProjectSurvey(
        name=field("Name", "name", "name"),
        version=field("Version", "version", "version"),
        summary=field("Summary", "description", "description"),
        requires_python=field("Requires-Python", "requires-python", "python_requires"),
        build_requires=_valid(
            [*(system.texts("requires") or ["setuptools"]), *setup.texts("setup_requires")]
        ),
        backend=system.text("build-backend"),
        requires=_valid(published or project.texts("dependencies") or setup.texts("install_requires")),
        packages=[
            str(init.parent.relative_to(tree))
            for init in inits
            if init.parent.name.isidentifier() and init.parent.name not in NOT_PACKAGES
        ],
        has_backend=any((tree / name).exists() for name in ("setup.py", "pyproject.toml")),
        has_native_code=any(is_native_source(name) for name, _ in walk_files(tree, frozenset({".git"}))),
    )


def setup_call(script: Script) -> Call:
    """The call of `setup`, or of the `dict` that holds its arguments."""
    calls = [call for call in script.calls() if call.function in ("setup", "dict")]
    calls.sort(key=lambda call: (not call.keywords, call.function != "setup", "name" not in call.keywords))
    return calls[0] if calls else Call("", "", {})


def egg_info(tree: Path, name: str) -> str:
    """A file of the metadata that setuptools leaves in an sdist."""
    found = (path for depth in ("", "*/", "*/*/") for path in sorted(tree.glob(f"{depth}*.egg-info/{name}")))
    own = (path.relative_to(tree) for path in found)
    return next((text_in(tree, path) for path in own if not NOT_PACKAGES & set(path.parts)), "")


def is_native_source(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix in _NATIVE_SUFFIXES and not NOT_PACKAGES & set(path.parts[:-1])


def _valid(lines: list[str]) -> list[str]:
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            Requirement(line)
            found.append(line)
    return list(dict.fromkeys(found))
