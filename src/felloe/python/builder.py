"""The builder of a recipe that has no [bazel] table."""

import shlex
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from felloe.builders.base import BuilderOptions, BuildProgram, Gathered, Remarks
from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError
from felloe.execution.logs import CommandFailed
from felloe.findings import Finding
from felloe.python.compilation import Compilation
from felloe.python.pep517 import BACKEND_FILES, Pep517Builder, Settings
from felloe.python.requirements import FurtherRequirements, refuse_cross_rust
from felloe.recipe.model import Recipe
from felloe.recipe.rendering import Machine, Renderer
from felloe.store.entries import digest
from felloe.store.pins import Pins
from felloe.system.report import listed
from felloe.toolchains.choice import target_toolchain
from felloe.tools.needs import Need, Pinned
from felloe.tools.no_network import NoNetwork

_PIN_IT = """\
Pin it in the recipe, which puts it in a folder of the tree:
  [[overlays]]
  into = "deps/NAME"
  source = [{{ {location} }}]
Then point the build there: CMake with FETCHCONTENT_SOURCE_DIR_NAME, Meson by into = "subprojects/NAME".
A Python package goes in build.requires. As a last resort, build.network = true leaves downloads unpinned."""


@dataclass(frozen=True, kw_only=True)
class BackendBuilder(Pep517Builder):
    """In schema 1, or for a program, a build has the network, and a native one the system's compiler."""

    # None where the system's compiler, or the recipe's own CC, is used.
    compilation: Compilation | None
    online: bool
    # Whether a wheel without native code is a failure: always, never, or (None) once a compile was tried.
    native: bool | None
    # None where build.requires is all that is installed. The pins that it gives are in the key.
    further: FurtherRequirements | None = field(compare=False)
    # The last lines that its commands printed.
    output: deque[str] = field(default_factory=lambda: deque(maxlen=200), compare=False)

    @classmethod
    def of(cls, spec: Recipe, renderer: Renderer, machine: Machine, options: BuilderOptions) -> Self:
        cell, common = renderer.cell, cls.common_fields(spec, renderer)
        wants_systems = spec.compiler.native == "system"
        compilation = None
        if "CC" not in spec.build.env and (cell.cross or not wants_systems):
            compilation = Compilation(
                target_toolchain(cell.target, spec.compiler),
                cell.target,
                common["minimum_macos"],
                spec.repair.keep_debug,
                spec.tools.programs,
            )
        name = f"{spec.name}-{digest([cell.release.version, cell.parameters, cell.target])[:10]}"
        asks = spec.build.discover_requires and not spec.build.artifact
        builder = cls(
            **common,
            toolchains={"target": compilation.toolchain} if compilation else {},
            compilation=compilation,
            online=spec.build.network,
            native=False if wants_systems and not spec.wheel.native else spec.wheel.native,
            further=FurtherRequirements(name, cell.target, spec.build.requires) if asks else None,
        )
        builder._require_buildable(spec.build.requires)
        return builder

    def needs(self, build_program: BuildProgram) -> list[Need]:
        return [*super().needs(build_program), *(self.compilation.needs() if self.compilation else ())]

    def lint(self, path: str) -> Iterator[Finding]:
        if not self.further:
            yield from super().lint(path)

    def toolchain_variables(self, workspace: Workspace) -> dict[str, str]:
        return self.compilation.variables(workspace) if self.compilation else {}

    def prepare(self, workspace: Workspace) -> None:
        if self.compilation:
            self.compilation.prepare(workspace)
        else:
            super().prepare(workspace)
        if not self.online:
            _no_network(workspace).write(workspace.base_python)

    def has_downloads(self) -> bool:
        return self.further is not None

    def content_pins(self, pins: Pins) -> Pinned:
        return self.further.recall(pins) if self.further else ()

    def gather_downloads(self, workspace: Workspace, *, for_offline: bool) -> Gathered:
        """Install what pyproject.toml lists, and then what the backend asks for."""
        if not self.further:
            return Gathered()
        rounds, own = [], workspace.needs.pins.get("build-packages", ())
        added: Pinned = ()
        for lines in self._requirements(workspace):
            self._require_buildable(lines)
            if unmet := self.further.unmet(lines, (*own, *added)):
                asked, pins = self.further.install(unmet, (*own, *added), workspace)
                rounds.append(asked)
                added += pins
        self.further.remember(rounds, workspace.fetcher.cache)
        return Gathered(content_pins=added, packages=added)

    def run(self, workspace: Workspace) -> Path:
        artifact = super().run(workspace)
        tried = self.compilation and workspace.drivers.noted("compiled")
        if (tried if self.native is None else self.native) and not _holds_binaries(artifact):
            failure = CommandFailed(
                f"{artifact.name} holds no native code: the project fell back to pure Python.", self.output
            )
            failure.fix = (
                "Mend what kept it from compiling. If a pure wheel will do, say: wheel.native = false"
            )
            raise failure
        return artifact

    def remarks(self, workspace: Workspace) -> Remarks:
        notes = []
        if dropped := sorted(set(workspace.drivers.noted("dropped"))) if self.compilation else []:
            notes.append(f"Dropped {listed(dropped)}, which would tie the wheel to this machine.")
        if refused := [] if self.online else _no_network(workspace).refused(self.output):
            notes.append(f"The build was refused {listed(refused)}, and went on without.")
        return Remarks(self.compilation.compiled(workspace) if self.compilation else 0, tuple(notes))

    def execute(
        self, words: Sequence[str], workspace: Workspace, cwd: Path | None = None, env: Mapping[str, str] = {}
    ) -> None:
        # A missing program is reported as such where no launcher stands before it.
        is_absent = "/" not in words[0] and not shutil.which(words[0], path=workspace.env["PATH"])
        block = None if self.online or is_absent else _no_network(workspace)
        launcher = [block.launcher] if block else []
        try:
            workspace.run(
                [*launcher, *words], online=self.online, cwd=cwd, env=env, on_line=self.output.append
            )
        except CommandFailed as failure:
            if block and (refused := block.refused(failure.tail)):
                raise _refused(refused, failure) from None
            if block:
                failure.message = failure.message.replace(
                    block.launcher.name, shlex.quote(Path(words[0]).name)
                )
            raise

    def config_settings(self, backend: str, workspace: Workspace) -> Settings:
        settings = super().config_settings(backend, workspace)
        needed = self.compilation.settings_for(backend, workspace) if self.compilation else {}
        for key, words in needed.items():
            own = settings.get(key, [])
            if key.endswith("-args"):
                settings[key] = [*words, *([own] if isinstance(own, str) else own)]
            elif not own:
                settings[key] = words[0]
        return settings

    def _requirements(self, workspace: Workspace) -> Iterator[set[str]]:
        if self.build.stage or not any((workspace.tree / name).exists() for name in BACKEND_FILES):
            return
        with self.backend(workspace, workspace.tree) as (backend, _):
            lines = backend.build_system_requires
        yield lines
        try:
            with self.backend(workspace, workspace.tree) as (backend, settings):
                lines = backend.get_requires_for_build("wheel", settings)
        except CommandFailed:
            if not self.build.commands:  # With them, its setup.py may need what they have yet to make.
                raise
        else:
            yield lines

    def _require_buildable(self, lines: Iterable[str]) -> None:
        if "CARGO_BUILD_TARGET" not in self.build.env:
            refuse_cross_rust(lines, self.target)


def _no_network(workspace: Workspace) -> NoNetwork:
    return NoNetwork(workspace.folder / "network")


def _refused(addresses: Sequence[str], failure: CommandFailed) -> FelloeError:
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
    from felloe.wheels.contents import binary_members
    from felloe.wheels.zip.archive import Archive

    with Archive(wheel) as archive:
        return any(True for _ in binary_members(archive))
