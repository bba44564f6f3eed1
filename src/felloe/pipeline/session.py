"""One command's work on a graph of cells."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from felloe.diagnose.explain import explain_file
from felloe.diagnose.matching import Cause
from felloe.errors import FelloeError, from_os_error
from felloe.execution.logs import CommandFailed
from felloe.execution.workers import Workers
from felloe.host.machine import Host
from felloe.net.indexes import IndexOptions
from felloe.pipeline.budget import Budget
from felloe.pipeline.durations import longest_first, record_duration
from felloe.pipeline.graph import Graph, Node
from felloe.pipeline.job import STEPS, Options
from felloe.pipeline.needs import needs_of
from felloe.pipeline.plan import Plan
from felloe.pipeline.prerequisites import Prerequisites
from felloe.pipeline.products import product_of
from felloe.pipeline.retry import Failure, Progress, Retries
from felloe.pipeline.runner import Artifact, CellRunner, Claim, StepRecord
from felloe.pipeline.schedule import in_turn, other_pythons, to_start
from felloe.pipeline.step_files import ArtifactFile
from felloe.recipe.model import Purpose
from felloe.store.cache import Cache
from felloe.store.entries import Store
from felloe.store.lock_file import Pin
from felloe.store.pins import Pins
from felloe.system.command_line import mask_command_line
from felloe.system.report import Reporter
from felloe.targets import host_platform
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Product
from felloe.tools.unbuilt import Unbuilt, Wanted

Value = TypeVar("Value")
Work = Callable[[CellRunner], Artifact | None]
_EVERY_PURPOSE: tuple[Purpose, ...] = ("build", "link", "test")
_FOR_ONE_PYTHON = re.compile(r"-cp\d+\w*-[^-]+\.whl$")


@dataclass(frozen=True)
class CellResult:
    """How the work on one cell ended. `product` is its file in the cache, for the cells that need it."""

    steps: Sequence[StepRecord] = ()
    artifact: Artifact | None = None
    error: FelloeError | None = None
    log: Path | None = None
    product: ArtifactFile | None = None
    causes: Sequence[Cause] = ()
    # What it stopped for, to go on once that is built.
    waits_for: Sequence[Wanted] = ()
    progress: Progress = field(default_factory=Progress)

    @property
    def failure(self) -> Failure | None:
        step = next((step.name for step in self.steps if step.status == "failed"), "")
        return Failure(self.error, step, self.causes) if self.error else None

    @property
    def warmed_compile_cache(self) -> bool:
        """Whether it has just compiled what other Pythons share, into a wheel that serves none of them."""
        has_built = any((step.name, step.status) == ("build", "ran") for step in self.steps)
        return has_built and bool(self.product and _FOR_ONE_PYTHON.search(self.product.path.name))


@dataclass(frozen=True, kw_only=True)
class Outcome(CellResult):
    """A cell, and how it ended."""

    node: Node


@dataclass(frozen=True)
class CellTask:
    """What is to be done for one cell. It is built as far as `build_until`, whatever its work is."""

    plan: Plan
    options: Options
    work: Work | None
    build_until: str
    products: Sequence[Product]
    # Of its earlier attempts, if it has had to wait.
    progress: Progress | None = None


@dataclass
class Session:
    """Runs cells, each after those that it needs. A failure stops only the cells that need its product."""

    options: Options
    host: Host
    fetcher: Fetcher
    # By the name of each file that this command has published.
    claimed: dict[str, Claim] = field(default_factory=dict)

    def build(self, graph: Iterable[Node]) -> Iterator[Outcome]:
        """Build the cells, independent ones side by side. Only a program that is asked for is published."""
        needs_products = STEPS.index(self.options.until) >= STEPS.index("provision")
        works: dict[Node, Work] = {
            node: CellRunner.build
            for node in graph
            if node.is_asked or not (node.is_program or node.is_untested)
        }
        return self.run(graph, works, builds=_EVERY_PURPOSE if needs_products else (), side_by_side=True)

    def run(
        self,
        graph: Iterable[Node],
        works: Mapping[Node, Work],
        *,
        builds: Collection[Purpose],
        side_by_side: bool = False,
        for_requirements: Work | None = None,
    ) -> Iterator[Outcome]:
        """Do each cell's work, and build the cells that another needs for one of the purposes in `builds`.

        `for_requirements` is the work for each build or test requirement that turns out to have no wheel.
        """
        to_build = {other for node in graph for other, uses in node.edges.items() if uses & {*builds}}
        to_build |= {other for node in to_build for other in node.below()}
        nodes = [node for node in graph if node in works or node in to_build]
        for node in nodes:
            needs_of(node.plan)  # A tool that cannot be had is refused before any cell starts.
        mask_command_line()  # Planning has shown which parameters are secrets.
        until = {node: "repair" if node.is_untested else "verify" for node in to_build}
        run = _Run(self, nodes, dict(works), until, for_requirements)
        if side_by_side and len(nodes) > 1 and (self.options.jobs or self.host.cores) > 1 and builds:
            run.put_longest_first()
        return run.outcomes(side_by_side=side_by_side)

    def supplied(self, work: Callable[[], Value]) -> Value:
        """Do work that is no cell's, building whatever it turns out to need."""
        while True:
            try:
                return work()
            except Unbuilt as unbuilt:
                run = _Run(self, [], {}, {})
                needed = run.add_prerequisites(None, unbuilt.wanted)
            list(run.outcomes(side_by_side=False))
            for node in needed:
                if error := run.ended[node].error:
                    raise _failure_of(node, error, run.ended[node].log)

    def runner(self, plan: Plan, variant: str) -> CellRunner:
        """Build all that a cell depends on, and return a runner for the caller to take through the steps."""
        graph = Graph(self.host)
        node, ended = graph.add(plan), dict[Node, CellResult]()
        inner = replace(self, options=Options(jobs=self.options.jobs, until="verify"))
        for outcome in inner.run(graph, {}, builds=_EVERY_PURPOSE):
            if outcome.error:
                outcome.error.log = outcome.log
                raise outcome.error
            ended[outcome.node] = outcome
        products = _products(node, ended, self.fetcher)
        return CellRunner(plan, self.options, self.host, self.fetcher, products=products, variant=variant)

    def run_cell(self, task: CellTask) -> CellResult:
        """Do a cell's work, and do it again for as long as a failure has a remedy."""
        try:
            retries = Retries(task.plan, task.options, self.fetcher, task.progress)
            result = self._attempt(replace(task, plan=retries.plan()))
            while result.failure and retries.go_on(result.failure):
                earlier, result = result, self._attempt(replace(task, plan=retries.plan()))
                if result.failure and earlier.error and retries.take_back(result.failure, earlier.error):
                    result = earlier
            if not (result.error or result.waits_for):
                retries.succeeded()
            elif result.error:
                retries.advise(result.error)
                result = replace(result, causes=retries.without_dead_ends(result.causes))
        except FelloeError as error:
            return CellResult(error=error)
        except OSError as error:
            return CellResult(error=from_os_error(error))
        return replace(result, progress=retries.progress)

    def _attempt(self, task: CellTask) -> CellResult:
        host = replace(self.host, platform=task.plan.cell.host)
        runner = CellRunner(
            task.plan, task.options, host, self.fetcher, products=task.products, claimed=self.claimed
        )
        artifact, failure = None, None
        try:
            with runner.running():
                artifact = task.work(runner) if task.work else None
                if task.build_until and not runner.product:
                    runner.build(until=task.build_until)
        except Unbuilt as unbuilt:
            return CellResult(runner.steps, waits_for=unbuilt.wanted)
        except FelloeError as error:
            failure = error
        except OSError as error:
            failure = from_os_error(error)
        log = (failure and failure.log) or runner.job.log.path
        log = log if log and log.exists() else None
        causes = explain_file(log) if log and isinstance(failure, CommandFailed) else []
        return CellResult(runner.steps, artifact, failure, log, runner.product, causes)


