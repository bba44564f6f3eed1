"""PEP 751's lock file, as `packaging` reads it. uv's answers come in this form too."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.net.listings import IndexFile, listed_file
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import Direct, LockedPackage, folder_at
from felloe.resolve.requirements import ProjectFile, Selection, Table
from felloe.system.redact import redact
from felloe.tools.pythons import PythonTarget
from felloe.tools.uv_request import STAND_IN_TAG, ResolveRequest

if TYPE_CHECKING:
    from packaging import pylock

# The standard wants a hash for each file, and uv writes none where an index gives none.
_NO_HASH = {"none": ""}


class PylockFile(ProjectFile):
    """A pylock.toml."""

    lists_addresses = True

    def __init__(self, path: Path, selection: Selection, table: Table) -> None:
        super().__init__(path, selection)
        self._table = table
        self._extras = table.get("extras", ())
        self._groups = [*table.get("dependency-groups", ()), *table.get("default-groups", ())]
        selection.require_known([*self._extras, *self._groups], path)

    def identity(self) -> object:
        return self._table

    def python_range(self) -> str:
        return str(self._table.get("requires-python", ""))

    def admits(self, python: str) -> bool:
        return python in SpecifierSet(self.python_range())

    def packages(self, inspector: Inspector, hints: ResolveRequest) -> list[LockedPackage]:
        default = self._table.get("default-groups", ())
        if self.selection.no_dev:
            # PDM's `default` stands for the project's own requirements, and is no group to choose.
            default = [name for name in default if name in ("default", "main")]
        return select_packages(
            self._table,
            self.path,
            inspector.target,
            extras=self.selection.among(self._extras),
            groups=[*default, *self.selection.among(self._groups)],
        )


def select_packages(
    table: Table,
    path: Path,
    target: PythonTarget,
    *,
    extras: Iterable[str] = (),
    groups: Iterable[str] = (),
    real_path: Callable[[str], str] = str,
) -> list[LockedPackage]:
    """Return the packages of a lock that are for a target.

    `path` is its file. `real_path` corrects each path and address, for a lock of a copy of the project.
    """
    from packaging import pylock

    try:
        lock = pylock.Pylock.from_dict({**table, "packages": [*map(_with_hashes, table.get("packages", ()))]})
        # `select` refuses a package without a file for the target, which is what felloe is there to build.
        placeholder = pylock.PackageSdist(path="none", hashes={})
        whole = {}
        for package in lock.packages:
            bare = replace(package, wheels=None, sdist=placeholder)
            whole[id(bare)] = bare, package
        chosen = replace(lock, packages=[bare for bare, _ in whole.values()]).select(
            environment=target.markers,  # type: ignore[arg-type]
            tags=[],
            extras=[*extras],
            dependency_groups=[*groups],
        )
        return [_locked(whole[id(bare)][1], path, real_path) for bare, _ in chosen]
    except pylock.PylockValidationError as error:
        raise UsageError(redact(f"{path} is not a valid pylock.toml: {error}."), "Lock it again.") from None
    except pylock.PylockSelectError as error:
        fix = "Give another --python or --platform, or lock it again."
        raise UsageError(f"{path} is not for {target}: {error}.", fix) from None


def _with_hashes(package: Table) -> Table:
    def hashed(file: Table) -> Table:
        return file if file.get("hashes") else {**file, "hashes": _NO_HASH}

    files: dict[str, Any] = {kind: hashed(package[kind]) for kind in ("sdist", "archive") if kind in package}
    if "wheels" in package:
        files["wheels"] = [hashed(wheel) for wheel in package["wheels"]]
    # A release for which uv kept no file is still one to build by a recipe.
    if not any(package.get(kind) for kind in ("sdist", "archive", "wheels", "vcs", "directory")):
        stem = f"{package['name'].replace('-', '_')}-{package.get('version', '0')}"
        files["wheels"] = [{"path": f"{stem}-{STAND_IN_TAG}.whl", "hashes": _NO_HASH}]
    return {**package, **files}


def _locked(package: "pylock.Package", lock: Path, real_path: Callable[[str], str]) -> LockedPackage:
    origin = f"{lock}, package {package.name}"

    def address(url: str | None, path: str | None) -> str:
        local = path and Path(os.path.abspath(lock.parent / real_path(path)))
        return local.as_uri() if local and (local.exists() or not url) else real_path(url or "")

    def file_of(name: str | None, url: str | None, path: str | None, hashes: Mapping[str, str]) -> IndexFile:
        return listed_file(name or "", address(url, path), hashes)

    direct = None
    if vcs := package.vcs:
        if vcs.type != "git":
            raise UsageError(
                f"{origin} is in {vcs.type}, and felloe fetches only from git.", "Lock a folder."
            )
        url = address(vcs.url, vcs.path).removeprefix("git+")
        direct = Direct("git", url, vcs.requested_revision or "", vcs.commit_id, vcs.subdirectory or "")
    elif folder := package.directory:
        direct = folder_at(lock.parent / real_path(folder.path) / (folder.subdirectory or ""), lock.parent)
    elif archive := package.archive:
        file = file_of("", archive.url, archive.path, archive.hashes)
        direct = Direct(
            "archive", file.url, subdirectory=archive.subdirectory or "", hashes=frozenset(file.hashes)
        )
    entries: list[pylock.PackageWheel | pylock.PackageSdist] = [
        *(package.wheels or ()),
        *([package.sdist] if package.sdist else []),
    ]
    files = [file_of(entry.name, entry.url, entry.path, entry.hashes) for entry in entries]
    published = tuple(file for file in files if STAND_IN_TAG not in file.name)
    return LockedPackage(
        project=package.name,
        version=str(package.version or ""),
        origin=origin,
        index=real_path(package.index or "") if published else "",
        files=published,
        direct=direct,
        dependencies=tuple(canonicalize_name(other["name"]) for other in package.dependencies or ()),
    )
