"""One command's work on a graph of cells."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from felloe.errors import FelloeError, from_os_error
from felloe.host.machine import Host
from felloe.net.indexes import IndexOptions
from felloe.pipeline.artifact import ArtifactFile
from felloe.pipeline.graph import Graph, Node
from felloe.pipeline.job import STEPS, Options
from felloe.pipeline.needs import needs_of
from felloe.pipeline.plan import Plan, make_plan
from felloe.pipeline.products import Product, product_of
from felloe.pipeline.runner import Artifact, CellRunner, Claim, StepRecord
from felloe.pipeline.schedule import other_pythons, to_start
from felloe.recipe.cell import Cell
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.model import Purpose
from felloe.store.pins import Pins
from felloe.system.report import Reporter
from felloe.tools.fetcher import Fetcher

Work = Callable[[CellRunner], Artifact | None]
_EVERY_PURPOSE: tuple[Purpose, ...] = ("build", "link", "test")
_FOR_ONE_PYTHON = re.compile(r"-cp\d+\w*-[^-]+\.whl$")


@dataclass(frozen=True)
class Ending:
    """How the work on one cell ended. `proven` is its file in the cache, for the cells that need it."""

    steps: Sequence[StepRecord] = ()
    artifact: Artifact | None = None
    error: FelloeError | None = None
    log: Path | None = None
    proven: ArtifactFile | None = None

    @property
    def leads_other_pythons(self) -> bool:
        """Whether it has just compiled what they share, into a wheel that serves none of them."""
        has_built = any((it.name, it.status) == ("build", "ran") for it in self.steps)
        return has_built and bool(self.proven and _FOR_ONE_PYTHON.search(self.proven.path.name))


@dataclass(frozen=True, kw_only=True)
class Outcome(Ending):
    """A cell, and how it ended."""

    node: Node


@dataclass(frozen=True)
class _Order:
    """What is to be done for one cell. With `must_build`, it is built and proven whatever the work is."""

    options: Options
    work: Work | None
    must_build: bool
    products: Sequence[Product]


@dataclass
class Session:
    """Runs cells, each after those that it needs. A failure stops only the cells that need its product."""

    options: Options
    host: Host
    fetcher: Fetcher
    # By the name of each file that this command has published.
    claimed: dict[str, Claim] = field(default_factory=dict)

    def build(self, graph: Graph) -> Iterator[Outcome]:
        """Independent cells run side by side. A program that was not asked for stays in the cache."""
        needs_products = STEPS.index(self.options.until) >= STEPS.index("provision")
        works: dict[Node, Work] = {it: CellRunner.build for it in graph if it.is_asked or not it.is_program}
        return self.run(graph, works, builds=_EVERY_PURPOSE if needs_products else (), side_by_side=True)

    def run(
        self,
        graph: Graph,
        works: Mapping[Node, Work],
        *,
        builds: Collection[Purpose],
        side_by_side: bool = False,
    ) -> Iterator[Outcome]:
        """Do each cell's work, and build the cells that another needs for one of the purposes in `builds`."""
        to_build = {other for node in graph for other, uses in node.edges.items() if uses & {*builds}}
        to_build |= {other for node in to_build for other in node.below()}
        waiting = [node for node in graph if node in works or node in to_build]
        for node in waiting:
            needs_of(node.plan)  # A tool that cannot be had is refused before any cell starts.
        total, ended, running = len(waiting), dict[Node, Ending](), dict[Node, int]()
        followers: set[Node] = set()

        def order_for(node: Node, jobs: int | None) -> _Order:
            options = replace(self.options, jobs=jobs, source=self.options.source if node.is_asked else None)
            return _Order(options, works.get(node), node in to_build, self._products(node, ended))

        with ExitStack() as stack:
            workers = None
            while waiting or running:
                ready = [node for node in waiting if not node.edges.keys() & {*waiting, *running}]
                starting = to_start(ready, running, self.host, self.options.jobs, followers)
                if blocked := next(((it, error) for it in ready if (error := _blocker(it, ended))), None):
                    node, ending = blocked[0], Ending(error=blocked[1])
                elif not running and (len(starting) == 1 or not side_by_side):
                    ending = self._carry_out((node := ready[0]).plan, order_for(node, self.options.jobs))
                else:
                    from felloe.execution.workers import Workers

                    workers = workers or stack.enter_context(Workers[Node](self.fetcher.reporter))
                    for node, jobs in starting.items():
                        python = f" {node.plan.cell.python}" if node in followers else ""
                        label = node.plan.spec.name + python
                        workers.start(node, label, self._task(node, order_for(node, jobs)))
                    running |= starting
                    waiting = [node for node in waiting if node not in starting]
                    node, result = workers.next_finished(len(ended), total)
                    ending, claimed = (
                        (Ending(error=result), {}) if isinstance(result, FelloeError) else result
                    )
                    self.claimed |= claimed
                    del running[node]
                ended[node], waiting = ending, [it for it in waiting if it is not node]
                if ending.leads_other_pythons:
                    followers.update(other_pythons(node, waiting))
                yield Outcome(**vars(ending), node=node)

    def runner(self, plan: Plan, variant: str) -> CellRunner:
        """A runner for the caller to take through the steps, once all that its cell needs is built."""
        graph = Graph(self.host)
        node = graph.add(plan)
        return self._runner(plan, self.options, self._products(node, self._build_for(graph, {})), variant)

    def _build_for(self, graph: Graph, works: Mapping[Node, Work]) -> dict[Node, Ending]:
        """Build on behalf of a cell, which then fails as these do."""
        inner = replace(self, options=Options(jobs=self.options.jobs, until="verify"))
        ended: dict[Node, Ending] = {}
        for outcome in inner.run(graph, works, builds=_EVERY_PURPOSE):
            if outcome.error:
                outcome.error.log = outcome.log
                raise outcome.error
            ended[outcome.node] = outcome
        return ended

    def _build_program(self, name: str, pick: Callable[[Sequence[str]], str]) -> str:
        """The edge that shows only as a cell runs: Bazel is compiled once no binary of it can be had."""
        graph = Graph(self.host)
        node = graph.add_program(name, pick)
        self._build_for(graph, {node: CellRunner.build})
        return node.plan.cell.release.version

    def _products(self, node: Node, ended: Mapping[Node, Ending]) -> list[Product]:
        return [
            product_of(other.plan, purposes, ended.get(other, Ending()).proven, self.fetcher)
            for other, purposes in node.supplies().items()
        ]

    def _runner(
        self, plan: Plan, options: Options, products: Sequence[Product], variant: str = ""
    ) -> CellRunner:
        return CellRunner(
            plan,
            options,
            self.host,
            self.fetcher,
            build_program=self._build_program,
            products=products,
            variant=variant,
            claimed=self.claimed,
        )

    def _carry_out(self, plan: Plan, order: _Order) -> Ending:
        runner, artifact, failure = self._runner(plan, order.options, order.products), None, None
        try:
            with runner.running():
                artifact = order.work(runner) if order.work else None
                if order.must_build and not runner.proven:
                    runner.build(until="verify")
        except FelloeError as error:
            failure = error
        except OSError as error:
            failure = from_os_error(error)
        log = (failure and failure.log) or runner.job.log.path
        return Ending(runner.steps, artifact, failure, log if log and log.exists() else None, runner.proven)

    def _task(self, node: Node, order: _Order) -> Callable[[Reporter], object]:
        plan, fetcher = node.plan, self.fetcher
        order = replace(order, options=replace(order.options, builder=plan.options))
        state = (self.host, fetcher.pins.reporting_to(Reporter()), fetcher.index_options, self.claimed)
        return partial(_in_worker, plan.loaded, plan.cell, order, *state)


def _in_worker(
    loaded: LoadedRecipe,
    cell: Cell,
    order: _Order,
    host: Host,
    pins: Pins,
    indexes: IndexOptions,
    claimed: dict[str, Claim],
    reporter: Reporter,
) -> tuple[Ending, dict[str, Claim]]:
    fetcher = Fetcher(pins.cache, reporter, pins.reporting_to(reporter), indexes)
    session = Session(order.options, host, fetcher, claimed)
    return session._carry_out(make_plan(loaded, cell, order.options.builder), order), claimed


def _blocker(node: Node, ended: Mapping[Node, Ending]) -> FelloeError | None:
    for other in node.edges:
        if other in ended and ended[other].error:
            return FelloeError(f"It needs {other.plan.title}, which failed.", "Mend that one first.")
    return None