class _Run:
    """The cells of one run of a session: those that wait, those that run and those that have ended."""

    def __init__(
        self,
        session: Session,
        nodes: list[Node],
        works: dict[Node, Work],
        build_until: dict[Node, str],
        for_requirements: Work | None = None,
    ) -> None:
        self._session, self._works, self._build_until = session, works, build_until
        self._for_requirements = for_requirements
        self._waiting, self._listed = nodes, dict.fromkeys(nodes)
        self._running: set[Node] = set()
        self._budget = Budget(session.host, session.options.jobs, session.fetcher.cache)
        self.ended: dict[Node, CellResult] = {}
        self._prerequisites = Prerequisites(session.host, session.fetcher)
        self._earlier_steps: dict[Node, list[StepRecord]] = {}
        self._progress: dict[Node, Progress] = {}
        # Those that have little to compile, since another Python of theirs has been built.
        self._followers: set[Node] = set()

    def put_longest_first(self) -> None:
        self._waiting = longest_first(self._waiting, self._session.fetcher)

    def outcomes(self, *, side_by_side: bool) -> Iterator[Outcome]:
        """Yield each listed cell as it ends. A prerequisite's failure is that of the cells that need it."""
        with ExitStack() as stack:
            stack.enter_context(self._budget)
            workers = stack.enter_context(Workers[Node](self._session.fetcher.reporter))
            while self._waiting or self._running:
                node, result = self._next_result(workers if side_by_side else None)
                try:
                    self.add_prerequisites(node, result.waits_for)
                except FelloeError as error:
                    result = CellResult(result.steps, error=error)
                if result.waits_for:
                    self._earlier_steps.setdefault(node, []).extend(result.steps)
                    self._progress[node] = result.progress
                    self._waiting.insert(0, node)
                    continue
                result = self._end(node, result)
                if node in self._listed:
                    yield Outcome(**vars(result), node=node)

    def add_prerequisites(self, node: Node | None, wanted: Sequence[Wanted]) -> list[Node]:
        """Add the cells that a cell, or other work, has stopped for."""
        needed = []
        for item in wanted:
            prerequisite, new = self._prerequisites.add(item, node)
            needed.append(prerequisite)
            self._waiting[:0] = new
            for other in new:
                if self._for_requirements and not other.is_program:
                    self._works[other] = self._for_requirements
                # `lock --host` only pins for another machine. A requirement is tried by its use, not alone.
                if other.plan.cell.host == host_platform() or not self._for_requirements:
                    is_requirement = other is prerequisite and not other.is_program
                    self._build_until[other] = "repair" if is_requirement else "verify"
        return needed

    def _next_result(self, workers: Workers[Node] | None) -> tuple[Node, CellResult]:
        session, pending = self._session, {*self._waiting, *self._running}
        ready = [node for node in self._waiting if pending.isdisjoint([*node.edges, *node.prerequisites])]
        for node in ready:
            if blocked := self._blocked(node):
                self._waiting.remove(node)
                return node, blocked
        asked = [node for node in self._listed if node in pending and node not in self._running]
        due = in_turn(ready, asked, self._followers)
        # A lane's first cell may have stopped for something that needs a later one.
        ready = due if due or self._running else ready
        if not workers or (not self._running and len(self._to_start(ready, {})) == 1):
            self._waiting.remove(ready[0])
            return ready[0], session.run_cell(self._task(ready[0], session.options.jobs))
        finished, weighed = None, None
        while not finished:
            in_use = self._budget.collect()
            if in_use != weighed:  # A cell that can start comes before a further job for one that runs.
                for node, jobs in self._to_start(ready, in_use).items():
                    self._start(node, jobs, workers)
                    ready.remove(node)
                weighed = in_use
            self._budget.lend()
            done = len(self.ended)
            finished = workers.next_finished(done, done + len(pending), self._budget.patience)
        node, answer = finished
        self._running.remove(node)
        self._budget.leave(node)
        if isinstance(answer, FelloeError):
            return node, CellResult(error=answer)
        result, claimed = answer
        session.claimed |= claimed
        return node, result

    def _to_start(self, ready: Sequence[Node], in_use: Mapping[Node, int]) -> dict[Node, int]:
        return to_start(ready, in_use, self._session.host, self._session.options.jobs, self._followers)

    def _start(self, node: Node, jobs: int, workers: Workers[Node]) -> None:
        account = self._budget.enter(node, jobs)
        task = self._task(node, self._session.options.jobs if account else jobs, account)
        label = node.plan.spec.name + (f" {node.plan.cell.python}" if node in self._followers else "")
        workers.start(node, label, self._in_worker(task))
        self._waiting.remove(node)
        self._running.add(node)

    def _blocked(self, node: Node) -> CellResult | None:
        for other in node.edges:
            if other in self.ended and self.ended[other].error:
                message = f"It needs {other.plan.title}, which failed."
                return CellResult(error=FelloeError(message, "Fix that one first."))
        for other in node.prerequisites:
            failed = self.ended[other]
            if failed.error:
                error, step = (
                    _failure_of(other, failed.error, failed.log),
                    StepRecord("provision", "failed", "", 0),
                )
                return CellResult([step], error=error, log=failed.log, causes=failed.causes)
        return None

    def _end(self, node: Node, result: CellResult) -> CellResult:
        # A step that ran before the cell had to wait is found in the cache afterwards.
        steps: dict[str, StepRecord] = {}
        for step in (*self._earlier_steps.get(node, ()), *result.steps):
            if step.name not in steps or step.status != "cached":
                steps[step.name] = step
        self.ended[node] = result = replace(result, steps=list(steps.values()))
        if not result.error:
            self._prerequisites.record(node, result.product)
        for step in result.steps:
            if (step.name, step.status) == ("build", "ran"):
                record_duration(node.plan, step.seconds, self._session.fetcher)
        if result.warmed_compile_cache:
            self._followers.update(other_pythons(node, self._waiting))
        return result

    def _task(self, node: Node, jobs: int | None, account: Path | None = None) -> CellTask:
        options = self._session.options
        if node not in self._listed:
            options = Options(retry=options.retry)
        return CellTask(
            node.plan,
            replace(options, jobs=jobs, account=account, source=options.source if node.is_asked else None),
            self._works.get(node),
            self._build_until.get(node, ""),
            _products(node, self.ended, self._session.fetcher),
            self._progress.get(node),
        )

    def _in_worker(self, task: CellTask) -> Callable[[Reporter], object]:
        session, fetcher = self._session, self._session.fetcher
        pins = fetcher.pins.reporting_to(Reporter())
        return partial(
            _run_in_worker, task, session.host, pins, fetcher.index_options, fetcher.built, session.claimed
        )


