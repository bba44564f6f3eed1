"""A build is a compile stage, which may be empty, and then a packager."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from felloe.bazel.stage import BazelStage
from felloe.builders.base import BuilderOptions, CompileStage, Gathered
from felloe.builders.language import Language
from felloe.builders.workspace import Workspace
from felloe.findings import Finding
from felloe.python.packager import Packager
from felloe.recipe.model import Recipe
from felloe.recipe.rendering import Machine, Renderer
from felloe.store.pins import Pins
from felloe.toolchains.base import Toolchain
from felloe.tools.needs import Need, Pinned


def stage_for(recipe: Recipe) -> type[CompileStage]:
    return BazelStage if recipe.bazel else CompileStage


def uses_every_core(recipe: Recipe) -> bool:
    """Bazel does, and so does a program's own build."""
    return bool(recipe.bazel) or recipe.product == "program"


@dataclass(frozen=True)
class Builder:
    """How one cell is built. Its two parts hold all that they know of the recipe, and so are its key."""

    stage: CompileStage
    packager: Packager

    @classmethod
    def of(cls, spec: Recipe, renderer: Renderer, machine: Machine, options: BuilderOptions) -> Self:
        """Compose it from a rendered recipe. Raises UsageError for a mistake in that."""
        stage = stage_for(spec).of(spec, renderer, machine, options)
        if stage.NAME:
            return cls(stage, Packager.after_stage(spec, renderer.cell, stage.toolchains.get("target")))
        packager = Packager.alone(spec, renderer.cell, renderer.loaded.set_pins)
        return cls(stage, replace(packager, remote=options.remote))

    @property
    def languages(self) -> tuple[Language, ...]:
        """Those that it compiles beside C and C++."""
        return self.packager.languages

    def with_languages(self, languages: tuple[Language, ...]) -> Self:
        return replace(self, packager=replace(self.packager, languages=languages))

    @property
    def toolchains(self) -> Mapping[str, Toolchain]:
        """By role: `target`, and `host` for programs that the build runs. Empty where the system's serve."""
        compilation = self.packager.compilation
        return {"target": compilation.toolchain} if compilation else self.stage.toolchains

    def needs(self) -> list[Need]:
        """Its own tools. Raises UsageError if the options ask for one that cannot be had."""
        compilers = (need for toolchain in self.toolchains.values() for need in toolchain.needs())
        return [*self.stage.needs(), *compilers, *self.packager.needs()]

    def lint(self, path: str) -> Iterator[Finding]:
        """Yield the mistakes that let the recipe render and would stop its build."""
        yield from self.packager.lint(path)
        yield from self.stage.lint(path)

    def confined(self, workspace: Workspace) -> Workspace:
        """Return the workspace with the caches and the network that this build has."""
        policy = replace(
            workspace.policy,
            write=(*workspace.policy.write, *self.packager.caches(workspace)),
            notes_downloads=not self.stage.NAME,
            network_key="build.network",
        )
        workspace = replace(workspace, policy=self.stage.policy(policy, workspace))
        if not self.packager.build.network:
            return workspace
        # A compile stage's downloads are pinned, so it gets no proxy for others.
        return (
            replace(workspace.with_network(), online=False) if self.stage.NAME else workspace.with_network()
        )

    def variables(self, workspace: Workspace) -> dict[str, str]:
        """What it adds to the environment of the build's programs."""
        return {**self.stage.variables(workspace), **self.packager.variables(workspace)}

    def prepare(self, workspace: Workspace) -> None:
        """Write its own files into a new workspace."""
        self.packager.prepare(workspace)
        self.stage.prepare(workspace)

    def has_downloads(self) -> bool:
        """Whether only running it tells all that it needs, so that `fetch` and `lock` have to."""
        return self.stage.has_downloads() or self.packager.further is not None

    def content_pins(self, pins: Pins) -> Pinned:
        """The known pins of the downloads that no hash in the tree stands for. They are part of the key."""
        return (*self.stage.content_pins(pins), *self.packager.content_pins(pins))

    def gather_downloads(self, workspace: Workspace, *, for_offline: bool) -> Gathered:
        """Get, pin and patch its dependencies. `for_offline` also proves that it then needs no network."""
        gathered = self.stage.gather_downloads(workspace, for_offline=for_offline)
        packages = self.packager.install_requirements(workspace).packages
        return replace(gathered, content_pins=(*gathered.content_pins, *packages), packages=packages)

    def commands(self) -> list[Sequence[str]]:
        """What it runs in the tree before packaging."""
        return [*self.stage.commands(), *self.packager.build.commands]

    def run(self, workspace: Workspace) -> Path:
        """Build, and return the artifact."""
        return self.stage.run(workspace, partial(self.packager.run, self.commands()))
