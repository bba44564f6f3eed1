"""What the tests of the tensorflow-text recipe share."""

import email
import os
import zipfile

from felloe.execution.executor import Executor
from felloe.execution.logs import Log
from felloe.host.machine import Host, detect_host
from felloe.pipeline.job import Options
from felloe.pipeline.plan import make_plan
from felloe.pipeline.session import Session
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.targets import LINUX_X86_64, host_platform, parse_platform
from felloe.tools import pythons, uv
from felloe.tools.fetcher import Fetcher
from tests.support.cli import ROOT
from tests.support.services import conda_prefix

TEXTOPS = ROOT / "tests" / "projects" / "textops"
TEXTOPS_RECIPE = TEXTOPS.with_name("textops-recipe")
MINORS = [f"2.{minor}" for minor in range(6, 17)]


def plans(tf, platform="linux-x86_64", python="3.9", release="", native="never"):
    loaded = load_recipe("tensorflow-text")
    matrix = expand(loaded, Request({"tf": tf}, release, python, platform), Host(LINUX_X86_64), native=native)
    return [make_plan(loaded, cell) for cell in matrix.cells]


def plan(*arguments, **named):
    (only,) = plans(*arguments, **named)
    return only


def native_plan(tf, platform):
    """As a machine of that platform makes it for itself."""
    loaded = load_recipe("tensorflow-text")
    (cell,) = expand(loaded, Request({"tf": tf}, python="3.9"), Host(parse_platform(platform))).cells
    return make_plan(loaded, cell)


def requirements_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        name = next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        return email.message_from_bytes(archive.read(name)).get_all("Requires-Dist")


def python_with(requirements, folder, version="3.9"):
    """A new environment, from the files in the tests' cache."""
    fetcher, env = Fetcher.standalone(), {"PATH": os.defpath, "HOME": str(folder), "TMPDIR": str(folder)}
    prefix = conda_prefix("python", [pythons.python_spec(version)])
    python = uv.create_environment(folder / "env", prefix / "bin" / "python", env, Log())
    target = pythons.native_target(version, host_platform())
    wheels = supplied(fetcher, lambda: fetcher.wheels(fetcher.package_pins(requirements, target), target))
    uv.install(wheels, python, Executor(), env, fetcher.cache)
    return python


def supplied(fetcher, work):
    """Do work that may first need an sdist built, as that of an old TensorFlow's wrapt."""
    return Session(Options(), detect_host(), fetcher).supplied(work)
