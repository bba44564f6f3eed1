"""Takes one cell through the steps."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from felloe.errors import FelloeError
from felloe.execution.logs import Heading
from felloe.host.machine import Host
from felloe.pipeline.job import STEPS, Job, Options
from felloe.pipeline.keys import Done, has_run_before
from felloe.pipeline.kits import write_kit
from felloe.pipeline.naming import published_for_another_python, requires_the_same, retagged
from felloe.pipeline.needs import Resolved, resolve
from felloe.pipeline.plan import Plan
from felloe.pipeline.preflight import default_jobs, require_machine, trials_of
from felloe.pipeline.step_files import ArtifactFile
from felloe.pipeline.steps import build, patch, publish, repair, verify
from felloe.pipeline.steps.build import Prepared
from felloe.pipeline.steps.fetch import fetch_sources
from felloe.pipeline.steps.provision import BuildInputs, build_inputs
from felloe.sources.locations import Source
from felloe.store.entries import digest
from felloe.store.lock_file import Pin
from felloe.store.requests import ProgramRequest
from felloe.system.files import remove
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Product, Role, Use
from felloe.tools.pythons import interpreter_tag
from felloe.tools.unbuilt import Unbuilt

Value = TypeVar("Value")
Status = Literal["ran", "cached", "failed"]


@dataclass(frozen=True)
class StepRecord:
    """How one step went."""

    name: str
    status: Status
    reason: str
    seconds: float


@dataclass(frozen=True)
class Artifact:
    """A published file, its proof, and the compiles that this command ran for it."""

    path: Path
    sha256: str
    verified: str
    compiled: int = 0
    compiled_remotely: int = 0


@dataclass(frozen=True)
class Claim:
    """A file that this command has published. `build` is its cell without the Python and the platform."""

    title: str
    build: str
    python: str
    file: ArtifactFile


class CellRunner:
    """Runs one cell's steps in order, handing each the results of those before.

    A `variant` gets a folder of its own. `claimed` holds each file that this command has published, by
    its name. `product` is the cell's own file, once it is as far as was asked.
    """

    def __init__(
        self,
        plan: Plan,
        options: Options,
        host: Host,
        fetcher: Fetcher,
        *,
        variant: str = "",
        products: Sequence[Product] = (),
        claimed: dict[str, Claim] | None = None,
    ) -> None:
        cell = plan.cell
        identity = digest([cell.release.version, cell.parameters, cell.python, cell.platform])
        name = "-".join(filter(None, (plan.spec.name, identity[:10], variant)))
        self.plan, self.options = plan, options
        heading = Heading(bazel=bool(plan.builder.stage.NAME), own_compiler=bool(plan.builder.toolchains))
        job = Job.start(name, host, fetcher, options.jobs or default_jobs(plan, host), heading)
        self.job = replace(job, account=options.account)
        self.steps: list[StepRecord] = []
        self.product: ArtifactFile | None = None
        self._products = products
        self._build = digest([plan.spec.name, cell.release.version, dict(cell.parameters)])
        self._claimed = {} if claimed is None else claimed

    @contextmanager
    def running(self) -> Iterator[None]:
        """Hold the cell's folder. It is kept after a failure, for a look at what went wrong."""
        job, title = self.job, self.plan.title
        job.reporter.cell_started(title)
        try:
            for notice in self.plan.notices:
                job.reporter.note(notice)
            with job.fetcher.cache.lock("work", job.name, title, job.reporter.note):
                yield
                remove(job.work)
        finally:
            job.reporter.cell_finished()

    def step(self, name: str, work: Callable[[], Done[Value]]) -> Done[Value]:
        """Run a step, and report and record how it went."""
        start, reporter = time.monotonic(), self.job.reporter

        def record(status: Status, reason: str = "") -> None:
            self.steps.append(StepRecord(name, status, reason, round(time.monotonic() - start, 3)))
            reporter.step_finished(name, status, self.steps[-1].seconds, reason)

        reporter.step_started(name)
        try:
            done = work()
        except Unbuilt as unbuilt:
            reporter.step_finished(name, "waiting", 0, f"for {unbuilt}")
            raise
        except BaseException:
            record("failed")
            raise
        record("ran" if done.ran else "cached", done.reason)
        return done

    def unkeyed_step(self, name: str, work: Callable[[], Value]) -> Value:
        """Run a step that has no result of its own in the store. It `ran` if it added to the cache."""
        fetcher = self.job.fetcher
        before = fetcher.work_done
        return self.step(name, lambda: Done(work(), fetcher.work_done > before)).value

    def check_machine(self) -> None:
        require_machine(self.plan, self.job.host, self.job.fetcher.cache, self.job.reporter)

    @cached_property
    def sources(self) -> dict[str, Source]:
        return self.unkeyed_step(
            "fetch", lambda: fetch_sources(self.plan.locations, self.options, self.job.fetcher)
        )

    @cached_property
    def tree(self) -> patch.Tree:
        inputs = patch.patch_inputs(self.plan, self.sources)
        return self.step("patch", lambda: patch.patch(inputs, self.job)).value

    def resolve(self, *uses: Use) -> Resolved:
        # Tests need no compiler, and so no source.
        plan = self.plan.with_source(self.tree.folder) if "build" in uses else self.plan
        return resolve(plan, uses, self.job.fetcher, self._products)

    def build(self, until: str = "") -> Artifact | None:
        """The published artifact; None if --until stopped the cell before that."""
        job, wanted = self.job, STEPS[: STEPS.index(until or self.options.until) + 1]
        # A cell that was built before is checked only once it is clear that there is something to build.
        is_checked = "build" in wanted and not has_run_before(job, "build")
        if is_checked:
            self.check_machine()
        sources = self.sources
        if "patch" not in wanted:
            return None
        tree = self.tree
        if "provision" not in wanted:
            return None
        resolved, inputs, prepared = self.unkeyed_step("provision", lambda: self._provision(is_checked))
        if "build" not in wanted:
            return None
        is_draft = self.plan.loaded.is_draft_in(job.fetcher.cache.area("store"))
        building = self.step("build", lambda: build.build(inputs, job, prepared, is_draft=is_draft))
        built, repair_result = building.value.result, None
        artifact = ArtifactFile(building.value.folder / built.file, built.sha256)
        if "repair" not in wanted:
            return None
        if self.plan.spec.product == "wheel":
            repaired = self.step(
                "repair", lambda: repair.repair(repair.repair_inputs(resolved, building.value), job)
            ).value
            artifact = ArtifactFile(repaired.folder / repaired.result.file, repaired.result.sha256)
            repair_result = repaired.result
            if self.plan.cell.for_platform_alone:
                artifact = retagged(artifact, job, platform_tag=self.plan.cell.platform.pure_tag)
            if self.options.build_number:
                artifact = retagged(artifact, job, build=self.options.build_number)
        if "verify" not in wanted:
            self.product = artifact if until else None
            return None
        artifact = self._beside_earlier(artifact)
        published = self.options.out / publish.published_name(self.plan, artifact)
        verified = self.verify(lambda: resolved, artifact, published, from_checkout=bool(self.options.source))
        self.product = artifact
        if self.plan.spec.product == "program":
            self._keep_program(artifact)
        if "publish" not in wanted:
            return None
        results = publish.Results(resolved, sources, tree.result, built, repair_result, artifact, verified)
        self.step("publish", lambda: self._publish(results, published))
        if self.options.export_tests:
            write_kit(self.options.export_tests, self.resolve("test", "spare"), artifact, tree.folder, job)
        compiles = (built.compiled, built.compiled_remotely) if building.ran else ()
        return Artifact(published, artifact.sha256, verified.level, *compiles)

    def verify(
        self,
        resolved: Callable[[], Resolved],
        artifact: ArtifactFile,
        published: Path,
        *,
        from_checkout: bool,
    ) -> verify.Verified:
        """Prove an artifact. A failure is recorded in the manifest at `published`, if that is this file's."""
        tree = self.tree.folder if self.plan.spec.test.sources else None

        def work() -> Done[verify.Verified]:
            inputs = verify.verify_inputs(resolved(), artifact, tree, self.job, from_checkout=from_checkout)
            try:
                done = verify.verify(inputs, self.job)
            except FelloeError as error:
                publish.record_failure(published, artifact.sha256, self.plan, error, self.job)
                raise
            return Done(done.value.result, done.ran, done.reason)

        return self.step("verify", work).value

    def _beside_earlier(self, artifact: ArtifactFile) -> ArtifactFile:
        """Return the file to prove, where another cell has published one of this name.

        A pure or abi3 wheel serves several cells, and each proves the same bytes. One that requires other
        things here gets a name of its own, so that neither takes the other's place.
        """
        cell, published = self.plan.cell, self.options.out / publish.published_name(self.plan, artifact)
        claim = self._claimed.get(published.name)
        earlier = claim.file if claim and claim.build == self._build else None
        if cell.pure and not claim:
            earlier = published_for_another_python(published, self.plan, self.sources)
        if not earlier or earlier.sha256 == artifact.sha256:
            return artifact
        if not published.name.endswith("-none-any.whl") or requires_the_same(earlier.path, artifact.path):
            return earlier
        if claim and claim.python == cell.python:
            return retagged(artifact, self.job, platform_tag=cell.platform.pure_tag)
        return retagged(artifact, self.job, python_tag=interpreter_tag(cell.python))

    def _provision(self, is_checked: bool) -> tuple[Resolved, BuildInputs, Prepared | None]:
        resolved = self.resolve("build", "test")
        verify.tests_in_source(resolved.plan, self.tree.folder)  # Refuses a wrong pattern early.
        known = resolved.plan.builder.content_pins(self.job.fetcher.pins)
        inputs = replace(build_inputs(resolved, self.tree, self.sources, self.job), unhashed_downloads=known)
        if build.is_built(inputs, self.job):
            return resolved, inputs, None
        if not is_checked:
            self.check_machine()
        # Better to find a missing test package now than after the compile.
        resolved.needs.wheels(Role.TEST_PACKAGES, self.job.fetcher)
        for trial in trials_of(resolved.plan):
            trial.run_once(resolved.needs, self.job.fetcher)
        ready, gathered = build.prepare(inputs, self.job)
        return resolved, replace(inputs, unhashed_downloads=gathered.content_pins), (ready, gathered)

    def _publish(self, results: publish.Results, published: Path) -> Done[Path]:
        own = Claim(self.plan.title, self._build, self.plan.cell.python, results.artifact)
        if not (earlier := self._claimed.get(published.name)):
            done = publish.publish(results, self.options.out, self.job)
            self._claimed[published.name] = own
            return done
        if earlier.build != own.build:
            raise FelloeError(
                f"{published.name} is also the file of {earlier.title}.", "Build each into its own --out."
            )
        return Done(published, False, f"by {earlier.title}")

    def _keep_program(self, artifact: ArtifactFile) -> None:
        """Put a proven program where other recipes find it."""
        fetcher, name, cell = self.job.fetcher, self.plan.spec.name, self.plan.cell
        if not fetcher.downloads.holds(artifact.sha256):
            fetcher.downloads.add(artifact.path)
        pin = Pin(name, cell.release.version, file=name, sha256=artifact.sha256)
        fetcher.pins.cached.put(ProgramRequest(name, cell.release.version, str(cell.platform)), [pin])
