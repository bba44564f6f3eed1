"""A recipe and a cell give a frozen Plan, with no network and no writes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from felloe.builders.base import Builder, BuilderOptions
from felloe.frameworks.base import FrameworkAdapter
from felloe.frameworks.registry import FRAMEWORKS
from felloe.pipeline.registry import builder_for
from felloe.recipe.cell import Cell, title_of
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.model import Location, Recipe
from felloe.recipe.patches import Patch, load_patches
from felloe.recipe.rendering import PLACEHOLDERS, Facts, Machine, Renderer
from felloe.recipe.validation import validate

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
        return (*self.patches, *self.builder.patches())

    @property
    def requires(self) -> tuple[str, ...]:
        framework = self.spec.framework
        return (*([framework.requirement] if framework else []), *self.spec.build.requires)

    @property
    def locations(self) -> Mapping[str, tuple[Location, ...]]:
        """Every source that it needs, by name: `source`, `overlay:FOLDER`, and the builder's own."""
        overlays = {f"overlay:{overlay.into}": overlay.source for overlay in self.spec.overlays}
        return {"source": self.spec.source, **overlays, **self.builder.sources()}

    def with_facts(self, facts: Facts) -> "Plan":
        return make_plan(self.loaded, self.cell, self.options, {**self.facts, **facts})


class Templated(Generic[Part]):
    """The part of a plan that a step is given. Its key has placeholders, and its run has real folders."""

    def __init__(self, plan: Plan, part_of: Callable[[Recipe, Builder], Part]) -> None:
        self._plan, self._part_of = plan, part_of
        self.identity = part_of(plan.spec, plan.builder)

    def placed(self, machine: Machine, facts: Facts) -> Part:
        plan = self._plan
        spec, builder, _ = _render(plan.loaded, plan.cell, plan.options, {**plan.facts, **facts}, machine)
        return self._part_of(spec, builder)


def make_plan(
    loaded: LoadedRecipe, cell: Cell, options: BuilderOptions | None = None, facts: Facts | None = None
) -> Plan:
    options, facts = options or BuilderOptions(), facts or {}
    spec, builder, notices = _render(loaded, cell, options, facts, PLACEHOLDERS)
    patches = load_patches(loaded, spec.patches, "patches", cell)
    return Plan(loaded, cell, options, facts, spec, builder, patches, notices)


def _render(
    loaded: LoadedRecipe, cell: Cell, options: BuilderOptions, facts: Facts, machine: Machine
) -> tuple[Recipe, Builder, tuple[str, ...]]:
    renderer, builder = Renderer(loaded, cell), builder_for(loaded.recipe)
    notices = renderer.define_variables()
    renderer.define_machine(machine)
    renderer.context.update(builder.template_names(renderer, facts))
    if settings := loaded.recipe.framework:
        unknown = {
            name: f"<{settings.kind}-{name.replace('_', '-')}>" for name in FRAMEWORKS[settings.kind].facts
        }
        expected = renderer.value(settings.expect, "framework.expect")
        renderer.define_framework({**unknown, **expected, **facts.get("framework", {})})
    spec = renderer.recipe()
    if machine == PLACEHOLDERS:  # A real folder is absolute, which some keys may not be as written.
        validate(loaded, spec)
    return spec, builder.of(spec, renderer, machine, options), notices
