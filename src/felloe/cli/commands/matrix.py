"""The matrix command."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from felloe.cli.command import Value
from felloe.cli.output import print_json, print_problem, print_table
from felloe.cli.recipe_flags import CELL_FLAGS, SET_FLAGS, RecipeFlags, recipe_command
from felloe.errors import UsageError, suggest

if TYPE_CHECKING:
    from felloe.orchestration.planning import Selection, Workload
    from felloe.publishing.ci_matrix import CiJob, Service
    from felloe.recipe.cell import Cell
    from felloe.resolve.resolution import MissingWheel, Resolution

_FORMATS = ("table", "json", "github", "gitlab")
_Keys = dict[str, Any]


@dataclass
class _Work:
    """The cells and missing wheels that need a job, and those that are left out."""

    cells: list[tuple["Selection", list["Cell"]]] = field(default_factory=list)
    missing: list[tuple["Resolution", list["MissingWheel"]]] = field(default_factory=list)
    skipped: list[_Keys] = field(default_factory=list)
    published: list[_Keys] = field(default_factory=list)


@recipe_command(
    "matrix tensorflow-text --tf 2.8,2.9 --format github",
    "matrix labmaze --missing --index https://example.org/wheels/simple",
    "matrix -r requirements.txt --python 3.13,3.14 --format gitlab",
    shared=(*SET_FLAGS, *CELL_FLAGS),
    recipes="many",
    format=Value("FORMAT", "table (the default), json, github or gitlab."),
    missing="Only the cells that have no wheel on the indexes that pip is set to use, or on an --index.",
    group="One job for all the Pythons of a release and platform, which share compiled objects.",
    runner=Value(
        "PLATFORM=LABEL", "A runner for that platform, in place of the service's hosted runner. Repeatable."
    ),
)
def matrix(
    flags: RecipeFlags,
    *,
    format: str = "",
    missing: bool = False,
    group: bool = False,
    runner: Sequence[str] = (),
    json: bool = False,
) -> int:
    """List cells as CI jobs, each with its runner and flags.

    Here whatever is left out means all: every release, Python and platform, each built natively.
    """
    import shlex

    from felloe.cli.selection import request_of
    from felloe.orchestration.planning import Workload
    from felloe.publishing import ci_matrix

    format = format or ("json" if json else "table")
    if format not in _FORMATS:
        raise UsageError(f"--format cannot be '{format}'.", suggest(format, _FORMATS))
    if json and format != "json":
        raise UsageError(f"--json cannot go with --format {format}.", "Leave one of them out.")
    is_set = bool(flags.requirement or flags.package)
    if flags.index and not (missing or is_set):
        raise UsageError("--index goes with --missing.", "Add --missing, or leave out --index.")
    service = (ci_matrix.GITLAB if format == "gitlab" else ci_matrix.GITHUB).with_runners(runner)
    asked = replace(flags, platform=flags.platform or "all", index=flags.index if is_set else ())
    workload, work = Workload(request_of(asked)), _Work()
    for selection in workload.selections:
        _add_recipe(workload, selection, service, work, flags.index if missing else None)
    if workload.requirements:
        _add_sets(workload, service, work)
    flags = _without_logins(flags)
    jobs = _jobs(flags, work, service, group=group)
    if format in ("github", "gitlab"):
        fitting = ci_matrix.jobs_that_fit(partial(_jobs, flags, work, service), service, group=group)
        if len(fitting) < len(jobs):
            too_many = f"{len(jobs)} cells are more than a {service.name} matrix holds"
            print_problem("note", f"{too_many}, so each job builds several Pythons.")
        print((ci_matrix.github_matrix if format == "github" else ci_matrix.gitlab_jobs)(fitting))
    elif format == "json":
        listed = [
            {**keys, "name": job.name, "runner": job.runner, "subject": job.subject, "flags": job.flags}
            for job in jobs
            for keys in _cells_of(job, work)
        ]
        print_json({"cells": listed, "skipped": work.skipped, "published": work.published})
    elif jobs:
        is_several = bool(flags.more_recipes or workload.requirements)
        lines = ((job, [job.subject] if is_several and job.subject else []) for job in jobs)
        print_table(
            [
                ("runner", "flags"),
                *((job.runner, shlex.join([*subject, *job.flags])) for job, subject in lines),
            ]
        )
    return 0


def _add_recipe(
    workload: "Workload",
    selection: "Selection",
    service: "Service",
    work: _Work,
    indexes: Sequence[str] | None,
) -> None:
    """Add a recipe's cells; with `indexes`, only those that have no wheel there or on pip's."""
    from felloe.cli.outcomes import cell_keys, report_skipped
    from felloe.orchestration.planning import SkippedCell
    from felloe.pipeline.plan import make_plan
    from felloe.recipe.matrix import expand, whole_request

    spec = selection.loaded.recipe
    whole = whole_request(spec, selection.cells)
    # A program is the same whichever Python its build uses.
    whole = whole if spec.product == "wheel" else replace(whole, python=selection.cells.python)
    every = expand(selection.loaded, whole, workload.host, native="always")
    if selection.cells.parameters:
        # Only planning shows which parameters are secrets, and this command plans nothing else.
        with suppress(UsageError):
            make_plan(selection.loaded, every.cells[0])
    runnable = service.runnable(every)
    work.skipped += report_skipped([SkippedCell(spec, item.cell, item.reason) for item in runnable.skipped])
    cells = list(runnable.cells)
    if indexes is not None:
        from felloe.cli.progress import Console
        from felloe.publishing.remote_index import published_wheels

        with Console() as console:
            wheels = published_wheels(selection.loaded, cells, indexes, console)
        files = list(zip(cells, wheels, strict=True))
        cells = [cell for cell, file in files if not file]
        work.published += [{**cell_keys(spec, cell), "file": file} for cell, file in files if file]
        print_problem("note", f"Cells with a published wheel: {len(files) - len(cells)} of {len(files)}.")
    work.cells.append((selection, cells))


def _add_sets(workload: "Workload", service: "Service", work: _Work) -> None:
    from felloe.cli.outcomes import package_keys
    from felloe.cli.progress import Console

    with Console() as console, workload.fetcher(console, read_only=True) as fetcher:
        for resolution in workload.resolutions(fetcher, pinned=False):
            platform, buildable = resolution.target.platform, []
            for wheel in resolution.missing:
                reason = "" if platform in service.runners else service.no_runner(platform)
                if reason := resolution.reason(wheel) if wheel.route.kind == "none" else reason:
                    console.note(
                        f"Skipping {' '.join(wheel.package.release)} for {resolution.target}: {reason}"
                    )
                    work.skipped.append(
                        {**package_keys(*wheel.package.release, resolution.target), "reason": reason}
                    )
                else:
                    buildable.append(wheel)
            work.missing.append((resolution, buildable))


def _without_logins(flags: RecipeFlags) -> RecipeFlags:
    """Return the flags with a variable in the place of each login, since a matrix stands in a run's log."""
    import re

    from felloe.net.variables import with_login_variable

    variables: dict[str, str] = {}

    def shared(match: re.Match[str]) -> str:
        variable = variables.get(match[0]) or f"FELLOE_LOGIN{f'_{len(variables) + 1}' if variables else ''}"
        address = with_login_variable(match[0], variable)
        if variable in address and variable not in match[0] and match[0] not in variables:
            variables[match[0]] = variable
            host = address.partition("@")[2].partition("/")[0]
            print_problem("note", f"The jobs need {variable} set to the login for {host}, as USER:PASSWORD.")
        return address

    if not (flags.requirement or flags.package):
        return flags
    requirement, package, index = (
        [re.sub(r"https?://[^\s#]+", shared, word) for word in words]
        for words in (flags.requirement, flags.package, flags.index)
    )
    return replace(flags, requirement=requirement, package=package, index=index)


