"""Asks an sdist's backend, in the sandbox, what its wheel will require."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.drafting.survey import survey_needs, survey_project
from felloe.errors import FelloeError, MissingError, UsageError
from felloe.execution.executor import working_sandbox
from felloe.host.machine import Host
from felloe.pipeline.job import Job, Options
from felloe.pipeline.session import Session
from felloe.python.bytecode import supply_bytecode
from felloe.python.frontend import Frontend
from felloe.python.python_config import ASKED, configure_python
from felloe.recipe.model import Sandbox
from felloe.system.files import remove
from felloe.targets import Target, host_platform
from felloe.tools import uv
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import PinnedNeeds
from felloe.tools.pythons import native_target, python_spec

_HOOK_SECONDS = 300


class BackendFailed(FelloeError):
    """The backend gave no answer, as one does that looks for a library. `log` says why."""


def may_run_backends(host: Host, fetcher: Fetcher) -> bool:
    """Whether this machine can confine a backend, or the user has said that it need not."""
    return not host.sandboxed or working_sandbox(host_platform(), fetcher.cache.area("work")) is not None


@dataclass(frozen=True)
class BackendAnswer:
    """A project's METADATA file, and whether the project asked which system it was on."""

    metadata: bytes
    depends_on_platform: bool


def backend_metadata(
    tree: Path, python: str, platform: Target, variables: Mapping[str, str], host: Host, fetcher: Fetcher
) -> BackendAnswer:
    """Ask the project in `tree`, which is left as it is, as if on a platform. Raises BackendFailed."""
    assert may_run_backends(host, fetcher)
    host = replace(host, platform=host_platform())
    with fetcher.cache.scratch("metadata") as scratch:
        job = Job.start(scratch.name, host, fetcher, 1)
        try:
            return Session(Options(), host, fetcher).supplied(
                partial(_ask, tree, python, platform, variables, job)
            )
        except (MissingError, UsageError):
            raise
        except FelloeError as error:
            job.log.write(error.message)
            failure = BackendFailed(error.message, error.fix)
            failure.log = job.log.path
            raise failure from None


def _ask(tree: Path, python: str, platform: Target, variables: Mapping[str, str], job: Job) -> BackendAnswer:
    fetcher, target = job.fetcher, native_target(python, job.host.platform)
    remove(job.work)
    workspace = Workspace(
        folder=job.work,
        env={**job.environment(job.work / "env" / "bin"), **variables},
        policy=replace(job.policy(Sandbox()), notes_downloads=True),
        needs=PinnedNeeds({}, {}),
        fetcher=fetcher,
        log=job.log,
    )
    shutil.copytree(tree, workspace.tree, symlinks=True)
    base = fetcher.conda_install("python", fetcher.conda_pins([python_spec(python)])) / "bin" / "python"
    uv.create_environment(job.work / "env", base, workspace.env, job.log, fetcher.cache)

    configure_python(workspace, seen_as=platform)

    def install(requirements: Iterable[str]) -> dict[str, Path]:
        wheels = fetcher.wheels(fetcher.package_pins([*requirements], target), target)
        workspace.install(wheels)
        return wheels

    project = survey_project(tree)
    frontend, declared = Frontend(workspace.tree, workspace, _execute), project.build_requires
    declared = [*declared, *survey_needs(tree, project).packages]
    supply_bytecode(install(declared), base, job.work / "env", fetcher)
    if requested := frontend.requested_requirements():
        install([*declared, *requested])
    return BackendAnswer(frontend.metadata(), (workspace.folder / ASKED).exists())


def _execute(words: Sequence[str], workspace: Workspace, cwd: Path, env: Mapping[str, str]) -> None:
    workspace.run(words, cwd=cwd, env=env, timeout=_HOOK_SECONDS)
