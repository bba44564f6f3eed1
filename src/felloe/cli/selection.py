"""Turns the flags of a command with a RECIPE into its cells, its options and its fetcher."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from felloe.cli.recipe_flags import RecipeFlags
from felloe.errors import UsageError, suggest
from felloe.system.home import expand_home

if TYPE_CHECKING:
    from felloe.net.indexes import IndexOptions
    from felloe.pipeline.job import Options
    from felloe.pipeline.plan import Plan
    from felloe.recipe.loader import LoadedRecipe
    from felloe.recipe.matrix import Matrix
    from felloe.system.report import Reporter
    from felloe.tools.fetcher import Fetcher


class Selection:
    """What a command line asks of a recipe. One that is `among_others` ignores their parameters."""

    def __init__(self, flags: RecipeFlags, *, among_others: bool = False) -> None:
        from felloe.host.machine import detect_host
        from felloe.recipe.matrix import Request

        self.flags, self.loaded, self.host = flags, _load(flags.recipe), detect_host()
        parameters = parameters_in(flags)
        if among_others:
            parameters = {
                name: it for name, it in parameters.items() if name in self.loaded.recipe.parameters
            }
        self.request = Request(parameters, flags.release, flags.python, flags.platform)

    def matrix(self, native: str = "never") -> "Matrix":
        from felloe.recipe.matrix import expand

        matrix = expand(self.loaded, self.request, self.host, native=native)
        if self.request.parameters and any(
            it.kind == "text" for it in self.loaded.recipe.parameters.values()
        ):
            from felloe.pipeline.plan import make_plan

            # Rendering shows which values are secrets, and must come before any cell is named.
            with suppress(UsageError):
                make_plan(self.loaded, matrix.cells[0])
        return matrix

    def plans(self, matrix: "Matrix", options: "Options") -> list["Plan"]:
        from felloe.pipeline.plan import make_plan

        return [make_plan(self.loaded, cell, options.builder) for cell in matrix.cells]


def _load(recipe: str) -> "LoadedRecipe":
    from felloe.recipe.loader import load_recipe

    if re.search(
        r"(?i)\.(txt|in|lock)$|(^|/)(pyproject|pylock(\.[^./]+)?)\.toml$", recipe
    ) and os.path.isfile(recipe):
        try:
            return load_recipe(recipe)
        except UsageError:
            raise UsageError(f"{recipe} is not a recipe.", f"For requirements, write: -r {recipe}") from None
    return load_recipe(recipe)


def parameters_in(flags: RecipeFlags) -> dict[str, str]:
    """From their own flags, and from --set."""
    parameters = dict(flags.parameters)
    for setting in flags.set:
        name, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set {setting} is not NAME=VALUE.", "Write it as --set tf=2.8")
        if parameters.setdefault(name.replace("-", "_"), value) != value:
            raise UsageError(f"{name} is given two values.", "Give it once; a list takes commas.")
    return parameters


def checked_build_number(text: str) -> str:
    if not re.fullmatch(r"\d{1,30}([A-Za-z_.][\w.]{0,30})?", text, re.ASCII):
        raise UsageError(
            f"--build-number cannot be '{text}'.", "Give a whole number. Letters may follow it, as in 2team."
        )
    return text


def options_of(flags: RecipeFlags, out: str = "dist", until: str = "publish") -> "Options":
    from felloe.builders.base import BuilderOptions
    from felloe.builders.remote import Remote
    from felloe.pipeline.job import STEPS, Options

    environment = {} if flags.offline else os.environ
    if until not in STEPS:
        raise UsageError(f"--until cannot be '{until}'.", suggest(until, STEPS))
    if flags.jobs is not None and not (flags.jobs.isdecimal() and 0 < int(flags.jobs[:9]) <= 5000):
        raise UsageError(f"--jobs cannot be '{flags.jobs}'.", "Give a whole number from 1 to 5000.")
    if Path(out).exists() and not Path(out).is_dir():
        raise UsageError(f"--out {out} is a file.", "Name a folder.")
    cache, executor = flags.remote_cache, flags.remote_executor
    remote = Remote.parse(
        environment.get("FELLOE_REMOTE_CACHE", "") if cache is None else cache,
        environment.get("FELLOE_REMOTE_EXECUTOR", "") if executor is None else executor,
        [
            *filter(str.strip, environment.get("FELLOE_REMOTE_HEADERS", "").splitlines()),
            *flags.remote_header,
        ],
    )
    if remote and flags.offline:
        raise UsageError("--offline cannot use a remote service.", "Leave one of them out.")
    return Options(
        out=expand_home(out),
        source=expand_home(flags.source) if flags.source is not None else None,
        jobs=int(flags.jobs) if flags.jobs is not None else None,
        until=until,
        build_number="" if flags.build_number is None else checked_build_number(flags.build_number),
        builder=BuilderOptions(flags.bazel, flags.bazel_from, remote),
    )


@contextmanager
def fetcher_for(
    flags: RecipeFlags,
    reporter: "Reporter",
    indexes: "IndexOptions | None" = None,
    *,
    read_only: bool = False,
) -> Iterator["Fetcher"]:
    from felloe.net.indexes import NO_OPTIONS
    from felloe.store.cache import Cache
    from felloe.store.lock_file import LOCK_NAME
    from felloe.store.pins import Pins
    from felloe.tools.fetcher import Fetcher

    if flags.refresh and (flags.locked or flags.offline):
        raise UsageError("--refresh cannot go with --locked or --offline.", "Leave one of them out.")
    cache, modes = Cache(), {"locked": flags.locked, "offline": flags.offline, "refresh": flags.refresh}
    pins = Pins(cache, reporter, Path(LOCK_NAME), read_only=read_only, **modes)
    with cache.in_use(reporter.note):
        yield Fetcher(cache, reporter, pins, indexes or NO_OPTIONS)
