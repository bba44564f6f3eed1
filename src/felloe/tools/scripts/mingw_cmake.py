"""Loaded into a build's Python, so that a setup.py which runs CMake for Visual Studio gets one for mingw."""

from __future__ import annotations

import os
import re
import subprocess

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_GENERATOR = re.compile(r"Visual Studio .*|NMake Makefiles.*|MinGW Makefiles")
_SETTING = re.compile(r"-DCMAKE_GENERATOR_(PLATFORM|TOOLSET)\b.*|-[AT].+")
_FOR_MSBUILD = re.compile(
    r"[/-](m|maxcpucount|nologo)(:\d+)?|[/-](p|property|v|verbosity|clp):.+", re.IGNORECASE
)


def without_visual_studio(words: list[str]) -> list[str]:
    """Return CMake's arguments without those that choose Visual Studio or are passed on to MSBuild."""
    if "--build" in words:
        return [word for word in words if not _FOR_MSBUILD.fullmatch(word)]
    if not {"-E", "-P", "--install", "--version"}.isdisjoint(words):
        return words
    kept, rest = [], iter(words)
    for word in rest:
        if word in ("-A", "-T"):
            next(rest, "")
        elif word.startswith("-G"):
            generator = word[2:] or next(rest, "")
            kept += [] if _GENERATOR.fullmatch(generator.strip("\"' ")) else ["-G", generator]
        elif not _SETTING.fullmatch(word):
            kept.append(word)
    return kept


def main() -> None:
    start = subprocess.Popen.__init__

    def start_for_mingw(self: Any, args: Any, *words: Any, **named: Any) -> None:
        if isinstance(args, (list, tuple)) and args and os.path.basename(os.fsdecode(args[0])) == "cmake":
            args = [args[0], *without_visual_studio([os.fsdecode(word) for word in args[1:]])]
            # Visual Studio is told of Release only as it builds. Without a type, GCC would not optimize.
            named["env"] = {"CMAKE_BUILD_TYPE": "Release", **(named.get("env") or os.environ)}
        start(self, args, *words, **named)

    subprocess.Popen.__init__ = start_for_mingw  # type: ignore[method-assign]
