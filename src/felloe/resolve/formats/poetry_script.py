"""Run by Poetry's Python in a project's folder: says what `poetry install` would install, and builds nothing.

The folder that is its argument holds question.json, and gets answer.json. That has `packages` as a lock file
has them, or an `error`, or the `tree` of a package whose metadata only its backend can give.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
from cleo.io.null_io import NullIO
from poetry.factory import Factory
from poetry.inspection import info
from poetry.installation.installer import Installer
from poetry.repositories.installed_repository import InstalledRepository
from poetry.repositories.legacy_repository import LegacyRepository
from poetry.utils import isolated_build
from poetry.utils.env import MockEnv

FOLDER = Path(sys.argv[1])
QUESTION = json.loads((FOLDER / "question.json").read_text())


def finish(**answer: object) -> None:
    """End at once, since Poetry would take an exception for a package that cannot be read."""
    (FOLDER / "answer.json").write_text(json.dumps(answer))
    os._exit(0)


def metadata_of(tree: Path) -> Any:
    is_unpacked = (tree / "PKG-INFO").is_file() and not tree.absolute().is_relative_to(FOLDER.resolve())
    key = tree.name if is_unpacked else str(tree)
    if key not in QUESTION["metadata"]:
        if is_unpacked:
            copy = FOLDER / "unpacked" / str(len(QUESTION["metadata"]))
            tree = Path(shutil.copytree(tree, copy, symlinks=True))
        finish(key=key, tree=str(tree))
    known = QUESTION["metadata"][key]
    return info.PackageInfo(name=known["name"], version=known["version"], requires_dist=known["requires"])


class TargetEnvironment(MockEnv):
    """The machine that is asked about."""

    def get_marker_env(self) -> Any:
        return {**QUESTION["markers"], "version_info": self._version_info}


class Project(Factory):
    """Takes the user's mirror for PyPI, and a project whichever Poetry it asks for."""

    def _ensure_valid_poetry_version(self, cwd: Any) -> None:
        pass

    @classmethod
    def create_package_source(cls, source: Any, config: Any, disable_cache: bool = False) -> Any:
        if source.get("name", "").lower() != "pypi" or not QUESTION["usual"]:
            return super().create_package_source(source, config, disable_cache)
        parts = urlsplit(QUESTION["usual"])
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        config.merge({"repositories": {"usual": {"url": url}}})
        if parts.username is not None:
            login = {"username": unquote(parts.username), "password": unquote(parts.password or "")}
            config.merge({"http-basic": {"usual": login}})
        repository = LegacyRepository("usual", url, config=config)
        repository._name = "PyPI"  # A dependency may name it as its source.
        return repository


class DryInstaller(Installer):
    """Reports the operations in the place of running them."""

    def _execute(self, operations: list[Any]) -> int:
        chosen = [step.package for step in operations if step.job_type == "install" and not step.skipped]
        finish(packages=[table_of(package) for package in chosen])
        return 0


def table_of(package: Any) -> dict[str, Any]:
    keys = ("type", "url", "reference", "resolved_reference", "subdirectory")
    source = {key: getattr(package, f"source_{key}") for key in keys} if package.source_type else {}
    return {
        "name": package.name,
        "version": package.version.text,
        "source": source,
        "files": [{"hash": file["hash"]} for file in package.files],
        "dependencies": [dependency.name for dependency in package.requires],
    }


def main() -> None:
    info.get_pep517_metadata = metadata_of
    info.isolated_builder = isolated_build.isolated_builder = None
    poetry = Project().create_poetry(Path.cwd(), disable_plugins=True)
    lock = poetry.locker.lock_data if poetry.locker.is_locked() else {"metadata": {}}
    if not {"files", "hashes"} & lock["metadata"].keys():
        for package in lock.get("package", ()):
            package.setdefault("files", [])
    version = tuple(map(int, QUESTION["markers"]["python_full_version"].split(".")))
    environment = TargetEnvironment((*version, "final", 0), path=FOLDER / "environment")

    def installer() -> Any:
        parts = (poetry.package, poetry.locker, poetry.pool, poetry.config, InstalledRepository())
        return DryInstaller(NullIO(), environment, *parts)

    if QUESTION["resolve"] and not (poetry.locker.is_locked() and poetry.locker.is_fresh()):
        installer().lock(update=False).run()
    poetry.locker.is_fresh = lambda: True
    groups = [name for name in QUESTION["groups"] if poetry.package.has_dependency_group(name)]
    installer().extras(QUESTION["extras"]).only_groups(groups).run()


try:
    main()
except Exception as error:
    is_network = isinstance(error, requests.RequestException) or "Repository" in type(error).__name__
    finish(error=str(error).strip() or repr(error), is_network=is_network or "connect" in str(error))
