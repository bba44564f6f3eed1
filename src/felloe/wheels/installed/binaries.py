"""Reads an installed package's binaries, and the libraries around it, for the code that checks wheels."""

import mmap
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from felloe.findings import Finding, errors_in
from felloe.targets import host_platform
from felloe.wheels.check.linking import Linking
from felloe.wheels.check.python_code import PythonCode, is_python_code
from felloe.wheels.contents import Providers, binaries_in, not_a_binary
from felloe.wheels.faults import WheelError
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import (
    MAGIC_SIZE,
    any_machine,
    is_binary,
    is_checked_platform,
    is_named_as_extension,
)
from felloe.wheels.formats.system import System
from felloe.wheels.installed.environment import Distribution, Environment, platforms_of

_NEVER_BINARY = (".py", ".pyc", ".pyi", ".h", ".hpp", ".inc", ".txt", ".json", ".js", ".html")


def read_file(path: Path, member: str) -> list[Binary]:
    """Read a file's loadable slices; none if it is absent or no binary. Raises `WheelError` for damage."""
    if not path.is_file():
        return []
    with suppress(OSError), path.open("rb") as file:
        if is_binary(file.read(MAGIC_SIZE)):
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return binaries_in(member, data)
        if is_named_as_extension(member):
            raise WheelError(not_a_binary(member, "Install it again."))
    return []


def read_package(distribution: Distribution) -> tuple[list[Binary], list[Finding]]:
    """Return the binaries that its RECORD lists, and the faults of those that cannot be read."""
    binaries, damaged = [], []
    for name in distribution.files:
        if not name.endswith(_NEVER_BINARY):
            try:
                binaries += read_file(distribution.site / name, name)
            except WheelError as error:
                damaged.append(error.finding)
    return binaries, damaged


def python_code_of(distribution: Distribution) -> PythonCode:
    def sources() -> Iterator[bytes]:
        for name in distribution.files:
            with suppress(OSError):
                if is_python_code(name, (distribution.site / name).stat().st_size):
                    yield (distribution.site / name).read_bytes()

    return PythonCode(sources())


def foreign_binaries(distribution: Distribution, platform: str, *, needs_all: bool) -> dict[str, set[str]]:
    """Return its libraries that are for other platforms only, with those platforms.

    Debuggers and the like carry helpers for every platform on purpose, so a stray library counts only if
    it is an extension module, or if none fits, or if the package is known to need them all.
    """
    if distribution.platform_tags == ["any"]:
        return {}
    built_for = {name: platforms_of(distribution.site / name) for name in distribution.libraries}
    foreign = {name: found for name, found in built_for.items() if found and platform not in found}
    if any(platform in found for found in built_for.values()) and not needs_all:
        return {name: found for name, found in foreign.items() if is_named_as_extension(name)}
    return foreign


def unresolved_symbols(client: Distribution, provider: Distribution, platform: str) -> list[Finding]:
    """Return an error for each library of `client` that needs symbols which `provider` does not have."""
    if not (is_checked_platform(platform) and client.libraries and provider.libraries):
        return []
    files = LibraryFiles(str(provider), provider.library_paths)
    binaries, _ = read_package(client)
    found = Linking(python_code_of(client), any_machine(platform), binaries, files, True).findings()
    return [finding for finding in errors_in(found) if finding.id in ("symbol-missing", "cxx11-abi")]


class LibraryFiles(Providers):
    """Installed libraries that supply others, each read when it is first asked for."""

    def __init__(
        self, title: str, paths: Iterable[Path], read: dict[Path, list[Binary]] | None = None
    ) -> None:
        super().__init__([])
        self._title, self._paths = title, list(paths)
        self._files = {} if read is None else read
        self._by_name: dict[str, list[Path]] = {}
        for path in self._paths:
            self._by_name.setdefault(path.name, []).append(path)

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return self._title

    def binaries(self, platform: str, file_name: str | None = None) -> Iterator[Binary]:
        paths = self._paths if file_name is None else self._by_name.get(posixpath.basename(file_name), ())
        return self._slices(paths, platform)

    def _slices(self, paths: Iterable[Path], platform: str) -> Iterator[Binary]:
        for path in paths:
            if path not in self._files:
                self._files[path] = []
                with suppress(WheelError):  # Its own package has the finding.
                    self._files[path] = read_file(path, str(path))
            yield from (binary for binary in self._files[path] if binary.slice.platform == platform)


def runs_here(environment: Environment) -> bool:
    """Return whether it meets this machine's libraries. A plain folder may be for another machine."""
    return environment.interpreter is not None and environment.platform == str(host_platform())


class Surroundings(LibraryFiles):
    """The other packages' libraries, and those of the folders that a package's binaries search.

    Another package's library is found by its name alone, since importing that package loads it.
    """

    def __init__(
        self,
        environment: Environment,
        package: Distribution,
        binaries: Sequence[Binary],
        read: dict[Path, list[Binary]],
    ) -> None:
        others = (found for found in environment.distributions if found is not package)
        super().__init__("the environment", (path for found in others for path in found.library_paths), read)
        self._own = {os.path.realpath(package.site / binary.member) for binary in binaries}
        searched = {
            binary.format.expand(f"{package.site}/{binary.folder}", entry) or entry: None
            for binary in binaries
            for entry in (*binary.slice.rpaths, *map(posixpath.dirname, binary.slice.needed))
        }
        is_here, system = runs_here(environment), any_machine(environment.platform).system
        self._folders = _existing([*searched, *_python_folders(environment)])
        self._folders += _machine_folders(system) if is_here else []
        self._chosen = _existing(_variable_folders(system)) if is_here else []
        self._outside: dict[str, list[Path]] = {}

    def binaries(self, platform: str, file_name: str | None = None) -> Iterator[Binary]:
        yield from super().binaries(platform, file_name)
        if file_name is not None:
            if file_name not in self._outside:
                # The package must reach its own files by itself, unless the user names their folder.
                others = (path for path in _files(self._folders, file_name) if str(path) not in self._own)
                self._outside[file_name] = [*_files(self._chosen, file_name), *others]
            yield from self._slices(self._outside[file_name], platform)


def _existing(folders: Iterable[str]) -> list[str]:
    """Return the folders that exist, each once. Bazel's binaries list hundreds that are gone."""
    found = (folder for folder in folders if folder.startswith("/") and os.path.isdir(folder))
    return list(dict.fromkeys(map(os.path.realpath, found)))


def _files(folders: Iterable[str], name: str) -> Iterator[Path]:
    paths = (f"{folder}/{name}" for folder in folders)
    return (Path(os.path.realpath(path)) for path in paths if os.path.isfile(path))


def _python_folders(environment: Environment) -> Iterator[str]:
    """Yield the folders beside the interpreter, where conda and many a Python keep libraries."""
    if environment.interpreter:
        yield str(environment.path / "lib")
        yield str(environment.interpreter.resolve().parent.parent / "lib")


def _variable_folders(system: System) -> list[str]:
    return [folder for name in system.search_variables for folder in os.environ.get(name, "").split(":")]


@cache
def _machine_folders(system: System) -> list[str]:
    return _existing(system.machine_folders())
