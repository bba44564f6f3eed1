"""Renders a recipe's templates for one cell. This reads the recipe's own files and nothing else."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from felloe.errors import UsageError
from felloe.frameworks.registry import FRAMEWORKS
from felloe.recipe.cell import Cell, holds
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.model import Condition, Location, Proof, Recipe, Release, Table
from felloe.recipe.templates import (
    Names,
    VersionText,
    as_given,
    is_template,
    names_of,
    render,
    render_item,
    version_parts,
)
from felloe.system.formats import read_text
from felloe.versions import is_free_threaded, python_number

_TEMPLATED = (
    *("project", "source", "overlays", "patches", "bazel", "compiler"),
    *("tools", "libraries", "framework", "build", "repair", "wheel", "test", "depends", "sandbox"),
)

_VERSION = re.compile(r"\d+(\.\d+)*([a-z]+\d+)?")

# What a cell's needs turned out to be once they were pinned, by the name of each need.
Facts = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Machine:
    """The folders and size of the machine that builds. The defaults stand in for them in plans and keys."""

    work: str = "<work>"
    cache: str = "<cache>"
    recipe: str = "<recipe>"
    stubs: str = "<stubs>"
    tools: str = "<tools>"
    libraries: str = "<libraries>"
    linked: str = "<linked>"
    python_include: str = "<python>/include"
    artifact: str = "<artifact>"
    jobs: int = 1
    memory_mb: int = 4096


PLACEHOLDERS = Machine()


class Renderer:
    """The names that one cell's templates can read, and the walk that renders a recipe's values."""

    def __init__(self, loaded: LoadedRecipe, cell: Cell) -> None:
        self.loaded, self.cell, declared = loaded, cell, loaded.recipe.parameters
        release = VersionText(cell.release.version)
        vars(release).update(sha256=cell.release.sha256, python=cell.release.python)
        self._catalogue_entry: Mapping[str, object] = {}
        parameters = {
            name: VersionText(value)
            if declared[name].kind == "version"
            else as_given(name, declared[name], value)
            for name, value in cell.parameters.items()
        }
        self.context: dict[str, Any] = {
            **parameters,
            "name": loaded.recipe.name,
            "release": release,
            "python": self._python(),
            "cross": cell.cross,
            **{
                key: Names(str(platform), **platform.template_names())
                for key, platform in (("platform", cell.platform), ("host", cell.host))
            },
        }

    def _python(self, **paths: str) -> Names:
        version = self.cell.python
        number = python_number(version)
        tag = "cp" + number.replace(".", "")
        free_threaded = is_free_threaded(version)
        return Names(
            version, version=number, tag=tag, free_threaded=free_threaded, **version_parts(number), **paths
        )

    def define_variables(self) -> tuple[str, ...]:
        """Define the recipe's variables, the release's, then each case's. Return the cases' notices."""
        recipe, cell = self.loaded.recipe, self.cell
        if recipe.framework and recipe.framework.release:
            version = self.value(recipe.framework.release, "framework.release")
            framework = FRAMEWORKS[recipe.framework.kind]
            self._catalogue_entry = framework.catalogue_entry(version, cell.platform, cell.python)
            self.define_framework({})
        cases = {f"cases[{number}]": case for number, case in enumerate(recipe.cases)}
        cases = {key: case for key, case in cases.items() if self.wanted(case, key)}
        tables = {
            "vars": recipe.vars,
            "release_vars": recipe.release_vars,
            f"{release_key(recipe, cell.release)}.vars": cell.release.vars,
            **{f"{key}.vars": case.vars for key, case in cases.items()},
        }
        for key, variables in tables.items():
            for name, written in variables.items():
                value = self.value(written, f"{key}.{name}")
                is_version = isinstance(value, str) and _VERSION.fullmatch(value)
                self.context[name] = VersionText(value) if is_version else value
        return tuple(filter(None, (self.value(case.notice, f"{key}.notice") for key, case in cases.items())))

    def define_framework(self, facts: Mapping[str, str]) -> None:
        self.context["framework"] = names_of({**self._catalogue_entry, **facts})

    def define_machine(self, machine: Machine) -> None:
        work = machine.work
        self.context.update(
            python=self._python(executable=f"{work}/env/bin/python", include=machine.python_include),
            paths=Names(
                work=work,
                source=f"{work}/source",
                recipe=machine.recipe,
                stubs=machine.stubs,
                tools=machine.tools,
                artifact=machine.artifact,
                linked=machine.linked,
                libraries=machine.libraries,
            ),
            jobs=machine.jobs,
            memory_mb=machine.memory_mb,
        )

    def recipe(self) -> Recipe:
        """Return the recipe with its templates rendered, less all whose condition does not hold."""
        recipe = self.loaded.recipe
        return msgspec.structs.replace(
            recipe, **{key: self.value(getattr(recipe, key), key) for key in _TEMPLATED}
        )

    def applies(self, condition: Condition, key: str) -> bool:
        try:
            return holds(condition, self.cell)
        except UsageError as error:
            raise self.loaded.error(f"{key}.when", error.message, error.fix) from None

    def wanted(self, item: object, key: str) -> bool:
        """Whether this cell has an item: by the condition around it, and by its own."""
        conditions = (self.loaded.conditions.get(key), getattr(item, "when", None))
        return all(self.applies(condition, key) for condition in conditions if condition)

    def bazelrc(self, name: str, key: str) -> str:
        """Render a template file beside the recipe, so that each value stays one word."""
        path = self.loaded.file(name, key)
        text = read_text(path)
        try:
            return render(text, self.context, for_bazelrc=True)
        except UsageError as error:
            raise UsageError(f"{path}: {error.message}", error.fix) from None

    def value(self, value: Any, key: str) -> Any:
        """Render a value of the recipe at any depth. `key` names it in conditions and errors."""
        if isinstance(value, str):
            return self._texts(value, key, lambda text, context: (render(text, context),))[0]
        if isinstance(value, tuple):
            rendered: list[object] = []
            for number, item in enumerate(value):
                item_key = f"{key}[{number}]"
                if not self.wanted(item, item_key):
                    continue
                if isinstance(item, str):
                    rendered += self._texts(item, item_key, render_item)
                    continue
                whole = self.value(item, item_key)
                if whole != ():
                    rendered.append(whole)
            return tuple(rendered)
        if isinstance(value, dict):
            return {
                self.value(name, f"{key}.{name}"): self.value(item, f"{key}.{name}")
                for name, item in value.items()
                if self.wanted(item, f"{key}.{name}")
            }
        if isinstance(value, Table) and not isinstance(value, Condition):
            fields = {
                name: self.value(getattr(value, name), f"{key}.{name}") for name in value.__struct_fields__
            }
            if isinstance(value, Location):
                fields.update(
                    sha256=fields["sha256"].strip().lower(), commit=fields["commit"].strip().lower()
                )
            try:
                return type(value)(**fields)
            except ValueError as error:
                raise self.loaded.error(
                    key, f"{error}.", "Check what its templates give for this cell."
                ) from None
        return value

    def _texts(
        self, text: str, key: str, rendering: Callable[[str, Mapping[str, Any]], tuple[str, ...]]
    ) -> tuple[str, ...]:
        try:
            texts = rendering(text, self.context) if is_template(text) else (text,)
            return tuple(_without_nul(rendered, key) for rendered in texts)
        except UsageError as error:
            raise self.loaded.error(key, error.message, error.fix) from None


def release_key(recipe: Recipe, release: Release) -> str:
    return f"releases[{[known.version for known in recipe.releases].index(release.version)}]"


def _without_nul(text: str, key: str) -> str:
    """Refuse a NUL outside a file's content, since no path, argument or variable can hold one."""
    if "\0" in text and not re.match(r"bazel\.(repositories|modules)\..+\.files\.", key):
        raise UsageError("it holds a NUL character.", "Remove it.")
    return text


