"""Which cells already have a wheel that an installer would take."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from felloe.errors import FelloeError, UsageError
from felloe.net.errors import Unreachable
from felloe.net.indexes import IndexSettings, index_settings
from felloe.net.pypi import IndexFile, PackageIndex
from felloe.pipeline.plan import make_plan
from felloe.publishing.places import indexes_and_folders
from felloe.recipe.cell import Cell
from felloe.recipe.loader import LoadedRecipe
from felloe.system.report import Reporter
from felloe.tools.pythons import PythonTarget
from felloe.versions import python_number
from felloe.wheels.faults import WheelError
from felloe.wheels.metadata import Headers
from felloe.wheels.names import WheelName, canonical, parse_version, parse_wheel_name
from felloe.wheels.zip.archive import Archive

_LARGEST_SHIM = 64 << 10


class RemoteIndex(PackageIndex):
    """An index client that also looks into wheels, for what a listing leaves out."""

    def is_shim(self, file: IndexFile) -> bool:
        """Return whether a wheel holds only metadata. One that cannot be read is taken on trust."""
        with suppress(FelloeError, OSError, ValueError, KeyError):
            size = self._client(file.url).size(self.signed_in(file.url))
            if size is not None and size <= _LARGEST_SHIM:
                with tempfile.TemporaryDirectory() as scratch:
                    self.download(file.url, Path(scratch, "wheel"))
                    with Archive(Path(scratch, "wheel")) as archive:
                        return all(name.partition("/")[0].endswith(".dist-info") for name in archive.files)
        return False

    def admits(self, file: IndexFile, python: str) -> bool:
        """Return whether a wheel's Requires-Python allows a Python, or the index does not say."""
        try:
            wanted = SpecifierSet(Headers.parse(self.read(f"{file.url}.metadata")).get("Requires-Python"))
        except (Unreachable, InvalidSpecifier):
            return True
        return any(wanted.contains(f"{python_number(python)}.{patch}") for patch in (0, 99))


def published_wheels(
    loaded: LoadedRecipe, cells: Sequence[Cell], more_indexes: Sequence[str], reporter: Reporter
) -> list[str | None]:
    """Return, for each cell, the name of a wheel that serves it."""
    if loaded.recipe.product != "wheel":
        raise UsageError(
            f"{loaded.recipe.name} builds a program, which no package index holds.", "Leave out --missing."
        )
    indexes = [RemoteIndex(reporter, settings) for settings in _each_index(more_indexes)]
    projects = [canonical(make_plan(loaded, cell).spec.project or loaded.recipe.name) for cell in cells]
    listed = {
        project: [(index, file) for index in indexes for file in index.files(project) if not file.yanked]
        for project in dict.fromkeys(projects)
    }

    def find(cell: Cell, project: str) -> str | None:
        for index, file in listed[project]:
            name = _wheel_name(file.name)
            if not (name and canonical(name.name) == project and _fits(name, cell)):
                continue
            is_for_one_python = all(abi.startswith("cp") for abi in name.abis)
            if (is_for_one_python or index.admits(file, cell.python)) and not index.is_shim(file):
                return file.name
        return None

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(find, cells, projects))


def _each_index(more: Sequence[str]) -> list[IndexSettings]:
    """Return settings for each index alone, so that one that is down is not taken for an empty one."""
    settings, (indexes, folders) = index_settings(), indexes_and_folders(more)
    indexes, folders = [*settings.indexes, *indexes], [*settings.find_links, *folders]
    return [
        *(replace(settings, indexes=(index,), find_links=()) for index in indexes),
        *(replace(settings, indexes=(), find_links=(folder,)) for folder in folders),
    ]


@cache
def _wheel_name(file_name: str) -> WheelName | None:
    try:
        name = parse_wheel_name(file_name)
    except WheelError:
        return None
    return name if str(name) == file_name else None


@cache
def _interpreters(target: PythonTarget) -> frozenset[tuple[str, str]]:
    return frozenset((tag.interpreter, tag.abi) for tag in target.supported_tags())


def _fits(name: WheelName, cell: Cell) -> bool:
    """Return whether a wheel serves a cell, however new a system it needs, and with any label like +cpu."""
    accepted = _interpreters(PythonTarget(cell.python, cell.platform, cell.platform.current_version))
    platforms = {target.platform for target in name.targets if target.libc != "musl"}
    return (
        parse_version(name.version.partition("+")[0]) == parse_version(cell.release.version)
        and any((python, abi) in accepted for python in name.pythons for abi in name.abis)
        and (str(cell.platform) in platforms or "any" in name.platforms)
    )
