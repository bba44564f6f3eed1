"""What a source tree says of its Rust. Nothing is run."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.utils import canonicalize_name

from felloe.errors import FelloeError
from felloe.rust.lock import LOCK_NAME, CargoLock
from felloe.system.files import walk_files
from felloe.system.syntax import Script, text_in
from felloe.versions import version_order

MANIFEST = "Cargo.toml"
_BACKENDS = {"maturin", "setuptools-rust"}
_NOT_BUILT = {"test", "tests", "docs", "examples", "benches", "benchmarks", "fuzz", "vendor", "target"}
_SCRIPTS = ("setup.py", "build.py", "hatch_build.py", "pdm_build.py", "meson.build", "CMakeLists.txt")
_RUNS_CARGO = re.compile(r"""setuptools_rust|["'( ]cargo["' ]|'rust'|corrosion_import_crate""")
_ASKS_FOR_ABI3 = re.compile(r"abi3|py.limited.api", re.IGNORECASE)


def requires_rust(requirements: Iterable[str]) -> bool:
    """Return whether a backend that compiles Rust is among these build requirements."""
    names = (re.split(r"[^\w.-]", line.strip())[0] for line in requirements)
    return not _BACKENDS.isdisjoint(map(canonicalize_name, names))


def table_in(document: object, *keys: str) -> dict[str, Any]:
    """Return a table below a TOML document; empty if there is none, or something else in its place."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


@dataclass(frozen=True)
class RustProject:
    """The Rust in a tree. Its paths are relative to that."""

    tree: Path

    def toml(self, name: str | PurePosixPath) -> dict[str, Any]:
        """Read a file of the tree. One that is damaged counts as empty, and is left to Cargo to report."""
        try:
            return tomllib.loads(text_in(self.tree, str(name)))
        except tomllib.TOMLDecodeError:
            return {}

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        return self.toml("pyproject.toml")

    @cached_property
    def files(self) -> list[PurePosixPath]:
        return sorted(PurePosixPath(name) for name, _ in walk_files(self.tree, frozenset({".git"})))

    def is_compiled(self) -> bool:
        """Return whether its Python build runs cargo or rustc."""
        if requires_rust(_texts(table_in(self._pyproject, "build-system").get("requires"))):
            return True
        mentions = any(_RUNS_CARGO.search(text_in(self.tree, name)) for name in _SCRIPTS)
        return mentions and any(_is_built(path) for path in self.files if path.suffix == ".rs")

    @cached_property
    def manifests(self) -> list[PurePosixPath]:
        """Every Cargo.toml, but for those of vendored crates."""
        vendored = {path.parent for path in self.files if path.name == ".cargo-checksum.json"}
        return [path for path in self.files if path.name == MANIFEST and vendored.isdisjoint(path.parents)]

    @cached_property
    def entries(self) -> list[PurePosixPath]:
        """The manifests that the build hands to Cargo: those that it names, or else the outermost."""
        tools = table_in(self._pyproject, "tool")
        named = _texts(table_in(tools, "maturin").get("manifest-path"))
        for kind in ("ext-modules", "bins"):
            tables = table_in(tools, "setuptools-rust").get(kind)
            for table in tables if isinstance(tables, list) else ():
                named += _texts(table_in(table).get("path", MANIFEST))
        named += (text for text in Script(text_in(self.tree, "setup.py")).strings() if MANIFEST in text)
        paths = {PurePosixPath(os.path.normpath(name)) for name in named}
        if found := [path for path in self.manifests if path in paths]:
            return found
        built = [path for path in self.manifests if _is_built(path)]
        folders = {path.parent for path in built}
        return [path for path in built if folders.isdisjoint(path.parent.parents)]

    @cached_property
    def workspaces(self) -> dict[PurePosixPath, PurePosixPath]:
        """The folder of each Cargo.lock that the build uses, with one of its entries."""
        return {self._root_of(manifest): manifest for manifest in self.entries}

    def _root_of(self, manifest: PurePosixPath) -> PurePosixPath:
        for named in _texts(table_in(self.toml(manifest), "package").get("workspace")):
            root = PurePosixPath(os.path.normpath(manifest.parent / named))
            if root / MANIFEST not in self.manifests:
                raise FelloeError(
                    f"{manifest} belongs to the workspace {named}, which is not in the source.",
                    "Build from a source that has the whole workspace.",
                )
            return root
        for folder in manifest.parents:
            document = self.toml(folder / MANIFEST)
            excluded = _texts(table_in(document, "workspace").get("exclude"))
            if "workspace" in document and not any(
                manifest.is_relative_to(folder / path) for path in excluded
            ):
                return folder
        return manifest.parent

    def lock(self, workspace: PurePosixPath) -> CargoLock | None:
        return CargoLock.parse(text_in(self.tree, str(workspace / LOCK_NAME)))

    def package(self, manifest: PurePosixPath) -> dict[str, str]:
        """Return the texts of a manifest's [package], with those that it inherits from its workspace."""
        shared = table_in(self.toml(self._root_of(manifest) / MANIFEST), "workspace", "package")
        own = table_in(self.toml(manifest), "package")
        values = {key: shared.get(key) if isinstance(value, dict) else value for key, value in own.items()}
        return {key: value for key, value in values.items() if isinstance(value, str)}

    def maturins_package(self) -> dict[str, str]:
        """Return the [package] from which maturin takes what pyproject.toml leaves out; empty if none."""
        is_maturin = table_in(self._pyproject, "build-system").get("build-backend") == "maturin"
        return self.package(self.entries[0]) if is_maturin and self.entries else {}

    def oldest_rust(self) -> str:
        """Return the highest rust-version of its entries; empty if none states one."""
        stated = (self.package(manifest).get("rust-version", "") for manifest in self.entries)
        versions = (text for text in stated if re.fullmatch(r"\d+(\.\d+){1,2}", text))
        return max(versions, key=version_order, default="")

    def _settings_files(self) -> Iterator[PurePosixPath]:
        """Cargo's settings, wherever a backend may start it."""
        folders = {folder for manifest in self.entries for folder in manifest.parents}
        return (folder / ".cargo" / name for folder in sorted(folders) for name in ("config", "config.toml"))

    def vendored_sources(self) -> dict[str, Path]:
        """Return the folders of the tree that its own settings put in a registry's place, by their names."""
        found = {}
        for file in self._settings_files():
            sources = table_in(self.toml(file), "source")
            if "replace-with" not in table_in(sources, "crates-io"):
                continue
            for name in sources:
                for directory in _texts(table_in(sources, name).get("directory")):
                    folder = (self.tree / file.parent.parent / directory).resolve()
                    if folder.is_relative_to(self.tree.resolve()) and folder.is_dir():
                        found[name] = folder
        return found

    def registry_names(self) -> dict[str, str]:
        """Return a crate that its manifests take from each registry that they name."""
        found: dict[str, str] = {}
        pending: list[tuple[str, object]] = [("", self.toml(manifest)) for manifest in self.manifests]
        while pending:
            key, table = pending.pop()
            if isinstance(table, dict):
                found |= {name: str(table.get("package", key)) for name in _texts(table.get("registry"))}
                pending += table.items()
        return found

    def may_use_abi3(self) -> bool:
        """Return whether anything in it could turn on Python's stable ABI."""
        files = ("pyproject.toml", "setup.py", "setup.cfg", *self.manifests, *self._settings_files())
        return any(_ASKS_FOR_ABI3.search(text_in(self.tree, str(name))) for name in files)

    def may_use_pyo3(self) -> bool:
        bindings = table_in(self._pyproject, "tool", "maturin").get("bindings")
        return bindings not in ("bin", "cffi", "uniffi")


def _is_built(path: PurePosixPath) -> bool:
    return _NOT_BUILT.isdisjoint(path.parts[:-1])


def _texts(value: object) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
