"""What a build does for a set of requirements, beyond its cells."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from felloe.errors import FelloeError
from felloe.execution.logs import CommandFailed
from felloe.orchestration.planning import Planned
from felloe.orchestration.report import Report, SetReport
from felloe.orchestration.request import BuildRequest
from felloe.pipeline.graph import Node
from felloe.pipeline.products import product_of
from felloe.pipeline.session import Outcome, Session
from felloe.resolve.cells import PlannedSet, supplied_wheels
from felloe.resolve.proof import BuiltWheel, prove_set
from felloe.resolve.wheelhouse import SetFiles, spoiled_sets
from felloe.system.report import Reporter


def build_with_whole_sets(session: Session, planned: Planned) -> Iterator[Outcome]:
    """Build the cells. One of a set that fails to import a module is then tested beside the whole set.

    Packages forget to declare what they import, and work wherever the set has it anyway.
    """
    sets = {
        node: planned_set
        for planned_set in planned.sets
        for missing, node in planned_set.nodes.items()
        if node in planned_set.own_nodes and not missing.route.loaded
    }
    ended: dict[Node, Outcome] = {}
    held: dict[Node, Outcome] = {}
    for outcome in session.build(planned.graph):
        ended[outcome.node] = outcome
        is_blocked = outcome.error and not outcome.steps and not held.keys().isdisjoint(outcome.node.edges)
        if is_blocked or (outcome.node in sets and _lacks_a_module(outcome)):
            held[outcome.node] = outcome
        else:
            yield outcome
    if not held:
        return
    session.fetcher.reporter.note("Some tests lacked a module, so they run again beside the whole set.")
    twins = {node: node.untested() for node in held}
    again = {Node(node.plan, node.is_asked): node for node in held}
    retried = {node: new for new, node in again.items()}
    for new, node in again.items():
        if node in sets:
            _supply_whole_set(new, node, sets[node], ended, twins)
        else:
            new.edges = {retried.get(other, other): uses for other, uses in node.edges.items()}
            new.supplied = node.supplied
    nodes = {other: None for new in again for other in (*reversed(new.below()), new)}
    for outcome in session.build(nodes):
        if outcome.node in again:
            node = again[outcome.node]
            first = {step.name: step for step in held[node].steps if step.status == "ran"}
            steps = [
                first.get(step.name, step) if step.status == "cached" else step for step in outcome.steps
            ]
            yield replace(outcome, node=node, steps=steps)


def finish_set(planned: PlannedSet, outcomes: Mapping[Node, Outcome], request: BuildRequest) -> SetReport:
    """Prove a set whose cells have ended, and write its files. One with a failure gets none."""
    resolution, start, out = planned.resolution, time.monotonic(), request.options.out
    files = SetFiles(resolution, out, whole=bool(request.requirements and request.requirements.wheelhouse))
    built = {
        missing.package.project: BuiltWheel(artifact.path, artifact.sha256)
        for missing, node in planned.nodes.items()
        if (artifact := outcomes[node].artifact)
    }
    lacks = [
        missing.package.project for missing in resolution.missing if missing.package.project not in built
    ]
    if lacks:
        files.withdraw()
        return SetReport(resolution.target, 0, lacks=lacks)
    try:
        prove_set(resolution, built)
        installed = files.write(built)
    except FelloeError as error:
        files.withdraw()
        return SetReport(resolution.target, time.monotonic() - start, error=error)
    return SetReport(resolution.target, time.monotonic() - start, installed)


def warn_of_spoiled_sets(report: Report, request: BuildRequest, reporter: Reporter) -> None:
    artifacts = (cell.outcome.artifact for cell in report.cells)
    built = [BuiltWheel(artifact.path, artifact.sha256) for artifact in artifacts if artifact]
    for path, wheel in spoiled_sets(request.options.out, built):
        message = f"{path} pins another build of {wheel}, which this one has replaced."
        reporter.warn(message, "Build that set again, or give each set its own --out.")


def _lacks_a_module(outcome: Outcome) -> bool:
    failed = [step.name for step in outcome.steps if step.status == "failed"]
    lines = outcome.error.tail if isinstance(outcome.error, CommandFailed) else ()
    return failed == ["verify"] and any("No module named" in line or "NotFound" in line for line in lines)


def _supply_whole_set(
    new: Node, node: Node, planned: PlannedSet, ended: Mapping[Node, Outcome], twins: Mapping[Node, Node]
) -> None:
    resolution = planned.resolution
    fetcher = resolution.inspector.fetcher
    new.edges = dict(node.untested().edges)
    new.supplied = supplied_wheels(
        [package for package in resolution.packages if package.wheels], node, resolution
    )
    new.supplied += [product for product in node.supplied if not product.file]
    for other in planned.nodes.values():
        if other in twins and other is not node:
            new.edges.setdefault(twins[other], set()).add("test")
        elif other is not node and (product := ended[other].product):
            wheel = product_of(other.plan, ["test"], product, fetcher)
            new.supplied.append(replace(wheel, stated=(), requires=(), is_of_set=True))