def _jobs(flags: RecipeFlags, work: _Work, service: "Service", group: bool) -> list["CiJob"]:
    from felloe.cli.selection import parameters_in
    from felloe.publishing.ci_matrix import make_jobs, make_set_jobs

    settings = [f"{name}={value}" for name, value in parameters_in(flags).items()]
    named = {"--requirement": flags.requirement, "--package": flags.package, "--index": flags.index}
    named |= {
        flag: [version]
        for flag, version in {"--glibc": flags.glibc, "--macos": flags.macos}.items()
        if version
    }
    words = [
        word
        for flag, values in {**named, "--no-binary": flags.no_binary, "--set": settings}.items()
        for value in values
        for word in (flag, value)
    ]
    switches = {"--no-dev": flags.no_dev, "--prefer-binary": flags.prefer_binary}
    words += [flag for flag, is_given in switches.items() if is_given]
    targets = [
        (resolution.target.python, resolution.target.platform)
        for resolution, wheels in work.missing
        if wheels
    ]
    return [
        *(
            job
            for selection, cells in work.cells
            for job in make_jobs(selection.loaded.recipe, cells, service, group=group, subject=selection.name)
        ),
        *make_set_jobs(words, targets, service, group=group),
    ]


def _cells_of(job: "CiJob", work: _Work) -> list[_Keys]:
    from felloe.cli.outcomes import cell_keys, package_keys
    from felloe.publishing.ci_matrix import RecipeJob

    if isinstance(job, RecipeJob):
        return [cell_keys(job.recipe, job.cell)]
    return [
        cell_keys(route.loaded.recipe, route.cell)
        if (route := wheel.route).loaded and route.cell
        else package_keys(*wheel.package.release, resolution.target)
        for resolution, wheels in work.missing
        if resolution.target.platform == job.platform and resolution.target.python in job.python.split(",")
        for wheel in wheels
    ]
