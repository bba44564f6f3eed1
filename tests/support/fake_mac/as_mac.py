"""Runs felloe as if this machine were an Apple Silicon Mac. Usage: as_mac.py PYTHON -m felloe WORDS...

The cell, the plan, the preflight, the toolchain and the builder are those of a Mac. What is replaced is only
what would have to run there: Bazel and the build's Python are Linux's, and the wheel is only inspected.
"""

# ruff: noqa: E402
import sys
from dataclasses import replace

from felloe.pipeline import proof

proof.level_of = lambda target: "inspected"  # Before any module imports it.

from felloe.python import machine_files

_cmake_file = machine_files.cmake_file
# A Mac's CMake would know its system by itself.
machine_files.cmake_file = lambda drivers, target, *rest: _cmake_file(
    drivers, replace(target, host=LINUX), *rest
)

from felloe.bazel import binary
from felloe.bazel.request import BazelRequest
from felloe.cli.program import main
from felloe.host import machine as host
from felloe.pipeline.job import Job
from felloe.recipe.model import Sandbox
from felloe.targets import (
    MACOS_ARM64,
    host_platform,
)
from felloe.tools import conda, pythons
from felloe.tools.fetcher import Fetcher

LINUX = host_platform()


# The official binary, which a Mac takes first, is a Mac's program and cannot be fetched.
BazelRequest.routes = ["conda-forge"]


def wrap(owner, name):
    def decorate(function):
        real = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **named: function(real, *arguments, **named))

    return decorate


@wrap(host, "detect_host")
def _(real):
    return replace(real(), platform=MACOS_ARM64)


@wrap(Fetcher, "conda_pins")
def _(real, self, specs, platform=None, only=""):
    return real(self, specs, platform if only else LINUX, only)


@wrap(conda, "solve")
def _(real, specs, platform, *rest, **named):
    return real(specs, LINUX if specs[0].startswith("bazel ") else platform, *rest, **named)


@wrap(conda, "install")
def _(real, files, prefix, platform, **named):
    return real(files, prefix, LINUX, **named)


@wrap(binary, "_require_platform")
def _(real, content, platform):
    return real(content, LINUX)


@wrap(Fetcher, "package_pins")
def _(real, self, requirements, target, *, alone=False, **named):
    target = target if alone else pythons.native_target(target.python, LINUX)
    return real(self, requirements, target, alone=alone, **named)


@wrap(pythons, "headers_in")
def _(real, prefix, version):
    fetcher = Fetcher.standalone()
    (pin,) = fetcher.conda_pins([pythons.python_spec(version)], MACOS_ARM64, only="python")
    return real(fetcher.conda_unpack(pin), version)


@wrap(Job, "sandbox_settings")
def _(real, self, settings):
    """There is no sandbox-exec here."""
    return Sandbox(enabled=False)


@wrap(Job, "environment")
def _(real, self, *programs):
    """A Mac's Python would name its modules so by itself."""
    suffix = pythons.extension_suffix(sys.argv[sys.argv.index("--python") + 1], MACOS_ARM64)
    return {**real(self, *programs), "LANG": "C.UTF-8", "SETUPTOOLS_EXT_SUFFIX": suffix}


del sys.argv[1:4]
main()
