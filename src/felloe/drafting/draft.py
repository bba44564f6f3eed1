"""Drafts a recipe that is as near to building as reading the source can get."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from felloe.bazel.draft import draft_bazel
from felloe.builders.base import Draft
from felloe.drafting.survey import (
    ProjectSurvey,
    UndeclaredNeeds,
    survey_modules,
    survey_needs,
    survey_project,
)
from felloe.net.addresses import parts_of
from felloe.recipe.lookup import FILE_NAME
from felloe.recipe.model import SCHEMA, Location
from felloe.recipe.toml_text import setting, split_at_version, toml_value, verbatim
from felloe.sources.locations import Source, origin_of
from felloe.system.files import write_atomically
from felloe.tools.fetcher import Fetcher
from felloe.versions import python_number

_PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t")


@dataclass(frozen=True)
class NewRecipe:
    """A recipe that has been started, and what was read for it."""

    name: str
    release: str
    location: Location
    pythons: list[str]
    project: ProjectSurvey
    modules: list[str]
    needs: UndeclaredNeeds
    builder: Draft
    # What the author has to look into.
    notes: list[str]

    @property
    def origin(self) -> str:
        return origin_of(self.location)

    def write(self, folder: Path) -> Path:
        """Write the recipe's files into a folder, and return the path of its recipe.toml."""
        text = "\n".join(_recipe_lines(self)) + "\n"
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in {FILE_NAME: text, **self.builder.files}.items():
            write_atomically(folder / file, content)
        return folder / FILE_NAME


def draft_sdist(
    name: str, version: str, sha256: str, folder: Path, fetcher: Fetcher, *, pythons: Sequence[str] = ()
) -> Path:
    """Write `new`'s recipe for an sdist, with these Pythons too, and return its path. Prints nothing.

    It asks no index if the cache has the archive.
    """
    draft = draft_recipe(name, version, Location(pypi=f"{name}=={version}", sha256=sha256), fetcher)
    return replace(draft, pythons=[*dict.fromkeys([*draft.pythons, *pythons])]).write(folder)


def draft_recipe(
    name: str, release: str, location: Location, fetcher: Fetcher, *, for_author: bool = False
) -> NewRecipe:
    """Read a pinned source, and draft its recipe. Without an author, it imports only what the wheel has."""
    with fetcher.cache.scratch("new") as scratch:
        tree = scratch / "tree"
        Source(origin_of(location), location.sha256, location.commit, location).unpack(tree, fetcher)
        project = survey_project(tree)
        builder = draft_bazel(tree, project.packages) or Draft()
        modules = survey_modules(tree, project.name or name) if for_author else []
        # With Bazel, libraries and tools come by its own rules.
        needs = UndeclaredNeeds() if builder.version else survey_needs(tree, project)
        if location.git and (tree / ".gitmodules").exists():
            location = msgspec.structs.replace(location, submodules=True)
    notes = list(builder.notes)
    if not project.has_backend:
        notes.append("The source has no setup.py or pyproject.toml at its top, so felloe packs build.stage.")
    release = release or project.version or _version_in_address(location.url)
    if not release:
        notes.append("No version could be read. Set the release's to the one that the wheel will have.")
    pythons = list(_PYTHONS)
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(project.requires_python)
        fitting = [
            python
            for python in pythons
            if any(f"{python_number(python)}.{patch}" in allowed for patch in (0, 99))
        ]
        pythons = fitting or pythons
    return NewRecipe(name, release or "0", location, pythons, project, modules, needs, builder, notes)


def _version_in_address(url: str) -> str:
    return next(iter(re.findall(r"\d+(?:\.\d+)+", parts_of(url).path.rpartition("/")[2])), "")


def _recipe_lines(draft: NewRecipe) -> Iterator[str]:
    name, project, location, needs = draft.name, draft.project, draft.location, draft.needs
    yield f"schema = {SCHEMA}\nname = {toml_value(name)}"
    if project.summary:
        yield f"summary = {toml_value(project.summary)}"
    if project.name and canonicalize_name(project.name) != canonicalize_name(name):
        yield setting("project", project.name)
    if draft.builder.includes:
        yield setting("include", [*draft.builder.includes])
    yield f"python = {toml_value(draft.pythons)}"
    yield from _source_lines(name, draft.release, location)
    yield from draft.builder.lines
    copies = draft.builder.copies
    if needs.libraries:
        yield f"\n# Those that the source names.\n[libraries]\n{setting('conda', needs.libraries)}"
    yield "\n[build]"
    if project.has_backend:
        yield setting("requires", [*(project.build_requires or ["setuptools"]), *needs.packages])
    else:
        stage = {verbatim(PurePosixPath(package).name): verbatim(package) for package in project.packages}
        yield f"stage = {toml_value(stage)}  # Each path in the wheel, and where the tree has it."
    if copies:
        yield "# Puts Bazel's modules where the package is thought to expect them.\ncommands = ["
        yield from (f"  {toml_value(['cp', '-f', built, target])}," for built, target in copies.items())
        yield "]"
    modules = draft.modules or [PurePosixPath(package).name for package in project.packages if copies]
    modules = modules + [
        target.removeprefix("src/").removesuffix(".so").replace("/", ".") for target in copies.values()
    ]
    yield "\n# A build that falls back to pure Python fails, unless this is false.\n[wheel]"
    yield f"native = {toml_value(project.has_native_code)}"
    yield "\n# An import proves little. Add a command that calls the native code.\n[test]"
    if project.requires:
        yield setting("requires", project.requires)
    yield "import_modules = true  # Each top-level module and each extension module that the wheel has."
    distribution = f"import importlib.metadata; importlib.metadata.version({project.name or name!r})"
    code = f"import {', '.join(dict.fromkeys(modules))}" if modules else distribution
    yield setting("commands", [["python", "-c", code]])


def _source_lines(name: str, release: str, location: Location) -> Iterator[str]:
    """Yield the release and its source. The release has the pin, so that a later one cannot inherit it."""
    pins = {key: getattr(location, key) for key in ("tag", "commit") if getattr(location, key)}
    yield f"\n[[releases]]\nversion = {toml_value(release)}"
    if location.sha256:
        yield f"sha256 = {toml_value(location.sha256)}"
    yield from (setting(f"vars.{key}", value) for key, value in pins.items())
    yield "\n[[source]]"
    if location.pypi:
        yield f'pypi = "{name}=={{{{ release }}}}"'
    yield from (setting(key, getattr(location, key)) for key in ("git", "debian") if getattr(location, key))
    for key in ("url", "file"):
        if value := getattr(location, key):
            parts = split_at_version(value, release) if "." in release else [value]
            yield f"{key} = {toml_value('{{ release }}'.join(map(verbatim, parts)))}"
    yield from (f'{key} = "{{{{ {key} }}}}"' for key in pins)
    if location.submodules:
        yield "submodules = true"
