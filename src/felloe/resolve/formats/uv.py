"""uv's files: its settings, uv.lock, and a project that it has yet to lock. uv itself reads the last two."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.net.addresses import local_path
from felloe.net.indexes import IndexOptions, uv_index_options
from felloe.resolve.formats.overlay import Overlay
from felloe.resolve.formats.pip import MAX_FILE_BYTES
from felloe.resolve.formats.pylock import select_packages
from felloe.resolve.formats.tables import read_table, table_beside
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import LockedPackage
from felloe.resolve.requirements import ALL, ProjectFile, RequirementSet, Selection, Table, parse_requirement
from felloe.system.formats import read_text
from felloe.tools.uv_request import RESOLUTION_SETTINGS, NeedsMetadata, ResolveRequest, toml_document

_DYNAMIC = {"version", "dependencies", "optional-dependencies"}


def settings_above(folder: Path) -> tuple[Path, Table] | None:
    """Return the file and table of the settings that uv would find in a folder, or in one above it."""
    for parent in (folder.absolute(), *folder.absolute().parents):
        project, own = parent / "pyproject.toml", parent / "uv.toml"
        table = read_table(project).get("tool", {}).get("uv") if project.is_file() else None
        if own.is_file():
            # These stay a project's own even beside a uv.toml.
            kept = {key: value for key, value in (table or {}).items() if key.endswith("-dependencies")}
            return own, kept | dict(read_table(own))
        if table is not None:
            return project, table
    return None


def workspace_root(folder: Path) -> Path | None:
    """Return the nearest folder, this or one above, whose pyproject.toml declares a workspace."""
    for parent in (folder.absolute(), *folder.absolute().parents):
        project = parent / "pyproject.toml"
        if project.is_file() and "workspace" in read_table(project).get("tool", {}).get("uv", {}):
            return parent
    return None


def sources_left_out_of_sdist(project: Table, folder: Path) -> list[str]:
    """Return the folders of tool.uv.sources that an unpacked sdist lacks, if it ties nothing to an index.

    uv cannot lock such a project, and its author means those packages to come from the index.
    """
    listed = project.get("tool", {}).get("uv", {}).get("sources", {}).values()
    sources = [source for own in listed for source in (own if isinstance(own, list) else [own])]
    if not (folder / "PKG-INFO").is_file() or any("index" in source for source in sources):
        return []
    return [
        source["path"] for source in sources if "path" in source and not (folder / source["path"]).exists()
    ]


def take_settings(settings: Table, path: Path, requirements: RequirementSet, *, for_lines: bool) -> None:
    """Follow uv's settings. `for_lines` is for `uv pip`, which has a table of its own among them."""
    if for_lines:
        settings = {**settings, **settings.get("pip", {})}
        if "torch-backend" in settings:
            raise UsageError(f"{path}: felloe cannot follow torch-backend.", "Name PyTorch's index instead.")
        requirements.uv_settings |= {key: settings[key] for key in RESOLUTION_SETTINGS if key in settings}
        constraints = settings.get("constraint-dependencies", ())
        requirements.constraints += [parse_requirement(text, f"{path}, constraints") for text in constraints]
        if settings.get("require-hashes"):
            requirements.require_hashes = True
    constraints = [_text_of(item) for item in settings.get("build-constraint-dependencies", ())]
    requirements.add_indexes(replace(uv_index_options(settings, path), build_constraints=tuple(constraints)))
    for key, value in (("no-binary", False), ("no-build", True), ("only-binary", True)):
        for name in _named_by(settings, key):
            requirements.binary.take(name, value)
    for key in ("override-dependencies", "exclude-dependencies"):
        requirements.overridden |= set(_projects_in(settings.get(key, ())))
    requirements.redescribed |= {
        canonicalize_name(item["name"]) for item in settings.get("dependency-metadata", ())
    }
    _take_build_settings(settings, path, requirements)


