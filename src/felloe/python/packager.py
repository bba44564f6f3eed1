"""Runs a recipe's commands, and then has the project's own backend make the wheel."""

import glob
import os
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from felloe.builders.base import Gathered, Remarks
from felloe.builders.language import Language
from felloe.builders.remote import Remote
from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError
from felloe.execution.logs import CommandFailed
from felloe.execution.refusals import refused_downloads
from felloe.findings import Finding
from felloe.python.argument_formats import broken_calls
from felloe.python.compilation import Compilation
from felloe.python.cython import regenerate
from felloe.python.frontend import BACKEND_FILES, Frontend, Settings, has_backend
from felloe.python.numpy_headers import configure_numpy
from felloe.python.packing import Project, pack_tree
from felloe.python.parallel import connect_programs
from felloe.python.python_config import configure_python
from felloe.python.requirements import FurtherRequirements
from felloe.recipe.cell import BuildTarget, Cell
from felloe.recipe.model import Build, Recipe
from felloe.store.entries import digest
from felloe.store.pins import Pins
from felloe.system.files import copy_file, remove
from felloe.system.report import listed
from felloe.targets import Target
from felloe.toolchains.base import Toolchain
from felloe.toolchains.choice import target_toolchain
from felloe.tools.needs import Need, Pinned, Role
from felloe.tools.pythons import extension_suffix
from felloe.wheels.contents import binary_members
from felloe.wheels.zip.archive import Archive

_PIN_IT = """\
Pin it in the recipe, which puts it in a folder of the tree:
  [[overlays]]
  into = "deps/NAME"
  source = [{{ {location} }}]
Then point the build there: CMake with FETCHCONTENT_SOURCE_DIR_NAME, Meson by into = "subprojects/NAME".
A Python package goes in build.requires. As a last resort, build.network = true leaves downloads unpinned."""


