"""Where the loader may find a library that an installed package does not carry."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from felloe.targets import host_platform
from felloe.wheels.contents import Binary
from felloe.wheels.installed.binaries import LibraryFiles
from felloe.wheels.installed.environment import Distribution, Environment

_ORIGIN = re.compile(r"\$ORIGIN|\$\{ORIGIN\}|@loader_path")
_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")
_DEFAULTS = ("/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib")
_LOADER_CACHE = Path("/etc/ld.so.cache")


def runs_here(environment: Environment) -> bool:
    """Whether this machine's libraries are the ones that it meets. A plain folder may be for another."""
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
            f"{package.site}/{binary.folder}".join(_ORIGIN.split(entry)): None
            for binary in binaries
            for entry in (*binary.slice.rpaths, *map(posixpath.dirname, binary.slice.needed))
        }
        is_here = runs_here(environment)
        self._folders = _existing([*searched, *_python_folders(environment)])
        self._folders += _system_folders() if is_here else []
        self._chosen = _existing(_variable_folders()) if is_here else []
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
    """Bazel's binaries list hundreds that are gone."""
    found = (folder for folder in folders if folder.startswith("/") and os.path.isdir(folder))
    return list(dict.fromkeys(map(os.path.realpath, found)))


def _files(folders: Iterable[str], name: str) -> Iterator[Path]:
    paths = (f"{folder}/{name}" for folder in folders)
    return (Path(os.path.realpath(path)) for path in paths if os.path.isfile(path))


def _python_folders(environment: Environment) -> Iterator[str]:
    """A conda environment, and many a Python, keep libraries beside the interpreter."""
    if environment.interpreter:
        yield str(environment.path / "lib")
        yield str(environment.interpreter.resolve().parent.parent / "lib")


def _variable_folders() -> list[str]:
    return [folder for name in _VARIABLES for folder in os.environ.get(name, "").split(":") if folder]


@cache
def _system_folders() -> list[str]:
    """Those that glibc's cache has a library in, those that musl is told of, and the defaults."""
    folders: list[str] = []
    with suppress(OSError):
        cached = re.findall(rb"(/[!-~]+)/[^/\0]+\0", _LOADER_CACHE.read_bytes())
        folders += map(os.fsdecode, cached)
    for file in glob.glob("/etc/ld-musl-*.path"):
        with suppress(OSError):
            folders += os.fsdecode(Path(file).read_bytes()).replace(":", "\n").split()
    return _existing(dict.fromkeys([*folders, *_DEFAULTS, *glob.glob("/usr/lib/*-linux-*")]))
