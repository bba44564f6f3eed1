"""A recipe and a cell give a frozen Plan, with no network and no writes."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import structs

from felloe.builders.base import BuilderOptions
from felloe.frameworks.base import FrameworkAdapter
from felloe.frameworks.registry import FRAMEWORKS
from felloe.pipeline.builder import Builder, stage_for, uses_every_core
from felloe.python.languages import languages_of
from felloe.recipe.cell import Cell, title_of
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.model import Location, Recipe, Test
from felloe.recipe.patches import Patch, load_patches
from felloe.recipe.rendering import PLACEHOLDERS, Facts, Machine, Renderer
from felloe.recipe.validation import validate
from felloe.tools.needs import Role

Part = TypeVar("Part")


@dataclass(frozen=True)
class Plan:
    """One cell's recipe, rendered with placeholders for this machine's folders and size."""

    loaded: LoadedRecipe
    cell: Cell
    options: BuilderOptions
    facts: Facts
    spec: Recipe
    builder: Builder
    patches: tuple[Patch, ...]
    notices: tuple[str, ...]
    renderer: Renderer = field(compare=False)
    has_read_source: bool = False

    @property
    def title(self) -> str:
        return title_of(self.spec, self.cell)

    @property
    def project(self) -> str:
        """The name of its wheel."""
        return self.spec.project or self.spec.name

    @property
    def framework(self) -> FrameworkAdapter | None:
        return FRAMEWORKS[self.spec.framework.kind] if self.spec.framework else None

    @property
    def all_patches(self) -> tuple[Patch, ...]:
        """Those of the source, then those of its dependencies."""
        return (*self.patches, *self.builder.stage.patches())

    @property
    def requires(self) -> tuple[str, ...]:
        framework = self.spec.framework
        return (*([framework.requirement] if framework else []), *self.spec.build.requires)

    @property
    def locations(self) -> Mapping[str, tuple[Location, ...]]:
        """Every source that it needs, by name: `source`, `overlay:FOLDER`, and the builder's own."""
        overlays = {f"overlay:{overlay.into}": overlay.source for overlay in self.spec.overlays}
        return {"source": self.spec.source, **overlays, **self.builder.stage.sources()}

    @cached_property
    def borrows_jobs(self) -> bool:
        """Whether its build asks a jobserver for each further job, and so needs no number beforehand."""
        if not self.builder.packager.compilation or uses_every_core(self.spec):
            return False
        renderer, written = self._renderer_at(replace(PLACEHOLDERS, jobs=2), {}), self.loaded.recipe.build
        return bool(renderer.value(written, "build") == self.renderer.value(written, "build"))

    def with_facts(self, facts: Facts) -> "Plan":
        """Render the recipe a second time, now that the facts of its needs are known."""
        plan = make_plan(self.loaded, self.cell, self.options, {**self.facts, **facts})
        builder = plan.builder.with_languages(self.builder.languages)
        return replace(plan, builder=builder, has_read_source=self.has_read_source)

    def with_source(self, tree: Path | None) -> "Plan":
        """Return the plan with the languages that the patched tree shows. A compile stage has its own."""
        if self.builder.stage.NAME:
            return self
        languages = languages_of(self.spec, self.cell.target, tree)
        return replace(self, builder=self.builder.with_languages(languages), has_read_source=True)

    def placed_builder(self, machine: Machine, facts: Facts) -> Builder:
        """Return the builder with a workspace's real folders in its settings."""
        renderer, written = self._renderer_at(machine, facts), self.loaded.recipe
        tables = {key: renderer.value(getattr(written, key), key) for key in ("build", "bazel")}
        builder = Builder.of(structs.replace(self.spec, **tables), renderer, machine, self.options)
        return builder.with_languages(self.builder.languages)

    def placed_tests(self, machine: Machine, facts: Facts) -> Test:
        """Return the tests with the real folders of the environment that they run in."""
        tests: Test = self._renderer_at(machine, facts).value(self.loaded.recipe.test, "test")
        return tests

    def _renderer_at(self, machine: Machine, facts: Facts) -> Renderer:
        renderer = copy.copy(self.renderer)
        renderer.context = dict(renderer.context)
        _define_machine(renderer, machine, {**self.facts, **facts})
        return renderer


class Templated(Generic[Part]):
    """The part of a plan that a step is given. Its key has placeholders, and its run has real folders."""

    def __init__(self, identity: Part, place: Callable[[Machine, Facts], Part]) -> None:
        self.identity, self.placed = identity, place


def make_plan(
    loaded: LoadedRecipe, cell: Cell, options: BuilderOptions | None = None, facts: Facts | None = None
) -> Plan:
    options, facts = options or BuilderOptions(), facts or {}
    renderer = Renderer(loaded, cell)
    notices = renderer.define_variables()
    _define_machine(renderer, PLACEHOLDERS, facts)
    spec = renderer.recipe()
    validate(loaded, spec)
    builder = Builder.of(spec, renderer, PLACEHOLDERS, options)
    patches = load_patches(loaded, spec.patches, "patches", cell)
    return Plan(loaded, cell, options, facts, spec, builder, patches, notices, renderer)


def _define_machine(renderer: Renderer, machine: Machine, facts: Facts) -> None:
    recipe = renderer.loaded.recipe
    renderer.define_machine(machine)
    renderer.context.update(stage_for(recipe).template_names(renderer, facts))
    if settings := recipe.framework:
        unknown = {
            name: f"<{settings.kind}-{name.replace('_', '-')}>" for name in FRAMEWORKS[settings.kind].facts
        }
        expected = renderer.value(settings.expect, "framework.expect")
        renderer.define_framework({**unknown, **expected, **facts.get(Role.FRAMEWORK, {})})
