"""Which cells may start beside those that are running, with how many jobs each, and who is lent the rest."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence

from felloe.host.machine import Host
from felloe.pipeline.builder import uses_every_core
from felloe.pipeline.graph import Node
from felloe.pipeline.preflight import default_jobs


def to_start(
    ready: Sequence[Node],
    running: Mapping[Node, int],
    host: Host,
    jobs: int | None,
    followers: Collection[Node] = (),
) -> dict[Node, int]:
    """The cells that fit into the cores and memory that are free. `jobs` stands in for the cores.

    `followers` have little to compile, since another Python of theirs has been built, and files of their own.
    """
    lanes: dict[object, list[Node]] = {}
    for node in (*running, *ready):
        lane = lanes.setdefault(_lane(node), [])
        if not lane or (node in followers and lane[0] in followers and other_pythons(node, lane[:1])):
            lane.append(node)
    wanting = [node for lane in lanes.values() for node in lane if node not in running]
    cores, chosen = jobs or host.cores, dict(running)
    share = max(1, cores // max(1, len(wanting) + len(running)))
    for node in wanting:
        most = jobs or default_jobs(node.plan, host)
        takes_all = uses_every_core(node.plan.spec) and node not in followers
        if node.plan.borrows_jobs or node.plan.cell.pure:
            most = 1
        trial = {**chosen, node: most if takes_all else min(most, share)}
        # Followers may crowd the cores, or the odd one out would run alone. `jobs` is a firm limit.
        room = cores * 2 if not jobs and all(other in followers for other in trial) else cores
        memory = sum(_memory_mb(*item) for item in trial.items())
        if not chosen or (sum(trial.values()) <= room and memory <= host.memory_mb):
            chosen = trial
    return {node: count for node, count in chosen.items() if node not in running}


def in_turn(ready: Sequence[Node], waiting: Sequence[Node], followers: Collection[Node]) -> list[Node]:
    """Leave out each cell that another of its lane precedes in `waiting`, which is in the order asked.

    The first of a lane supplies an abi3 wheel to the rest, so it must be the same with any number of jobs.
    """
    firsts = {_lane(node): node for node in reversed(waiting)}
    later = {*waiting} - {*firsts.values(), *followers}
    return [node for node in ready if node not in later]


def deal_spare_jobs(
    borrowers: Sequence[Node], in_use: Mapping[Node, int], host: Host, jobs: int | None
) -> dict[Node, int]:
    """Share out the free cores among running cells, one at a time and as far as the memory goes."""
    held, spare = dict(in_use), (jobs or host.cores) - sum(in_use.values())
    free_mb = host.memory_mb - sum(_memory_mb(*item) for item in held.items())
    turns = deque(borrowers)
    while turns and spare > 0:
        node = turns.popleft()
        further_mb = _memory_mb(node, held[node] + 1) - _memory_mb(node, held[node])
        if jobs or (held[node] < default_jobs(node.plan, host) and further_mb <= free_mb):
            held[node], spare, free_mb = held[node] + 1, spare - 1, free_mb - further_mb
            turns.append(node)
    return {node: held[node] - in_use[node] for node in borrowers}


def other_pythons(node: Node, nodes: Collection[Node]) -> list[Node]:
    """Those of the cells that differ from this one in their Python alone."""

    def apart_from_python(other: Node) -> object:
        return (
            other.plan.loaded.path,
            other.plan.cell.release,
            other.plan.cell.parameters,
            other.plan.cell.platform,
        )

    return [other for other in nodes if apart_from_python(other) == apart_from_python(node)]


def _lane(node: Node) -> object:
    """Cells of one lane run in a row, since they share compiled objects or may give a file of one name."""
    return node.project, node.plan.cell.platform if node.plan.spec.wheel.native else None


def _memory_mb(node: Node, jobs: int) -> int:
    needs = node.plan.spec.needs
    return max(needs.memory_mb, jobs * needs.memory_per_job_mb)
