"""Turns the flags of a command with a RECIPE into its request."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from felloe.builders.base import BuilderOptions
from felloe.builders.remote import Remote
from felloe.cli.recipe_flags import SET_FLAGS, RecipeFlags
from felloe.cli.wheel_files import checked_build_number
from felloe.errors import UsageError, suggest
from felloe.orchestration.request import BuildRequest, Pinning, SetRequest
from felloe.pipeline.job import STEPS, Options
from felloe.recipe.matrix import Request
from felloe.system.command_line import mask_command_line
from felloe.system.home import expand_home
from felloe.system.report import Reporter
from felloe.targets import VERSION_FLAGS
from felloe.tools.fetcher import Fetcher


def request_of(
    flags: RecipeFlags, *, out: str = "dist", until: str = "publish", bundle: str = ""
) -> BuildRequest:
    return BuildRequest(
        recipes=[name for name in (flags.recipe, *flags.more_recipes) if name],
        requirements=_set_request(flags),
        cells=Request(parameters_in(flags), flags.release, flags.python, flags.platform),
        options=_options(flags, out, until),
        pinning=_pinning(flags),
        sandboxed=not flags.no_sandbox,
        bundle=Path(bundle) if bundle else None,
    )


def fetcher_for(
    flags: RecipeFlags, reporter: Reporter, *, read_only: bool = False
) -> AbstractContextManager[Fetcher]:
    """Open the cache and the lock file, for a command that plans no cell."""
    return _pinning(flags).fetcher(reporter, read_only=read_only)


def _pinning(flags: RecipeFlags) -> Pinning:
    return Pinning(locked=flags.locked, offline=flags.offline, refresh=flags.refresh)


def _set_request(flags: RecipeFlags) -> SetRequest | None:
    if flags.requirement or flags.package:
        oldest = {name: getattr(flags, name) for name in VERSION_FLAGS if getattr(flags, name)}
        choices: dict[str, Any] = {
            "no_dev": flags.no_dev,
            "prefer_binary": flags.prefer_binary,
            "no_binary": flags.no_binary,
            "wheelhouse": flags.wheelhouse,
        }
        return SetRequest(flags.requirement, flags.package, flags.index, oldest=oldest, **choices)
    for name in (*SET_FLAGS, "wheelhouse"):
        if getattr(flags, name):
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(f"{flag} goes with -r or --package.", f"Add one, or leave out {flag}.")
    return None


def parameters_in(flags: RecipeFlags) -> dict[str, str]:
    """Return the recipe's parameters, from their own flags and from --set."""
    parameters = dict(flags.parameters)
    for setting in flags.set:
        name, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set {setting} is not NAME=VALUE.", "Write it as --set tf=2.8")
        if parameters.setdefault(name.replace("-", "_"), value) != value:
            raise UsageError(f"{name} is given two values.", "Give it once; a list takes commas.")
    return parameters


def _options(flags: RecipeFlags, out: str, until: str) -> Options:
    environment = {} if flags.offline else os.environ
    if until not in STEPS:
        raise UsageError(f"--until cannot be '{until}'.", suggest(until, STEPS))
    if flags.jobs is not None and not (flags.jobs.isdecimal() and 0 < int(flags.jobs[:9]) <= 5000):
        raise UsageError(f"--jobs cannot be '{flags.jobs}'.", "Give a whole number from 1 to 5000.")
    for flag, folder in {"--out": out, "--export-tests": flags.export_tests}.items():
        if Path(folder).exists() and not Path(folder).is_dir():
            raise UsageError(f"{flag} {folder} is a file.", "Name a folder.")
    cache, executor = flags.remote_cache, flags.remote_executor
    remote = Remote.parse(
        environment.get("FELLOE_REMOTE_CACHE", "") if cache is None else cache,
        environment.get("FELLOE_REMOTE_EXECUTOR", "") if executor is None else executor,
        [
            *filter(str.strip, environment.get("FELLOE_REMOTE_HEADERS", "").splitlines()),
            *flags.remote_header,
        ],
    )
    mask_command_line()
    if remote and flags.offline:
        raise UsageError("--offline cannot use a remote service.", "Leave one of them out.")
    return Options(
        out=expand_home(out),
        source=expand_home(flags.source) if flags.source is not None else None,
        jobs=int(flags.jobs) if flags.jobs is not None else None,
        until=until,
        retry=not flags.no_retry,
        export_tests=expand_home(flags.export_tests) if flags.export_tests else None,
        build_number="" if flags.build_number is None else checked_build_number(flags.build_number),
        builder=BuilderOptions(flags.bazel, flags.bazel_from, remote, tuple(flags.bazel_flag)),
    )
