"""Wheels as a build leaves them, and their repair."""

from pathlib import Path

from felloe.wheels.formats.registry import read_binary
from felloe.wheels.repair.wheel import repair_wheel
from tests.support.native import FOREIGN_LINUX, HOST, MACOS
from tests.support.packed import members_of
from tests.support.wheel_samples import (
    ARCH,
    CALLS_HELPER,
    MODULE,
    library,
    linked_to,
    module,
    wheel_for,
)

OUT = Path("out")


AS_BUILT = {HOST: f"linux_{ARCH}", FOREIGN_LINUX: f"linux_{ARCH}", MACOS: "macosx_10_9_x86_64"}


def built(target, files, **options):
    return wheel_for(target, files, AS_BUILT[target], **options)


def repair(wheel, out=OUT, **options):
    return repair_wheel(wheel, Path(out), **options)


def core_of(wheel):
    return read_binary(members_of(wheel)[MODULE])[0]


def needing_two_libraries(target):
    """The module needs helper, which needs deep; both are found only through the builder's paths."""
    deep = library(target, "deep", "int deep(void) { return 42; }")
    rpath = f"-Wl,-rpath,{deep.parent}"
    helper = library(
        target, "helper", "int deep(void); int helper(void) { return deep(); }", *linked_to(deep), rpath
    )
    return {MODULE: module(target, CALLS_HELPER, *linked_to(helper), rpath)}


def warnings_of(function, *words, **options):
    """What `repair` or `retag_wheel` returns, and the messages of its warnings as one text."""
    messages = []
    result = function(*words, warn=lambda message, _: messages.append(message), **options)
    return result, "\n".join(messages)
