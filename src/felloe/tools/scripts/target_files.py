"""Loaded into a build's Python, so that a setup.py which looks for headers finds those that the compiler has.

It also starts the target's programs under the emulator, since a setup.py may compile one and run it.
"""

from __future__ import annotations

import builtins
import io
import os
import re
import shlex
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_HEADER = re.compile(r"/usr(?:/local)?/include(?:/+(.*))?")
_LIBRARY = re.compile(r"(?:/usr(?:/local)?)?/lib(?:64)?(?:/\w+-linux-gnu)?/+(lib[^/]+\.(?:so|a|dylib))")


class _Redirected:
    """A function whose first argument is a path. Unlike a plain function, a class does not bind it."""

    def __init__(self, function: Callable[..., Any], move: Callable[[Any], Any]) -> None:
        self.__wrapped__, self.__name__, self._move = function, function.__name__, move

    def __call__(self, *words: Any, **named: Any) -> Any:
        return self.__wrapped__(*map(self._move, words[:1]), *words[1:], **named)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> Any:
        return self.__wrapped__.__reduce__()

    # By these, os.supports_follow_symlinks and its kin still know the function.
    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


def _show_target_files(headers: str, libraries: list[str]) -> None:
    exists = os.access

    def move(path: Any) -> Any:
        text = os.fspath(path) if isinstance(path, (str, os.PathLike)) else None
        if not isinstance(text, str) or not text.startswith(("/usr/", "/lib")):
            return path
        header, library = _HEADER.fullmatch(text), _LIBRARY.fullmatch(text)
        if header:
            return os.path.join(headers, header.group(1) or "")
        if not library:
            return path
        places = [os.path.join(folder, library.group(1)) for folder in (*libraries, headers)]
        return next((place for place in places if exists(place, os.F_OK)), places[-1])

    for name in ("stat", "lstat", "access", "listdir", "scandir"):
        setattr(os, name, _Redirected(getattr(os, name), move))
    builtins.open = io.open = _Redirected(io.open, move)


def _load_target_libraries(folder: str) -> None:
    """Have ctypes look in a folder first, since a setup.py may load a library to ask for its version."""
    import _ctypes

    def move(name: Any) -> Any:
        path = os.path.join(folder, name) if isinstance(name, str) and "/" not in name else ""
        return path if os.path.isfile(path) else name

    _ctypes.dlopen = _Redirected(_ctypes.dlopen, move)


def _emulate_target_programs(emulator: list[str]) -> None:
    import subprocess

    def machine_of(path: str) -> bytes:
        try:
            with open(path, "rb") as file:
                start = file.read(20)
        except OSError:
            return b""
        return start[18:] if start.startswith(b"\x7fELF") else b""

    own = machine_of(sys.executable)

    def is_foreign(program: Any, folder: Any) -> bool:
        name = os.fsdecode(program)
        return "/" in name and machine_of(os.path.join(os.fsdecode(folder or "."), name)) not in (b"", own)

    def for_shell(line: Any, folder: Any = None) -> Any:
        first = line.split()[0].strip("'\"") if isinstance(line, str) and line.strip() else ""
        return f"{' '.join(map(shlex.quote, emulator))} {line}" if is_foreign(first, folder) else line

    start, system = subprocess.Popen.__init__, os.system

    def start_emulated(self: Any, args: Any, *words: Any, **named: Any) -> None:
        command = [args] if isinstance(args, (str, bytes, os.PathLike)) else list(args)
        if command and named.get("shell"):
            args = for_shell(args, named.get("cwd")) if isinstance(args, str) else command
        elif command and is_foreign(command[0], named.get("cwd")):
            args = [*emulator, *command]
        elif not isinstance(args, (str, bytes, os.PathLike, tuple)):
            args = command
        start(self, args, *words, **named)

    subprocess.Popen.__init__ = start_emulated  # type: ignore[method-assign]
    os.system = lambda command: system(for_shell(command))


def main(*, headers: str, libraries: list[str], loadable: str, emulator: list[str]) -> None:
    _show_target_files(headers, libraries)
    if loadable:
        _load_target_libraries(loadable)
    if emulator:
        _emulate_target_programs(emulator)