@dataclass(frozen=True, kw_only=True)
class Packager:
    """The last stage of every build. Each field is part of the build's key, unless `compare` is false."""

    build: Build
    target: BuildTarget
    deployment_target: str
    # Only where a staged tree may have to be packed without a backend.
    project: Project | None
    # felloe's toolchain in the place of the machine's, where the packager is what compiles.
    compilation: Compilation | None = None
    # What it compiles beside C and C++.
    languages: tuple[Language, ...] = ()
    # After a compile stage: that one's toolchain, for what little a cross build's setup.py compiles.
    cross_toolchain: Toolchain | None = None
    # The platform that a pure project's scripts are told they run on, if not this one.
    seen_as: Target | None = None
    # Whether a wheel without native code is a failure: always, never, or (None) once a compile was tried.
    native: bool | None = False
    # None where build.requires is all that is installed. The pins that it gives are in the key.
    further: FurtherRequirements | None = field(default=None, compare=False)
    remote: Remote = field(default_factory=Remote, compare=False)
    # The last lines that its commands printed.
    output: deque[str] = field(default_factory=lambda: deque(maxlen=200), compare=False)

    @classmethod
    def after_stage(cls, spec: Recipe, cell: Cell, toolchain: Toolchain | None) -> Self:
        """Return a packager for what a compile stage has built with this toolchain."""
        may_pack = spec.build.stage and not set(BACKEND_FILES) & set(spec.build.stage)
        return cls(
            build=spec.build,
            target=cell.target,
            deployment_target=cell.platform.deployment_target(spec.compiler.minimum_macos),
            project=Project(spec.project or spec.name, cell.release.version) if may_pack else None,
            cross_toolchain=toolchain if cell.cross and "CC" not in spec.build.env else None,
        )

    @classmethod
    def alone(cls, spec: Recipe, cell: Cell, set_pins: tuple[str, ...] = ()) -> Self:
        """Return a packager whose backend does the compiling."""
        if cell.pure:
            # It is built as for this machine, so that one build serves every platform.
            seen_as = cell.platform if cell.for_platform_alone else None
            cell = replace(cell, platform=cell.host)
        packager = cls.after_stage(spec, cell, None)
        wants_systems, compilation, further = spec.compiler.native == "system", None, None
        if cell.pure:
            packager = replace(packager, seen_as=seen_as)
        elif "CC" not in spec.build.env and (cell.cross or not wants_systems):
            compilation = Compilation(
                target_toolchain(cell.target, spec.compiler),
                cell.target,
                packager.deployment_target,
                spec.repair.keep_debug,
                spec.tools.programs,
                spec.name,
                spec.compiler.old_python_api,
                spec.compiler.baseline_sources,
                spec.compiler.allow_avx,
            )
        if spec.build.discover_requires and not spec.build.artifact:
            name = f"{spec.name}-{digest([cell.release.version, cell.parameters, cell.target])[:10]}"
            further = FurtherRequirements(name, cell.target, spec.build.requires, set_pins)
        # The system's compiler is not watched, and a recipe that asks for it is treated alike across.
        native = False if wants_systems else spec.wheel.native
        return replace(packager, compilation=compilation, further=further, native=native)

    def needs(self) -> list[Need]:
        own = self.compilation.needs() if self.compilation else []
        return [*own, *(need for language in self.languages for need in language.needs())]

    def lint(self, path: str) -> Iterator[Finding]:
        if not (self.further or self.build.artifact or self.build.requires or self.project):
            message = "build.requires is empty, so no backend is there to make the wheel."
            yield Finding("no-backend", "error", path, message, 'List it, as in requires = ["setuptools"].')

    def caches(self, workspace: Workspace) -> list[Path]:
        """The folders outside the workspace that it writes."""
        own = [self.compilation.ccache(workspace).folder] if self.compilation else []
        return [*own, *(folder for language in self.languages for folder in language.caches(workspace))]

    def variables(self, workspace: Workspace) -> dict[str, str]:
        target = self.target
        env = target.platform.build_variables(self.deployment_target)
        if target.cross:
            env["_PYTHON_HOST_PLATFORM"] = self._platform_name
            env["SETUPTOOLS_EXT_SUFFIX"] = extension_suffix(target.python, target.platform)
        if self.compilation:
            env |= self.compilation.variables(workspace)
        elif self.cross_toolchain:
            env |= workspace.drivers.variables()
        elif target.pure:
            env |= dict.fromkeys(("CC", "CXX"), "false")
        for language in self.languages:
            env |= language.variables(replace(workspace, env={**workspace.env, **env}))
        env |= {name: os.environ[name] for name in target.host.compiler_variables if name in os.environ}
        return {**env, **self.build.env}

    def prepare(self, workspace: Workspace) -> None:
        folders: dict[Path, str] = {}
        for language in self.languages:
            language.prepare(workspace)
            folders |= language.nominal_folders(workspace)
        if self.compilation:
            self.compilation.prepare(workspace, folders)
            return
        if self.cross_toolchain:
            self.cross_toolchain.write(workspace.drivers.root, workspace.needs, workspace.fetcher)
            workspace.drivers.write(self.cross_toolchain, workspace.base_python)
        if self.target.cross or self.seen_as:
            configure_python(workspace, seen_as=self.seen_as)

    def content_pins(self, pins: Pins) -> Pinned:
        return self.further.recall(pins) if self.further else ()

    def install_requirements(self, workspace: Workspace) -> Gathered:
        """Install what pyproject.toml lists, and then what the backend asks for."""
        if not self.further:
            return Gathered()
        rounds, listed_packages = [], workspace.needs.pins.get(Role.BUILD_PACKAGES, ())
        added: Pinned = ()
        for lines in self._requirements(workspace):
            if unmet := self.further.unmet(lines, (*listed_packages, *added)):
                asked, pins = self.further.install(unmet, (*listed_packages, *added), workspace)
                rounds.append(asked)
                added += pins
        self.further.remember(rounds, workspace.fetcher.cache)
        return Gathered(content_pins=added, packages=added)

    def run(self, commands: Iterable[Sequence[str]], workspace: Workspace) -> Path:
        """Run the commands in the tree, package it, and return the artifact."""
        if self.compilation:
            connect_programs(workspace)
        if self.build.cythonize:
            regenerate(workspace, self.target.python)
        configure_numpy(workspace.folder / "env", self.target.platform)
        with ExitStack() as stack:
            if self.compilation:
                workspace = stack.enter_context(self.compilation.ccache(workspace).sharing(self.remote))
            for language in self.languages:
                workspace = stack.enter_context(language.building(workspace))
            for command in commands:
                self._execute(command, workspace, workspace.tree, {})
            artifact = self._package(workspace)
        for language in self.languages if artifact.suffix == ".whl" else ():
            language.finish(artifact, workspace)
        tried = self.compilation and workspace.drivers.noted("compiled")
        must_be_native = tried if self.native is None else self.native
        if must_be_native and artifact.suffix == ".whl" and not _holds_binaries(artifact):
            failure = CommandFailed(
                f"{artifact.name} holds no native code: the project fell back to pure Python.", self.output
            )
            failure.fix = "Fix the compiler error above. If a pure wheel will do, say: wheel.native = false"
            raise failure
        if self.compilation:
            self.compilation.require_baseline(workspace)
            self.compilation.toolchain.refuse_sources(self.compilation.sources(workspace))
        return artifact

    def remarks(self, workspace: Workspace) -> Remarks:
        notes = []
        if dropped := sorted(set(workspace.drivers.noted("dropped"))) if self.compilation else []:
            notes.append(f"Dropped {listed(dropped)}, which would tie the wheel to this machine.")
        if refused := refused_downloads(workspace.policy, self.output):
            notes.append(f"The build was refused {listed(refused)}, and went on without.")
        return Remarks(self.compilation.compiled(workspace) if self.compilation else 0, tuple(notes))

    def broken_calls(self, artifact: Path, workspace: Workspace) -> list[str]:
        """Return the calls of Python's that the source makes as only an older Python allows."""
        if not self.compilation or artifact.suffix != ".whl":
            return []
        return broken_calls(self.compilation.sources(workspace), artifact, self.target.python)

    @property
    def _platform_name(self) -> str:
        return self.target.platform.sysconfig_platform(self.deployment_target)

    def _package(self, workspace: Workspace) -> Path:
        if self.build.artifact:
            return self._made_artifact(workspace)
        folder = self._staged(workspace) if self.build.stage else workspace.tree
        if self.project and not has_backend(folder):
            return pack_tree(folder, self.project, self.target.python, self._platform_name, workspace)
        return self._frontend(folder, workspace).build_wheel()

    def _frontend(self, project: Path, workspace: Workspace) -> Frontend:
        return Frontend(project, workspace, self._execute, partial(self._config_settings, workspace))

    def _execute(self, words: Sequence[str], workspace: Workspace, cwd: Path, env: Mapping[str, str]) -> None:
        try:
            workspace.run(words, cwd=cwd, env=env, on_line=self.output.append)
        except CommandFailed as failure:
            if refused := refused_downloads(workspace.policy, failure.tail):
                raise _refused(refused, failure) from None
            if self.compilation:
                self.compilation.refuse_link(workspace, failure.tail)
            raise

    def _config_settings(self, workspace: Workspace, backend: str) -> Settings:
        settings: Settings = {
            key: value if isinstance(value, str) else [*value]
            for key, value in self.build.config_settings.items()
        }
        needed = self.compilation.settings_for(backend, workspace) if self.compilation else {}
        for key, words in needed.items():
            own = settings.get(key, [])
            if key.endswith("-args"):
                settings[key] = [*words, *([own] if isinstance(own, str) else own)]
            elif not own:
                settings[key] = words[0]
        return settings

    def _requirements(self, workspace: Workspace) -> Iterator[set[str]]:
        if self.build.stage or not has_backend(workspace.tree):
            return
        frontend = self._frontend(workspace.tree, workspace)
        yield frontend.declared_requirements()
        try:
            requested = frontend.requested_requirements()
        except CommandFailed:
            if not self.build.commands:  # With them, its setup.py may need what they have yet to make.
                raise
        else:
            yield requested

    def _made_artifact(self, workspace: Workspace) -> Path:
        found = glob.glob(self.build.artifact, root_dir=workspace.tree)
        if len(found) != 1:
            raise FelloeError(
                f"{len(found)} files match {self.build.artifact}, not one.", "Correct build.artifact."
            )
        return workspace.tree / found[0]

    def _staged(self, workspace: Workspace) -> Path:
        stage = workspace.folder / "stage"
        remove(stage)
        for name, original in self.build.stage.items():
            source = workspace.tree / original
            if source.is_dir():
                shutil.copytree(source, stage / name, copy_function=copy_file, dirs_exist_ok=True)
            elif source.is_file():
                copy_file(source, stage / name)
            else:
                raise FelloeError(
                    f"The build made no {original}.", "Correct build.stage, or the Bazel targets."
                )
        return stage


def _refused(addresses: Sequence[str], failure: CommandFailed) -> CommandFailed:
    first = addresses[0]
    is_git = first.endswith(".git") or any(f"No network for {first}" in line for line in failure.tail)
    error = CommandFailed(
        f"The build tried to download {listed(addresses)}, and has no network.", failure.tail
    )
    error.fix = _PIN_IT.format(
        location=f'git = "{first}", commit = "..."' if is_git else f'url = "{first}", sha256 = "..."'
    )
    return error


def _holds_binaries(wheel: Path) -> bool:
    with Archive(wheel) as archive:
        return any(True for _ in binary_members(archive))