def _take_build_settings(settings: Table, path: Path, requirements: RequirementSet) -> None:
    building = requirements.building
    for name, items in settings.get("extra-build-dependencies", {}).items():
        for item in items:
            is_as_in_set = isinstance(item, dict) and item.get("match-runtime")
            table = building.as_in_set if is_as_in_set else building.requires
            table.setdefault(canonicalize_name(name), []).append(_text_of(item))
    for name, variables in settings.get("extra-build-variables", {}).items():
        building.variables[canonicalize_name(name)] = dict(variables)
    if "config-settings" in settings:
        building.config_settings[ALL] = dict(settings["config-settings"])
    for name, own in settings.get("config-settings-package", {}).items():
        building.config_settings[canonicalize_name(name)] = dict(own)
    for name in _named_by(settings, "no-build-isolation"):
        building.unisolated[name] = f"no-build-isolation in {path}"


def _named_by(settings: Table, key: str) -> list[str]:
    """Return the projects of a setting that is a switch or a list, and of its `-package` twin."""
    value = settings.get(key) or []
    names = [*([ALL] if value is True else value), *settings.get(f"{key}-package", ())]
    return [name if name.startswith(":") else canonicalize_name(name) for name in names]


def _text_of(item: Any) -> str:
    return str(item["requirement"] if isinstance(item, dict) else item)


def _projects_in(items: Iterable[Any]) -> Iterator[str]:
    """Yield the names in a list of requirements, which may be tables or be scoped to a package."""
    for item in items:
        if isinstance(item, dict) and "dependencies" in item:
            yield from _projects_in(item["dependencies"])
        else:
            text = item.get("name") or item["requirement"] if isinstance(item, dict) else item
            yield canonicalize_name(re.split(r"[^\w.-]", text.strip())[0])


class _UvFile(ProjectFile):
    """What uv.lock and a project share: `uv export` runs on a copy, and gives PEP 751's form."""

    def _export(
        self, files: dict[Path, str], words: Sequence[str], inspector: Inspector, hints: ResolveRequest
    ) -> list[LockedPackage]:
        found = settings_above(workspace_root(self.path.parent) or self.path.parent)
        has_main = bool(found and uv_index_options(found[1], found[0]).main)
        with inspector.fetcher.cache.scratch("project") as scratch:
            overlay = Overlay(scratch.resolve() / "tree")
            overlay.write(files)
            folder = overlay.path_of(self.path.parent.resolve())
            try:
                table = inspector.fetcher.resolver(inspector.target).export(
                    folder, words, hints, has_main=has_main
                )
            except NeedsMetadata as need:
                raise NeedsMetadata(need.project, need.version, overlay.real(need.url)) from None
            except UsageError as error:
                raise UsageError(
                    f"uv cannot read {self.path}:\n{overlay.real(error.message)}", error.fix
                ) from None
            locks = (
                parent / name for parent in (folder, *folder.parents) for name in ("uv.lock", self.path.name)
            )
            edges = self._edges(next(lock for lock in locks if lock.suffix == ".lock" and lock.is_file()))
        packages = select_packages(table, self.path, inspector.target, real_path=overlay.real)
        return [replace(package, dependencies=edges.get(package.project, ())) for package in packages]

    def _edges(self, lock: Path) -> dict[str, tuple[str, ...]]:
        return _edges_in(tomllib.loads(lock.read_text(encoding="utf-8")))

    def _selecting(self, extras: Iterable[str], groups: Iterable[str]) -> list[str]:
        """Return uv's flags for the selection."""
        extras, groups, selection = [*extras], [*groups], self.selection
        selection.require_known([*extras, *groups], self.path)
        return [
            "--no-emit-project",
            *(f"--extra={name}" for name in selection.among(extras)),
            *(f"--group={name}" for name in selection.among(groups)),
            *(["--no-default-groups"] if selection.no_dev else []),
        ]


