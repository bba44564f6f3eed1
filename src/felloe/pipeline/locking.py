"""`lock`: chooses every file of a cell, whose host need not be this machine."""

from dataclasses import replace

import msgspec

from felloe.pipeline.plan import make_plan
from felloe.pipeline.runner import CellRunner
from felloe.pipeline.steps.build import prepare
from felloe.pipeline.steps.provision import build_inputs
from felloe.store.lock_file import PinGroup
from felloe.store.requests import PythonRequest
from felloe.targets import host_platform
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import PythonPackages
from felloe.tools.pythons import native_target


def pin_cell(runner: CellRunner) -> None:
    sources = runner.sources

    def choose() -> None:
        resolved = runner.resolve("build", "test", "spare")
        for role, need in resolved.needs.needs.items():
            if isinstance(need, PythonPackages):  # The cell of each that has no wheel is pinned too.
                runner.job.fetcher.require_built(resolved.needs.pins[role], need.target)
        if not resolved.plan.builder.has_downloads():
            return
        if runner.plan.cell.host == host_platform():
            prepare(build_inputs(resolved, runner.tree, sources, runner.job), runner.job)
        else:
            _pin_as_here(runner)

    runner.unkeyed_step("provision", choose)


def _pin_as_here(runner: CellRunner) -> None:
    """A build system says what else it needs only when it runs. It is taken to say the same on that host."""
    cell, job, here = runner.plan.cell, runner.job, host_platform()
    trial = Fetcher(job.fetcher.cache, job.reporter, job.fetcher.pins.apart(), job.fetcher.index_options)
    trial.built = job.fetcher.built
    plan = make_plan(runner.plan.loaded, replace(cell, platform=here, host=here), runner.plan.options)
    local = CellRunner(plan, runner.options, replace(job.host, platform=here), trial, variant="lock")
    with local.running():
        inputs = build_inputs(local.resolve("build"), local.tree, local.sources, local.job)
        before = set(trial.pins.used)
        prepare(inputs, local.job)
    for group in (group for key, group in trial.pins.used.items() if key not in before):
        assert isinstance(group.request, dict)
        if group.kind == PythonRequest.KIND:
            asked, target = (
                msgspec.convert(group.request, PythonRequest),
                native_target(cell.python, cell.host),
            )
            pins = job.fetcher.package_pins(
                asked.requirements, target, alone=asked.alone, without=asked.without
            )
            job.fetcher.require_built(pins, target)
        else:
            places = {"platform": str(cell.platform), "host": str(cell.host)}
            request = {name: places.get(name, value) for name, value in group.request.items()}
            job.fetcher.pins.lock_group(PinGroup(group.kind, request, group.files))
