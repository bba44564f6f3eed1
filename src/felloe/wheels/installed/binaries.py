"""Reads an installed package's binaries, for the code that checks wheels."""

import mmap
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from felloe.findings import Finding
from felloe.wheels.binary.reader import MAGIC_SIZE, is_binary
from felloe.wheels.check.linking import Linking
from felloe.wheels.check.python_code import PythonCode, is_python_code
from felloe.wheels.contents import EXTENSION_SUFFIX, Binary, binaries_in
from felloe.wheels.faults import WheelError, fault
from felloe.wheels.installed.environment import Distribution, platforms_of
from felloe.wheels.names import PlatformTag
from felloe.wheels.providers import Providers

_NEVER_BINARY = (".py", ".pyc", ".pyi", ".h", ".hpp", ".inc", ".txt", ".json", ".js", ".html")


def read_file(path: Path, member: str) -> list[Binary]:
    """Its loadable slices; none if it is absent or no binary. Raises `WheelError` if it is damaged."""
    if not path.is_file():
        return []
    with suppress(OSError), path.open("rb") as file:
        if is_binary(file.read(MAGIC_SIZE)):
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return binaries_in(member, data)
        if EXTENSION_SUFFIX.search(member):
            message = "It is named as an extension module, but is neither ELF nor Mach-O."
            raise WheelError(fault("binary-malformed", member, message, "Install it again."))
    return []


def read_package(distribution: Distribution) -> tuple[list[Binary], list[Finding]]:
    """The binaries that its RECORD lists, and the faults of those that cannot be read."""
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


def target_for(platform: str) -> PlatformTag:
    """Any machine of a platform, whatever its version."""
    os, _, arch = platform.partition("-")
    return PlatformTag(platform, os, arch, "macosx" if os == "macos" else "linux")


def foreign_binaries(distribution: Distribution, platform: str, *, needs_all: bool) -> dict[str, set[str]]:
    """Its libraries that are for other platforms only, with those platforms.

    Debuggers and the like carry helpers for every platform on purpose, so a stray library counts only if
    it is an extension module, or if none fits, or if the package is known to need them all.
    """
    if distribution.platform_tags == ["any"]:
        return {}
    built_for = {name: platforms_of(distribution.site / name) for name in distribution.libraries}
    foreign = {name: found for name, found in built_for.items() if found and platform not in found}
    if any(platform in found for found in built_for.values()) and not needs_all:
        return {name: found for name, found in foreign.items() if EXTENSION_SUFFIX.search(name)}
    return foreign


def unresolved_symbols(client: Distribution, provider: Distribution, platform: str) -> list[Finding]:
    """One error for each library of `client` that needs symbols which `provider` does not have."""
    if not (platform and client.libraries and provider.libraries):
        return []
    files = LibraryFiles(str(provider), provider.library_paths)
    binaries, _ = read_package(client)
    found = Linking(python_code_of(client), target_for(platform), binaries, files, True).findings()
    return [one for one in found if one.id in ("symbol-missing", "cxx11-abi") and one.severity == "error"]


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
