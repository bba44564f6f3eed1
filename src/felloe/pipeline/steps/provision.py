"""Installs a cell's tools, and makes the workspace that its build runs in."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.execution.executor import Executor
from felloe.pipeline.builder import Builder
from felloe.pipeline.job import Job
from felloe.pipeline.needs import Resolved
from felloe.pipeline.plan import Templated
from felloe.pipeline.step_files import Files, provide_recipe_files, recipe_files
from felloe.pipeline.steps.patch import Tree
from felloe.python.bytecode import supply_bytecode
from felloe.recipe.model import Sandbox
from felloe.recipe.rendering import PLACEHOLDERS
from felloe.sources.local_source import LocalSource
from felloe.sources.locations import Source
from felloe.system.files import fingerprint, remove
from felloe.toolchains.choice import system_compiler
from felloe.tools import uv
from felloe.tools.needs import Pinned, PinnedNeeds, Role
from felloe.tools.target_headers import python_headers


@dataclass(frozen=True)
class BuildInputs:
    """All that a build reads. The job count, the remote services and the paths of folders are not of it."""

    patched_source: Tree
    builder: Templated[Builder]
    further_sources: Mapping[str, Source]
    build_files: Files
    needs: PinnedNeeds
    python: str
    sandbox: Sandbox
    # Those of repair.library_paths that lie in the tree, and so must be kept with the build's result.
    libraries_to_bundle: tuple[str, ...]
    # What it takes from this machine, which felloe neither supplies nor pins.
    compiler: object
    system_tools: tuple[str, ...]
    debian_packages: str | None
    outside_files: Mapping[str, object]
    # What the builder downloads and the tree has no hash for. The pins tell it, or else a fetch.
    unhashed_downloads: Pinned = ()


@dataclass(frozen=True)
class Provisioned:
    """A new workspace, and the builder with that workspace's folders in its settings."""

    builder: Builder
    workspace: Workspace


def build_inputs(resolved: Resolved, tree: Tree, sources: Mapping[str, Source], job: Job) -> BuildInputs:
    plan, spec, builder = resolved.plan, resolved.plan.spec, resolved.plan.builder
    supplied = [toolchain.commands() for toolchain in builder.toolchains.values()]
    return BuildInputs(
        patched_source=tree,
        builder=Templated(builder, plan.placed_builder),
        further_sources={name: sources[name] for name in builder.stage.sources()},
        build_files=recipe_files(plan.loaded, spec.build.files, "build.files"),
        needs=resolved.needs.used_for("build"),
        python=plan.cell.python,
        sandbox=job.sandbox_settings(spec.sandbox),
        libraries_to_bundle=tuple(
            path for path in spec.repair.library_paths if not path.startswith(PLACEHOLDERS.tools)
        ),
        compiler=None if plan.cell.pure else supplied or system_compiler(plan.cell.target),
        system_tools=(*spec.tools.programs, *spec.tools.apt),
        debian_packages=Executor().capture(["dpkg-query", "--show", *spec.tools.apt])
        if spec.tools.apt
        else None,
        outside_files={
            str(path): _content_of(path)
            for path in builder.stage.outside_inputs(tree.folder)
            if path.exists()
        },
    )


def _content_of(path: Path) -> object:
    return LocalSource(path, takes_all=True).digest() if path.is_dir() else fingerprint(path)


def provision(inputs: BuildInputs, job: Job) -> Provisioned:
    fetcher, needs, folder = job.fetcher, inputs.needs, job.work
    installed = {role: need.install(needs.pins[role], fetcher) for role, need in needs.needs.items()}
    python, tools = needs.folder(Role.PYTHON, fetcher), installed.get(Role.TOOLS)
    include = python_headers(needs, inputs.python, fetcher)
    machine = job.machine(
        tools=str(tools or ""),
        libraries=str(installed.get(Role.LIBRARIES, "")),
        linked=str(installed.get(Role.LINKED, "")),
        python_include=str(include),
    )
    builder = inputs.builder.placed(machine, needs.facts(fetcher, with_folders=True))

    # Nothing of an earlier attempt is trusted. A build system's own cache gives back what it had compiled.
    remove(folder)
    on_path = [prefix / "bin" for prefix in (installed.get(Role.PROGRAMS), tools) if prefix]
    env = job.environment(folder / "bin", folder / "env" / "bin", *on_path)
    workspace = builder.confined(
        Workspace(
            folder=folder,
            env={**env, "VIRTUAL_ENV": str(folder / "env")},
            policy=job.policy(inputs.sandbox),
            python_include=include,
            sources=inputs.further_sources,
            needs=needs,
            fetcher=fetcher,
            log=job.log,
            jobs=job.jobs,
            account=job.account,
        )
    )
    for cache in workspace.policy.writable:
        if not cache.exists() and {fetcher.cache.root, fetcher.cache.plain_root} & {*cache.parents}:
            cache.mkdir(parents=True, exist_ok=True)
    workspace = replace(workspace, env={**workspace.env, **builder.variables(workspace)})
    shutil.copytree(inputs.patched_source.folder, workspace.tree, symlinks=True)
    provide_recipe_files(inputs.build_files, folder)
    uv.create_environment(folder / "env", python / "bin" / "python", env, job.log, fetcher.cache)
    wheels = needs.wheels(Role.BUILD_PACKAGES, fetcher)
    # The environment is empty, so no package's code can run yet.
    uv.install(wheels, workspace.python, Executor(job.log), env, fetcher.cache)
    supply_bytecode(wheels, python / "bin" / "python", folder / "env", fetcher)
    for role, toolchain in builder.toolchains.items():
        job.log.write(f"# {role} compiler: {toolchain.versions(needs)}")
    for language in builder.languages:
        job.log.write(f"# {language.NAME} compiler: {language.toolchain.versions(needs)}")
    if not builder.toolchains:
        job.log.write(f"# the system's compiler: {inputs.compiler or 'none'}")
    builder.prepare(workspace)
    return Provisioned(builder, workspace)
