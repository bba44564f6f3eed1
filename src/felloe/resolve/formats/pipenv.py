"""Pipfile.lock, which lists each package with its marker and hashes."""

import re
from pathlib import Path

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from felloe.net.indexes import IndexOptions
from felloe.net.variables import expand_variables
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import Direct, LockedPackage, direct_at, folder_at
from felloe.resolve.requirements import ProjectFile, RequirementSet, Selection, Table
from felloe.tools.uv_request import ResolveRequest


class PipfileLock(ProjectFile):
    """As for `pipenv sync`, it stands for its `default` category. `dev` adds `develop`."""

    def __init__(self, path: Path, selection: Selection, table: Table) -> None:
        super().__init__(path, selection)
        self._table, self._meta = table, table["_meta"]
        categories: dict[str, str] = {canonicalize_name(name): name for name in table if name != "_meta"}
        categories |= {"dev": "develop"} if "develop" in table else {}
        selection.require_known(categories, path)
        self._categories = [*(categories[name] for name in selection.names), "default"]
        # Pipenv also fills in a variable without braces.
        self._sources = {
            source.get("name", ""): re.sub(r"\$([A-Z0-9_]+)", r"${\1}", source["url"])
            for source in self._meta.get("sources", ())
        }

    def take_settings(self, requirements: RequirementSet) -> None:
        main, *others = [*self._sources.values()] or [""]
        unverified = (
            source["url"] for source in self._meta.get("sources", ()) if source.get("verify_ssl") is False
        )
        hosts = tuple(
            url.split("/")[2].rpartition("@")[2] for url in unverified if url.startswith("https://")
        )
        requirements.add_indexes(IndexOptions(main=main, explicit=tuple(others), trusted_hosts=hosts))

    def identity(self) -> object:
        return [[self._table.get(name) for name in self._categories], [*self._sources]]

    def python_range(self) -> str:
        return ""  # Pipenv only warns of another Python.

    def admits(self, python: str) -> bool:
        return True

    def packages(self, inspector: Inspector, hints: ResolveRequest) -> list[LockedPackage]:
        markers = inspector.target.markers
        found: dict[str, LockedPackage] = {}
        for category in self._categories:
            for name, entry in self._table.get(category, {}).items():
                conditions = [f"{key} {entry[key]}" for key in markers if key in entry and key != "extra"]
                conditions += [entry["markers"]] if entry.get("markers") else []
                if all(Marker(condition).evaluate(markers) for condition in conditions):
                    found[canonicalize_name(name)] = self._locked(canonicalize_name(name), entry)
        return [*found.values()]

    def _locked(self, name: str, entry: Table) -> LockedPackage:
        origin, hashes = f"{self.path}, package {name}", frozenset(map(str.lower, entry.get("hashes", ())))
        direct = self._direct(entry, origin, hashes)
        first = next(iter(self._sources.values()), "")
        return LockedPackage(
            project=name,
            version=entry.get("version", "").lstrip("=") if direct else entry["version"].lstrip("="),
            origin=origin,
            index="" if direct else self._sources.get(entry.get("index"), first),
            hashes=hashes,
            direct=direct,
        )

    def _direct(self, entry: Table, origin: str, hashes: frozenset[str]) -> Direct | None:
        subdirectory = entry.get("subdirectory", "")
        for system in ("git", "hg", "svn", "bzr"):
            if system in entry:
                address = f"{system}+{expand_variables(entry[system]).removeprefix('git+')}"
                return Direct("git", direct_at(address, origin).url, entry.get("ref", ""), "", subdirectory)
        place = expand_variables(entry.get("file") or entry.get("path") or "")
        if not place:
            return None
        if "://" not in place:
            path = self.path.parent / place.removeprefix("file:")
            if path.is_dir():
                return folder_at(path / subdirectory, self.path.parent)
            place = path.resolve().as_uri()
        direct = direct_at(place, origin)
        return Direct(direct.kind, direct.url, subdirectory=subdirectory, hashes=hashes or direct.hashes)
