"""Loaded into a build's Python, so that whatever asks it how to compile is told of the target."""

from __future__ import annotations

import os
import sys
import sysconfig
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _answer_as(sys_platform: str, answers: dict[str, Any], project: tuple[str, ...]) -> None:
    """Tell the project's own scripts of the target's system. Their tools run here, and get the truth."""
    import platform

    def is_asked_by_project() -> bool:
        caller = sys._getframe(2).f_globals.get("__file__")
        return isinstance(caller, str) and os.path.realpath(caller).startswith(project)

    def disguise(module: types.ModuleType, name: str, answer: object) -> None:
        truth = getattr(module, name)
        setattr(module, name, lambda *words: answer if is_asked_by_project() else truth(*words))

    class System(types.ModuleType):
        """The sys module."""

        @property
        def platform(self) -> Any:
            return sys_platform if is_asked_by_project() else vars(self)["platform"]

        @platform.setter
        def platform(self, value: str) -> None:
            vars(self)["platform"] = value

    sys.__class__ = System
    disguise(os, "uname", os.uname_result((answers["system"], *os.uname()[1:4], answers["machine"])))
    for name, answer in answers.items():
        disguise(platform, name, answer)


def main(
    *, include: str, variables: dict[str, str], sys_platform: str, answers: dict[str, Any], project: list[str]
) -> None:
    paths = sysconfig.get_paths

    def get_paths(*words: Any, **named: Any) -> dict[str, str]:
        return dict(paths(*words, **named), include=include, platinclude=include)

    sysconfig.get_paths = get_paths
    sysconfig.get_config_vars().update(variables, INCLUDEPY=include, CONFINCLUDEPY=include)
    if answers:
        _answer_as(sys_platform, answers, tuple(f"{os.path.realpath(folder)}/" for folder in project))
