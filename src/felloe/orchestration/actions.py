"""The work of `build`, `fetch`, `lock` and `verify`. Each takes a request and returns a report."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from felloe.errors import UsageError
from felloe.orchestration.planning import Planned, Workload
from felloe.orchestration.report import CellReport, Listener, Report, Skipped, UnplannedWheel
from felloe.orchestration.request import BuildRequest
from felloe.orchestration.sets import build_with_whole_sets, finish_set, warn_of_spoiled_sets
from felloe.pipeline.existing_wheel import request_for, verify_existing
from felloe.pipeline.graph import Node
from felloe.pipeline.kits import write_runner
from felloe.pipeline.locking import pin_cell
from felloe.pipeline.offline import gather, load_bundle, write_bundle
from felloe.pipeline.session import Outcome, Session
from felloe.resolve.proof import gather_set, published_wheels, python_need
from felloe.system.report import Reporter
from felloe.targets import PLATFORMS, Target


def _ignore(event: object) -> None:
    pass


def build(request: BuildRequest, reporter: Reporter, listener: Listener = _ignore) -> Report:
    """Build each cell, and then prove each set of requirements as a whole."""
    workload, report = Workload(request), Report()
    planned = workload.plan_recipes()
    with workload.fetcher(reporter) as fetcher:
        if request.bundle:
            load_bundle(request.bundle, fetcher)
        planned = workload.with_sets(planned, fetcher, to_run=True)
        if request.options.until == "publish":
            for (
                planned_set
            ) in planned.sets:  # A wheel that has gone or changed must not show after the builds.
                published_wheels(planned_set.resolution, unless_cached=True)
        if request.options.export_tests:
            write_runner(request.options.export_tests)
        running = build_with_whole_sets(Session(request.options, workload.host, fetcher), planned)
        outcomes = _run_cells(planned, running, report, listener)
        if request.options.until == "publish":
            for planned_set in planned.sets:
                report.sets.append(finish_set(planned_set, outcomes, request))
                listener(report.sets[-1])
            warn_of_spoiled_sets(report, request, reporter)
    return report


def fetch(request: BuildRequest, reporter: Reporter, listener: Listener = _ignore) -> Report:
    """Download and pin all that an offline build needs, and write the bundle if nothing failed."""
    workload, report = Workload(request), Report()
    planned = workload.plan_recipes()
    with workload.fetcher(reporter) as fetcher:
        planned = workload.with_sets(planned, fetcher, to_run=True)
        work = partial(gather, for_bundle=bool(request.bundle))
        works = dict.fromkeys(_tested(planned), work)
        # A build system cannot say what it needs until the products that it is run with are there.
        session = Session(request.options, workload.host, fetcher)
        _run_cells(
            planned,
            session.run(planned.graph, works, builds=("build", "link"), for_requirements=work),
            report,
            listener,
        )
        for planned_set in planned.sets:
            gather_set(planned_set.resolution)
        if request.bundle and not report.errors:
            write_bundle(request.bundle, fetcher)
            report.bundle = request.bundle
        report.files = len(fetcher.downloads.used)
    return report


def lock(
    request: BuildRequest, hosts: Sequence[Target], reporter: Reporter, listener: Listener = _ignore
) -> Report:
    """Write into felloe.lock the pins that a build on each of the hosts needs."""
    workloads, report = [], Report()
    for host in hosts:
        if host not in PLATFORMS:
            raise UsageError(
                f"felloe does not run on {host}.", f"To lock for its wheels, say --platform {host}."
            )
        cells = replace(request.cells, platform=request.cells.platform or str(host))
        workloads.append(Workload(replace(request, cells=cells), host))
    recipes = [workload.plan_recipes() for workload in workloads]
    with workloads[0].fetcher(reporter) as fetcher:
        for workload, planned_recipes in zip(workloads, recipes, strict=True):
            planned = workload.with_sets(planned_recipes, fetcher)
            session = Session(request.options, workload.host, fetcher)
            works = dict.fromkeys(_tested(planned), pin_cell)
            _run_cells(
                planned,
                session.run(planned.graph, works, builds=(), for_requirements=pin_cell),
                report,
                listener,
            )
            for planned_set in planned.sets:
                python_need(planned_set.resolution).pin(fetcher, {})
        report.pins = sum(len(group.files) for group in fetcher.pins.used.values())
    return report


def verify(request: BuildRequest, wheel: Path, reporter: Reporter, listener: Listener = _ignore) -> Report:
    """Run the checks and tests of the request's one recipe on an existing wheel."""
    workload, report = Workload(request), Report()
    workload.selections = [
        replace(selection, cells=request_for(wheel, selection.loaded.recipe, selection.cells))
        for selection in workload.selections
    ]
    graph = workload.plan_recipes().graph
    works = {node: partial(verify_existing, wheel=wheel) for node in graph if node.is_asked}
    with workload.fetcher(reporter) as fetcher:
        running = Session(request.options, workload.host, fetcher).run(graph, works, builds=("link", "test"))
        _run_cells(Planned(graph), running, report, listener)
    return report


def unplanned_wheels(planned: Planned) -> list[UnplannedWheel]:
    return [
        UnplannedWheel(missing, planned_set.resolution.target, error)
        for planned_set in planned.sets
        for missing, error in planned_set.errors.items()
    ]


def _run_cells(
    planned: Planned, running: Iterable[Outcome], report: Report, listener: Listener
) -> dict[Node, Outcome]:
    unplanned = unplanned_wheels(planned)
    listener(Skipped(planned.skipped))
    for wheel in unplanned:
        listener(wheel)
    report.skipped += planned.skipped
    report.unplanned += unplanned
    asked_by = {node: missing for planned_set in planned.sets for missing, node in planned_set.nodes.items()}
    ended: dict[Node, CellReport] = {}
    for outcome in running:
        if outcome.node.is_untested:  # Its twin reports for it.
            continue
        ended[outcome.node] = CellReport(outcome, asked_by.get(outcome.node))
        listener(ended[outcome.node])
    report.cells += [ended[node] for node in planned.graph if node in ended]
    return {node: cell.outcome for node, cell in ended.items()}


def _tested(planned: Planned) -> list[Node]:
    return [node for node in planned.graph if not node.is_untested]
