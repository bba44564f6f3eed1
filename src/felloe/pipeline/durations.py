"""How long each cell is likely to take, so that the longest start first and none is left to run alone."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from felloe.errors import FelloeError
from felloe.pipeline.builder import uses_every_core
from felloe.pipeline.graph import Node
from felloe.pipeline.plan import Plan
from felloe.sources.locations import held_archive, known_pin
from felloe.store.entries import digest
from felloe.system.archives import sizes_in
from felloe.system.files import write_atomically
from felloe.tools.fetcher import Fetcher

# Rough seconds of one core: for a file, and for each kB of it. Only the order that they give matters.
_COSTS = {
    **dict.fromkeys((".c", ".m", ".f", ".f90"), (0.1, 0.01)),
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".mm"), (1.5, 0.03)),
    ".pyx": (2.0, 0.3),
    ".rs": (0.0, 0.05),
}
# A lock file has about four crates in each kB.
_SECONDS_PER_KB_OF_CARGO_LOCK = 4
# Their templates take longer to compile than most projects' own code.
_BINDING_LIBRARIES, _BINDING_SECONDS = ("pybind11", "nanobind"), 15
_UNKNOWN_SECONDS, _ALL_CORES_SECONDS = 10.0, 600.0
_NOT_BUILT = {"test", "tests", "docs", "doc", "examples", "benchmarks"}


def longest_first(nodes: Sequence[Node], fetcher: Fetcher) -> list[Node]:
    """Order cells by the time from their start to the end of all that waits for them. Ties keep their order.

    Each of `nodes` must come after those that it needs.
    """
    by_release: dict[Path, float] = {}
    remaining = dict.fromkeys(nodes, 0.0)
    for node in reversed(nodes):
        record = _record_of(node.plan, fetcher)
        if record not in by_release:
            by_release[record] = _expected_seconds(node.plan, fetcher)
        remaining[node] += by_release[record]
        for other in node.edges.keys() & remaining.keys():
            remaining[other] = max(remaining[other], remaining[node])
    return sorted(nodes, key=lambda node: -remaining[node])


def record_duration(plan: Plan, seconds: float, fetcher: Fetcher) -> None:
    """Keep the longest build of a release. Its later ones find objects in a cache that may be pruned."""
    record = _record_of(plan, fetcher)
    if seconds > (_recorded(record) or 0):
        with suppress(OSError):
            write_atomically(record, f"{seconds}\n")


def estimate_seconds(sizes: dict[str, int]) -> float:
    """Guess the time to compile a source from the names and sizes of its files."""
    seconds = 0.0
    for name, size in sizes.items():
        path = PurePosixPath(name)
        if path.name == "Cargo.lock":
            seconds += size / 1000 * _SECONDS_PER_KB_OF_CARGO_LOCK
        elif path.suffix in _COSTS and _NOT_BUILT.isdisjoint(path.parts):
            per_file, per_kb = _COSTS[path.suffix]
            seconds += per_file + per_kb * size / 1000
    return seconds


def _expected_seconds(plan: Plan, fetcher: Fetcher) -> float:
    if plan.cell.pure:
        return 0
    if uses_every_core(plan.spec):  # Started later, it would wait for the whole machine to be free.
        return _ALL_CORES_SECONDS
    recorded = _recorded(_record_of(plan, fetcher))
    if recorded is not None:
        return recorded
    has_bindings = any(line.lower().startswith(_BINDING_LIBRARIES) for line in plan.requires)
    return _source_seconds(plan, fetcher) + (_BINDING_SECONDS if has_bindings else 0)


def _source_seconds(plan: Plan, fetcher: Fetcher) -> float:
    for location in plan.spec.source:
        with suppress(FelloeError, OSError):  # The cell itself says what is wrong with its source.
            if sha256 := held_archive(location, known_pin(location, fetcher), fetcher):
                return estimate_seconds(sizes_in(fetcher.downloads.fetch(plan.spec.name, sha256, [])))
    return _UNKNOWN_SECONDS


def _record_of(plan: Plan, fetcher: Fetcher) -> Path:
    # One for all parameters, so that cells which may give a file of one name keep their order.
    release = digest(plan.cell.release.version)[:10]
    return fetcher.cache.area("history") / f"{plan.spec.name}-{release}.seconds"


def _recorded(record: Path) -> float | None:
    with suppress(OSError, ValueError):
        return float(record.read_text())
    return None