class UvLock(_UvFile):
    """A uv.lock, or the lock of a script."""

    lists_addresses = True

    def __init__(self, path: Path, selection: Selection, table: Table) -> None:
        super().__init__(path, selection)
        self._table, self._folder = table, path.parent.resolve()
        self._project = self._folder / "pyproject.toml"
        self._script = self._folder / path.stem if path.name.endswith(".py.lock") else None
        if self._script and not self._script.is_file():
            raise UsageError(
                f"{path} is the lock of a script that is not beside it.", f"Put {path.stem} there."
            )
        roots = [package for package in table.get("package", ()) if "." in package["source"].values()]
        groups = [*table.get("manifest", {}).get("dependency-groups", ())]
        groups += [name for root in roots for name in root.get("dev-dependencies", ())]
        extras = [name for root in roots for name in root.get("optional-dependencies", ())]
        if self._project.is_file() and not self._script:
            # The lock leaves out those that are empty.
            more_extras, more_groups = _extras_and_groups(read_table(self._project))
            extras, groups = [*extras, *more_extras], [*groups, *more_groups]
        self._own = [root["name"] for root in roots]
        self._words = ["--frozen", *self._selecting(extras, groups)]

    def take_settings(self, requirements: RequirementSet) -> None:
        """Follow what the lock records of its project's settings, for one that comes without them."""
        manifest = self._table.get("manifest", {})
        requirements.own_projects |= {*self._own}
        requirements.overridden |= set(
            _projects_in([*manifest.get("overrides", ()), *manifest.get("excludes", ())])
        )
        requirements.redescribed |= {item["name"] for item in manifest.get("dependency-metadata", ())}
        limits = [item["name"] + item.get("specifier", "") for item in manifest.get("build-constraints", ())]
        requirements.add_indexes(IndexOptions(build_constraints=tuple(limits)))

    def identity(self) -> object:
        settings = read_table(self._project).get("tool", {}).get("uv", {}) if self._project.is_file() else {}
        return [self._table, self._words, settings.get("default-groups")]

    def python_range(self) -> str:
        return str(self._table.get("requires-python", ""))

    def admits(self, python: str) -> bool:
        return python in SpecifierSet(self.python_range())

    def packages(self, inspector: Inspector, hints: ResolveRequest) -> list[LockedPackage]:
        text = read_text(self.path, MAX_FILE_BYTES)
        if self._script:
            files = {self._folder / self.path.name: text}
            return self._export(files, ["--frozen", f"--script={self._script.name}"], inspector, hints)
        files = {self._folder / "uv.lock": text, **_without_required_version(self._folder)}
        return self._export(files, self._words, inspector, hints)

    def _edges(self, lock: Path) -> dict[str, tuple[str, ...]]:
        return _edges_in(self._table)


class UvProject(_UvFile):
    """A pyproject.toml of uv's. As for `uv sync`, it is locked for all platforms, keeping to its uv.lock."""

    takes_hints = True
    is_lock = False

    def __init__(self, path: Path, selection: Selection, table: Table) -> None:
        super().__init__(path, selection)
        self._table, self._folder = table, path.parent.resolve()
        self._root = workspace_root(self._folder) or self._folder
        self._words = self._selecting(*_extras_and_groups(table))
        self._members: list[Path] = []
        # The folders among its sources that uv cannot read without building them.
        self._unread: list[Path] = []

    def roots(self) -> list[str]:
        project = self._table.get("project", {})
        optional = (line for lines in project.get("optional-dependencies", {}).values() for line in lines)
        return [*_projects_in([*project.get("dependencies", ()), *optional])]

    def identity(self) -> object:
        beside = [self._root / name for name in ("pyproject.toml", "uv.toml", "uv.lock")]
        tables = [read_table(file) for file in beside if file.is_file()]
        return [[*map(bearing_on_requirements, [self._table, *tables])], self._words]

    def python_range(self) -> str:
        return str(self._table.get("project", {}).get("requires-python", ""))

    def admits(self, python: str) -> bool:
        return python in SpecifierSet(self.python_range())

    def packages(self, inspector: Inspector, hints: ResolveRequest) -> list[LockedPackage]:
        files = _without_required_version(self._root)
        files[self._folder / "pyproject.toml"] = toml_document(_for_any_uv(self._table))
        if (self._root / "uv.lock").is_file():
            files[self._root / "uv.lock"] = read_text(self._root / "uv.lock", MAX_FILE_BYTES)
        if not self._members:
            is_workspace = workspace_root(self._folder) is not None
            resolver = inspector.fetcher.resolver(inspector.target)
            self._members = resolver.workspace_members(self._folder) if is_workspace else [self._folder]
        for folder in (*self._members, *self._unread):
            file = folder / "pyproject.toml"
            table = tomllib.loads(files[file]) if file in files else table_beside(file)
            project = table.get("project", {"dynamic": [*_DYNAMIC]} if folder in self._unread else {})
            if _DYNAMIC & {*project.get("dynamic", ())}:
                files[file] = toml_document(
                    {**_for_any_uv(table), "project": _static(project, folder, inspector)}
                )
        if hints.constraints:
            root = tomllib.loads(files[self._root / "pyproject.toml"])
            settings = root.setdefault("tool", {}).setdefault("uv", {})
            settings["constraint-dependencies"] = [
                *settings.get("constraint-dependencies", ()),
                *hints.constraints,
            ]
            files[self._root / "pyproject.toml"] = toml_document(root)
        try:
            return self._export(files, self._words, inspector, hints)
        except NeedsMetadata as need:
            source = local_path(need.url)
            if not (source and source.is_dir()) or source.resolve() in self._unread:
                raise
            self._unread.append(source.resolve())
        return self.packages(inspector, hints)