def _run_in_worker(
    task: CellTask,
    host: Host,
    pins: Pins,
    indexes: IndexOptions,
    built: dict[Wanted, Pin | None],
    claimed: dict[str, Claim],
    reporter: Reporter,
) -> tuple[CellResult, dict[str, Claim]]:
    fetcher = Fetcher(pins.cache, reporter, pins.reporting_to(reporter), indexes)
    fetcher.built, fetcher.store = built, _workers_store(pins.cache.root)
    fetcher.store.reporter = reporter
    return Session(task.options, host, fetcher, claimed).run_cell(task), claimed


@cache
def _workers_store(root: Path) -> Store:
    """One for all of a worker's cells, which then checks each tool's thousands of files once."""
    return Store(Cache(root), Reporter())


def _products(node: Node, ended: Mapping[Node, CellResult], fetcher: Fetcher) -> list[Product]:
    # A wheel may come twice, as a cell and as its untested twin.
    built = {
        (other.project, other.plan.cell.platform, *sorted(purposes)): product_of(
            other.plan, purposes, ended.get(other, CellResult()).product, fetcher
        )
        for other, purposes in node.supplies().items()
        if other.plan is not node.plan
    }
    return [*built.values(), *node.supplied]


def _failure_of(prerequisite: Node, error: FelloeError, log: Path | None) -> FelloeError:
    """Return a prerequisite's error as that of whatever needs it, with the same exit code and output."""
    own = type(error).__new__(type(error), *error.args)
    vars(own).update(vars(error), log=log)
    own.message = f"It needs {prerequisite.plan.title}, which failed: {error.message}"
    return own
