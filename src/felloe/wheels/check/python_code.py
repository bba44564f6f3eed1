"""What a wheel's Python code may do to the loader, as far as its text tells."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from felloe.wheels.faults import WheelError
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import SYSTEMS
from felloe.wheels.zip.archive import Archive

_LOADS = (b"CDLL", b"PyDLL", b"cdll", b"LoadLibrary", b"dlopen", b"load_library", b"load_op_library")
_SHARES = (b"RTLD_GLOBAL", b"RTLD_LAZY")
_SETS_PATH = (b"LD_PRELOAD", *(name.encode() for system in SYSTEMS for name in system.search_variables))
_IMPORTS = (b"ExtensionFileLoader", b"spec_from_file_location", b"load_dynamic", b"create_dynamic")
_ADDS_FOLDER = (b"add_dll_directory", b"AddDllDirectory", b"SetDllDirectory", b"WinDLL")
_LARGEST = 1 << 20


class PythonCode:
    """The wheel's Python files, which are read only when a finding depends on them."""

    def __init__(self, sources: Iterator[bytes]) -> None:
        self._sources = sources

    @property
    def loads_libraries(self) -> bool:
        return self._has(_LOADS + _SETS_PATH)

    @property
    def adds_folders(self) -> bool:
        return self._has(_ADDS_FOLDER)

    @property
    def sets_search_path(self) -> bool:
        return self._has(_SETS_PATH)

    @property
    def shares_symbols(self) -> bool:
        """Whether it loads a library so that later ones see its symbols, or absent ones do not matter."""
        return self._has(_SHARES)

    @property
    def imports_by_path(self) -> bool:
        return self._has(_IMPORTS)

    def loads(self, needed: str) -> bool:
        """Return whether a file that loads libraries names this one, as `libmpi.so.40`, `libmpi` or "mpi"."""
        stem = posixpath.basename(needed).partition(".")[0].removeprefix("lib").encode(errors="replace")
        name = re.compile(rb"""\blib%b\b|["']%b["']""" % (re.escape(stem), re.escape(stem)))
        return any(map(name.search, self._texts))

    def added_folders(self, binaries: Sequence[Binary]) -> list[str]:
        """Return the folders that the code puts in reach of binaries which have no search paths of their own.

        Those are the folders of libraries that are named in a file that adds folders or loads libraries.
        """
        libraries = (binary for binary in binaries if not binary.is_extension)
        folders = {binary.folder for binary in libraries if not binary.format.has_search_paths} - {""}
        return [folder for folder in sorted(folders) if self._names_folder(posixpath.basename(folder))]

    def _names_folder(self, folder: str) -> bool:
        name = re.compile(rb"""["'/\\]%b["'/\\]""" % re.escape(folder.encode(errors="replace")))
        return any(name.search(text) for text in self._texts if _mentions(text, _ADDS_FOLDER + _LOADS))

    def _has(self, words: tuple[bytes, ...]) -> bool:
        return any(_mentions(text, words) for text in self._texts)

    @cached_property
    def _texts(self) -> list[bytes]:
        words = (*_LOADS, *_SHARES, *_SETS_PATH, *_IMPORTS, *_ADDS_FOLDER)
        return [text for text in self._sources if _mentions(text, words)]


def _mentions(text: bytes, words: Sequence[bytes]) -> bool:
    return any(word in text for word in words)


def python_code_in(archive: Archive) -> PythonCode:
    def sources() -> Iterator[bytes]:
        for member in archive.files.values():
            if is_python_code(member.name, member.size):
                with suppress(WheelError):  # Damage has a finding of its own.
                    yield archive.read(member.name)

    return PythonCode(sources())


def is_python_code(name: str, size: int) -> bool:
    return name.endswith((".py", ".pth")) and size < _LARGEST