def bearing_on_requirements(table: Table) -> Table:
    """Return a pyproject.toml without other tools' tables, its summary, its version and so on."""
    if not {"project", "tool"} & table.keys():
        return table
    keys = ("name", "requires-python", "dynamic", "dependencies", "optional-dependencies")
    poetry = table.get("tool", {}).get("poetry", {})
    return {
        "project": {key: value for key, value in table.get("project", {}).items() if key in keys},
        "groups": table.get("dependency-groups"),
        "uv": table.get("tool", {}).get("uv"),
        "poetry": [
            poetry.get(key) for key in ("dependencies", "dev-dependencies", "group", "extras", "source")
        ],
    }


def _extras_and_groups(table: Table) -> tuple[list[str], list[str]]:
    old_dev = ["dev"] if "dev-dependencies" in table.get("tool", {}).get("uv", {}) else []
    return [*table.get("project", {}).get("optional-dependencies", ())], [
        *table.get("dependency-groups", ()),
        *old_dev,
    ]


def _static(project: Table, folder: Path, inspector: Inspector) -> Table:
    """Return a `[project]` with its dynamic fields filled in, so that uv has no cause to build it."""
    metadata = inspector.own_project(folder)
    filled = {
        "version": metadata.version,
        "dependencies": metadata.requires_for(""),
        "optional-dependencies": {extra: metadata.requires_for(extra) for extra in metadata.extras},
    }
    dynamic = set(project["dynamic"])
    return {
        "name": metadata.name,
        **project,
        **{key: filled[key] for key in dynamic & _DYNAMIC},
        "dynamic": sorted(dynamic - _DYNAMIC),
    }


def _without_required_version(folder: Path) -> dict[Path, str]:
    files = [folder / name for name in ("pyproject.toml", "uv.toml")]
    return {file: toml_document(_for_any_uv(read_table(file))) for file in files if file.is_file()}


def _for_any_uv(table: Table) -> Table:
    """Return a file's table without `required-version`, since felloe has a uv of its own."""
    kept = {key: value for key, value in table.items() if key != "required-version"}
    if "tool" in kept:
        kept["tool"] = {"uv": _for_any_uv(kept["tool"]["uv"])} if "uv" in kept["tool"] else {}
    return kept


def _edges_in(lock: Table) -> dict[str, tuple[str, ...]]:
    """Return what each package of a uv.lock may require, on any platform and with any extra."""
    edges: dict[str, tuple[str, ...]] = {}
    for package in lock.get("package", ()):
        lists = [package.get("dependencies", ()), *package.get("optional-dependencies", {}).values()]
        edges[package["name"]] = (
            *edges.get(package["name"], ()),
            *(edge["name"] for own in lists for edge in own),
        )
    return edges
