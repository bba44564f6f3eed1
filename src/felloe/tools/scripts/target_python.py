"""Loaded into a build's Python, so that whatever asks it how to compile is told of the target."""

from __future__ import annotations

import importlib.machinery
import os
import sys
import sysconfig
import types
from collections import namedtuple

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _sys_on_windows(answers: dict[str, Any]) -> dict[str, object]:
    """Return what else a setup.py reads of `sys` there. It learns the CPU from the compiler's name."""
    release = namedtuple("release", "major minor build platform service_pack")
    major, minor, build = map(int, answers["version"].split("."))
    return {
        "getwindowsversion": lambda: release(major, minor, build, 2, ""),
        "version": f"{sys.version[:-1]} 64 bit ({answers['machine']})]",
    }


def _answer_as(
    sys_platform: str, os_name: str, answers: dict[str, Any], project: tuple[str, ...], asked: str
) -> None:
    """Tell the project's own scripts of the target's system. Their tools run here, and get the truth."""
    import platform

    def is_asked_by_project() -> bool:
        frame = sys._getframe(2)
        caller = frame.f_globals.get("__file__")
        if isinstance(caller, str):
            is_project = os.path.realpath(caller).startswith(project)
        else:  # Text that was read from a file and executed, as version.py often is.
            is_project = frame.f_back is not None and frame.f_code.co_filename == "<string>"
        if is_project and os.path.isdir(os.path.dirname(asked)):
            open(asked, "a").close()
        return is_project

    def disguise(module: types.ModuleType, name: str, answer: object) -> None:
        truth = getattr(module, name)
        setattr(
            module, name, lambda *words, **named: answer if is_asked_by_project() else truth(*words, **named)
        )

    def attribute(module: types.ModuleType, name: str, answer: object) -> property:
        # Python makes each new module of sys's class, so this also serves modules that it must leave alone.
        def read(self: types.ModuleType) -> Any:
            if self is module and is_asked_by_project():
                return answer
            if name not in vars(self):
                raise AttributeError(name)
            return vars(self)[name]

        def write(self: types.ModuleType, value: object) -> None:
            vars(self)[name] = value

        def delete(self: types.ModuleType) -> None:
            del vars(self)[name]

        return property(read, write, delete)

    def disguise_values(module: types.ModuleType, **values: object) -> None:
        attributes = {name: attribute(module, name, answer) for name, answer in values.items()}
        module.__class__ = type("module", (types.ModuleType,), attributes)

    disguise_values(
        sys, platform=sys_platform, **(_sys_on_windows(answers) if "win32_ver" in answers else {})
    )
    disguise_values(os, name=os_name)
    disguise(os, "uname", os.uname_result((answers["system"], *os.uname()[1:4], answers["machine"])))
    for name, answer in answers.items():
        disguise(platform, name, answer)


def main(
    *,
    include: str,
    variables: dict[str, str],
    sys_platform: str,
    os_name: str,
    answers: dict[str, Any],
    project: list[str],
    asked: str,
    stable_abi_suffix: str = "",
) -> None:
    paths = sysconfig.get_paths

    def get_paths(*words: Any, **named: Any) -> dict[str, str]:
        return dict(paths(*words, **named), include=include, platinclude=include)

    sysconfig.get_paths = get_paths
    sysconfig.get_config_vars().update(variables, INCLUDEPY=include, CONFINCLUDEPY=include)
    suffixes = importlib.machinery.EXTENSION_SUFFIXES
    if stable_abi_suffix and stable_abi_suffix not in suffixes:
        suffixes.insert(1, stable_abi_suffix)  # setuptools and Meson take it from here. Imports do not.
    if "LIBDIR" in variables and sys.argv[0].endswith("python_info.py"):
        # Meson asks by that script, and looks there for the library of the stable ABI.
        sys.base_prefix = os.path.dirname(variables["LIBDIR"])
    if answers:
        folders = tuple(f"{os.path.realpath(folder)}/" for folder in project)
        _answer_as(sys_platform, os_name, answers, folders, asked)
