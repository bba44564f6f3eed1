"""pdm.lock, which lists each package with its groups, marker and files."""

from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.net.indexes import IndexOptions
from felloe.net.listings import listed_file
from felloe.net.variables import expand_variables
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import Direct, LockedPackage, direct_at, folder_at
from felloe.resolve.requirements import ProjectFile, RequirementSet, Selection, Table, parse_requirement
from felloe.tools.uv_request import ResolveRequest


class PdmLock(ProjectFile):
    """As for `pdm sync`, it stands for all its groups unless some are named or left out."""

    lists_addresses = True

    def __init__(self, path: Path, selection: Selection, table: Table, project: Table) -> None:
        super().__init__(path, selection)
        self._table, self._metadata = table, table["metadata"]
        self._settings = project.get("tool", {}).get("pdm", {})
        if "inherit_metadata" not in self._metadata.get("strategy", ()):
            raise UsageError(
                f"{path} does not say which groups and platforms need each package.",
                "Write it again: pdm lock --strategy inherit_metadata",
            )
        groups = [canonicalize_name(name) for name in self._metadata["groups"]]
        selection.require_known(groups, path)
        development = [*project.get("dependency-groups", ()), *self._settings.get("dev-dependencies", ())]
        default = () if selection.no_dev else map(canonicalize_name, development if project else ["dev"])
        is_unset = not (selection.names or selection.no_dev)
        self._groups: set[str] = {*groups} if is_unset else {"default", *default, *selection.names}

    def take_settings(self, requirements: RequirementSet) -> None:
        for source in self._settings.get("source", ()):
            url = source.get("url", "").replace(
                "file:///${PROJECT_ROOT}", self.path.parent.resolve().as_uri()
            )
            if source.get("type") == "find_links":
                requirements.add_indexes(IndexOptions(find_links=(url,)))
            elif url:
                is_main = source["name"].lower() == "pypi"
                requirements.add_indexes(IndexOptions(main=url) if is_main else IndexOptions(extra=(url,)))
        resolution = self._settings.get("resolution", {})
        overruled = [*resolution.get("overrides", ()), *resolution.get("excludes", ())]
        requirements.overridden |= {canonicalize_name(name) for name in overruled}
        for key, value in (("no-binary", False), ("only-binary", True)):
            names = resolution.get(key, "")
            requirements.binary.take(names if isinstance(names, str) else ",".join(names), value)

    def identity(self) -> object:
        return [self._table, sorted(self._groups)]

    def python_range(self) -> str:
        return " or ".join(target["requires_python"] for target in self._metadata.get("targets", ()))

    def admits(self, python: str) -> bool:
        return any(python in SpecifierSet(wanted) for wanted in self.python_range().split(" or "))

    def packages(self, inspector: Inspector, hints: ResolveRequest) -> list[LockedPackage]:
        target = inspector.target
        platforms = [locked.get("platform") for locked in self._metadata.get("targets", ())]
        if platforms and all(name and not target.platform.is_named_by(name) for name in platforms):
            fix = "Lock it for that too: pdm lock --append --platform PLATFORM"
            raise UsageError(f"{self.path} is for {', '.join(platforms)}, not {target.platform}.", fix)
        found: dict[str, LockedPackage] = {}
        for entry in self._table.get("package", ()):
            is_wanted = self._groups & {canonicalize_name(name) for name in entry["groups"]}
            if is_wanted and ("marker" not in entry or Marker(entry["marker"]).evaluate(target.markers)):
                package = self._locked(entry)
                # A package has one more entry for its extras.
                earlier = found.get(package.project, replace(package, dependencies=()))
                found[package.project] = replace(
                    earlier, dependencies=earlier.dependencies + package.dependencies
                )
        return [*found.values()]

    def _locked(self, entry: Table) -> LockedPackage:
        name, listed = canonicalize_name(entry["name"]), entry.get("files", ())
        origin, hashes = f"{self.path}, package {name}", frozenset(file["hash"].lower() for file in listed)
        direct = self._direct(entry, origin, hashes)
        files = [
            listed_file("", expand_variables(file["url"]), dict([file["hash"].split(":", 1)]))
            for file in listed
            if "url" in file and not direct
        ]
        tied = (
            source["url"]
            for source in self._settings.get("source", ())
            if any(fnmatch(name, pattern) for pattern in source.get("include_packages", ()))
        )
        lines = [
            text for text in entry.get("dependencies", ()) if "@" not in text and not text.startswith("-")
        ]
        return LockedPackage(
            project=name,
            version=entry.get("version", ""),
            origin=origin,
            index="" if direct else next(tied, ""),
            files=tuple(files),
            hashes=frozenset() if files else hashes,
            direct=direct,
            dependencies=tuple(parse_requirement(text, origin).project for text in lines),
        )

    def _direct(self, entry: Table, origin: str, hashes: frozenset[str]) -> Direct | None:
        folder, subdirectory = self.path.parent.resolve(), entry.get("subdirectory", "")
        for system in ("git", "hg", "svn", "bzr"):
            if system in entry:
                url = direct_at(f"{system}+{expand_variables(entry[system])}", origin).url
                return Direct("git", url, entry.get("ref", ""), entry.get("revision", ""), subdirectory)
        if "path" in entry and (folder / entry["path"]).is_dir():
            return folder_at(folder / entry["path"] / subdirectory, folder)
        url = (folder / entry["path"]).resolve().as_uri() if "path" in entry else entry.get("url", "")
        if not url:
            return None
        direct = direct_at(expand_variables(url.replace("file:///${PROJECT_ROOT}", folder.as_uri())), origin)
        return (
            replace(direct, subdirectory=subdirectory, hashes=hashes) if direct.kind == "archive" else direct
        )
