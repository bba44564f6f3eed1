"""A pyproject.toml that has only the standard's tables. Its requirements are resolved as pip would."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import LockedPackage, folder_at
from felloe.resolve.requirements import (
    UNNAMED,
    ParsedRequirement,
    ProjectFile,
    Selection,
    Table,
    parse_requirement,
)
from felloe.tools.uv_request import ResolveRequest


class PlainProject(ProjectFile):
    """Holds the project to its Pythons. What it requires is in `lines`."""

    def __init__(self, path: Path, selection: Selection, table: Table) -> None:
        super().__init__(path, selection)
        self._project, self._groups = table.get("project", {}), table.get("dependency-groups", {})
        has_backend = "build-system" in table or path.with_name("setup.py").is_file()
        self._is_dynamic = bool(
            {"dependencies", "optional-dependencies"} & {*self._project.get("dynamic", ())}
        )
        self._is_dynamic |= has_backend and not self._project
        if not (self._project or self._groups or has_backend):
            raise UsageError(f"{path} has no [project] table, and is no lock file.", "Name another file.")

    def lines(self) -> list[ParsedRequirement]:
        """Return the project's requirements with the chosen extras and groups, and by default `dev`."""
        selection = self.selection
        optional = {
            canonicalize_name(name): own
            for name, own in self._project.get("optional-dependencies", {}).items()
        }
        groups = selection.among(self._groups)
        if self._is_dynamic:
            extras = [name for name in selection.names if name in optional or name not in groups]
            lines = [self._own(f"{UNNAMED}[{','.join(extras)}]", str(self.path))]
        else:
            selection.require_known([*optional, *self._groups], self.path)
            lines = self._parsed(self._project.get("dependencies", ()), "project.dependencies")
            for name in selection.among(optional):
                lines += self._parsed(
                    optional[canonicalize_name(name)], f"project.optional-dependencies.{name}"
                )
        if not selection.no_dev and "dev" in map(str.lower, self._groups):
            groups.append("dev")
        for name in dict.fromkeys(groups):
            try:
                texts = resolve_dependency_groups(self._groups, name)
            except ExceptionGroup as faults:
                raise UsageError(
                    f"{self.path}, group {name}: {faults.exceptions[0]}", "Correct it."
                ) from None
            lines += self._parsed(texts, f"dependency-groups.{name}")
        return lines

    def _parsed(self, texts: Sequence[str], key: str) -> list[ParsedRequirement]:
        own_name = canonicalize_name(self._project.get("name", ""))
        lines = [
            parse_requirement(text, f"{self.path}, {key}[{number}]") for number, text in enumerate(texts)
        ]
        return [
            self._own(str(line.requirement), line.origin) if line.project == own_name else line
            for line in lines
        ]

    def _own(self, text: str, origin: str) -> ParsedRequirement:
        return replace(parse_requirement(text, origin), direct=folder_at(self.path.parent, self.path.parent))

    def identity(self) -> object:
        return None

    def python_range(self) -> str:
        return str(self._project.get("requires-python", ""))

    def admits(self, python: str) -> bool:
        return python in SpecifierSet(self.python_range())

    def packages(self, inspector: Inspector, hints: ResolveRequest) -> list[LockedPackage]:
        return []