def ruled_out(loaded: LoadedRecipe, cell: Cell, naming: str = "") -> str:
    """Return why the recipe rules a cell out, if it does. `naming` asks for a reason about that parameter."""
    renderer = Renderer(loaded, cell)
    reasons = {
        f"cases[{number}].unsupported": case.unsupported
        for number, case in enumerate(loaded.recipe.cases)
        if case.unsupported
        and (not naming or (naming in case.when.parameters and not case.when.release))
        and renderer.wanted(case, f"cases[{number}]")
    }
    if reasons:
        renderer.define_variables()
    return next(filter(None, (renderer.value(reason, key) for key, reason in reasons.items())), "")


def declared_proof(loaded: LoadedRecipe, cell: Cell) -> Proof:
    """Return the first `[[proof]]` that holds for a cell."""
    renderer, proofs = Renderer(loaded, cell), enumerate(loaded.recipe.proof)
    holding = (proof for number, proof in proofs if renderer.wanted(proof, f"proof[{number}]"))
    return next(holding, Proof(level="not run"))


def listed_for(loaded: LoadedRecipe, cell: Cell, name: Literal["python", "platforms"]) -> list[str] | None:
    """Return a cell's items of the release's list, or else of the recipe's. None without a list."""
    own = getattr(cell.release, name)
    items = own or getattr(loaded.recipe, name)
    key = f"{release_key(loaded.recipe, cell.release)}.{name}" if own else name
    renderer = Renderer(loaded, cell)
    return (
        [item for number, item in enumerate(items) if renderer.wanted(item, f"{key}[{number}]")]
        if items
        else None
    )
