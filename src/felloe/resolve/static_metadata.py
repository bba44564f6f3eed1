"""What a source tree says it is and requires, as far as that can be read without running it."""

import ast
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.rust.project import RustProject
from felloe.system.syntax import Script, text_in
from felloe.versions import version_order
from felloe.wheels.metadata import Headers
from felloe.wheels.names import parse_version

_REQUIREMENT_KEYS = ("install_requires", "extras_require")


@dataclass(frozen=True)
class Metadata:
    """A package's name, version and Requires-Dist. The first two are empty where they are not known."""

    name: str
    version: str
    requires: list[str]

    @classmethod
    def of(cls, headers: Headers) -> "Metadata":
        name = canonicalize_name(headers.get("Name").strip())
        return cls(name, headers.get("Version").strip(), _valid(headers.all("Requires-Dist")))

    @property
    def extras(self) -> list[str]:
        return sorted({extra for line in self.requires for extra in _extras_in(line)})

    def requires_for(self, extra: str) -> list[str]:
        """Return the lines of one extra, or of none, as a pyproject.toml would have them."""
        lines = (line for line in self.requires if extra in (_extras_in(line) or [""]))
        return [re.sub(r'extra == "[^"]*"', 'python_version > "0"', line) for line in lines]


def static_metadata(tree: Path) -> Metadata | None:
    """Return None if only running the project's code could tell what it requires."""
    headers = Headers.parse(text_in(tree, "PKG-INFO").encode())
    recorded, project = Metadata.of(headers), _project_table(tree)
    setup = _literal_arguments(text_in(tree, "setup.py"))
    own = project or setup or {}
    named = Metadata(
        canonicalize_name(str(own.get("name", ""))) or recorded.name,
        recorded.version or str(own.get("version", "")),
        [],
    )
    if crate := RustProject(tree).maturins_package():  # Asking maturin would take a Rust, and every crate.
        name, version = canonicalize_name(crate.get("name", "")), parse_version(crate.get("version", ""))
        named = Metadata(named.name or name, named.version or str(version or ""), [])
        if not project:
            return replace(named, requires=recorded.requires)
    if project and not {"dependencies", "optional-dependencies"} & {*project.get("dynamic", ())}:
        return _with_lists(named, project.get("dependencies", ()), project.get("optional-dependencies", {}))
    # setuptools calls a list dynamic only if it was not empty on the author's machine.
    is_computed = setup is None and any(key in text_in(tree, "setup.py") for key in _REQUIREMENT_KEYS)
    dynamic = {name.lower() for name in headers.all("Dynamic")}
    if version_order(headers.get("Metadata-Version")) >= (2, 2) and "requires-dist" not in dynamic:
        return None if is_computed else recorded
    backend = re.search(r"build-backend\s*=\s*[\"'](?!setuptools)", text_in(tree, "pyproject.toml"))
    if setup is None or project or backend or "require" in text_in(tree, "setup.cfg"):
        return None
    return _with_lists(named, setup.get("install_requires") or (), setup.get("extras_require") or {})


def recorded_metadata(tree: Path) -> Metadata:
    """Return what an sdist records of its author's own build, which may not hold for another machine."""
    recorded = Metadata.of(Headers.parse(text_in(tree, "PKG-INFO").encode()))
    folders = [folder for depth in ("", "*/") for folder in sorted(tree.glob(f"{depth}*.egg-info"))]
    if recorded.requires or not folders:
        return recorded
    return replace(recorded, requires=[*_requires_txt(text_in(tree, folders[0] / "requires.txt"))])


def _project_table(tree: Path) -> Mapping[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        table = tomllib.loads(text_in(tree, "pyproject.toml")).get("project")
        return table if isinstance(table, dict) else {}
    return {}


def _literal_arguments(script: str) -> dict[str, Any] | None:
    """Return the literals that setup.py passes to `setup`; None unless its requirements are among them."""
    calls = [
        node
        for node in ast.walk(Script(script).module)
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup"
    ]
    if len(calls) != 1 or any(keyword.arg in (None, "pbr") for keyword in calls[0].keywords):
        return None
    found = {}
    for keyword in calls[0].keywords:
        try:
            found[str(keyword.arg)] = ast.literal_eval(keyword.value)
        except (ValueError, TypeError):
            if keyword.arg in _REQUIREMENT_KEYS:
                return None
    return found


def _with_lists(named: Metadata, required: Any, optional: Any) -> Metadata | None:
    """Add requirements as setuptools takes them: a list may be one text, and a key may be `EXTRA:MARKER`."""
    try:
        lines = []
        for key, own in {"": required, **optional}.items():
            texts = own.splitlines() if isinstance(own, str) else own
            bare = (re.sub(r"(^|\s)#.*", "", text).strip() for text in texts)
            lines += [_only_if(text, key) for text in bare if text]
    except (InvalidRequirement, TypeError):
        return None
    return replace(named, requires=lines)


def _requires_txt(text: str) -> Iterator[str]:
    section = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            section = line.strip("[]")
        elif line:
            with suppress(InvalidRequirement):
                yield _only_if(line, section)


def _only_if(line: str, section: str) -> str:
    """Return a requirement under a section `EXTRA:MARKER`, either half of which may be left out."""
    extra, _, condition = section.partition(":")
    requirement = Requirement(line)
    marker, requirement.marker = requirement.marker, None
    conditions = (marker, condition, extra and f'extra == "{canonicalize_name(extra)}"')
    joined = " and ".join(f"({part})" for part in conditions if part)
    return str(Requirement(f"{requirement} ; {joined}") if joined else requirement)


def _extras_in(line: str) -> list[str]:
    return re.findall(r'extra == "([^"]*)"', line)


def _valid(lines: Iterable[str]) -> list[str]:
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            found.append(str(Requirement(line)))
    return found
