"""Remedies: changes to a recipe that cure a cause, as data.

`apply` gives a new recipe, which equals the old one if the remedy has nothing to add to it. It moves no item
of a list, since a loaded recipe knows the conditions of its items by their positions.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.recipe.model import Recipe, Table

Language = Literal["c", "c++", "c and c++", "fortran"]
_Table = TypeVar("_Table", bound=Table)

_FLAG_VARIABLES: dict[Language, tuple[str, ...]] = {
    "c": ("CFLAGS",),
    "c++": ("CXXFLAGS",),
    "c and c++": ("CFLAGS", "CXXFLAGS"),
    "fortran": ("FFLAGS", "FCFLAGS"),
}
_BAZEL_OPTIONS: dict[Language, str] = {"c": "conlyopt", "c++": "cxxopt", "c and c++": "copt"}
# Setting CFLAGS replaces the flags that Python gives an extension, so these have to be said again.
_PYTHONS_FLAGS = ("-O2", "-DNDEBUG", "-fno-strict-overflow")


@dataclass(frozen=True)
class AddLibrary:
    """Compile against a library. `name` is what the build missed, and `conda` the packages that have it."""

    name: str
    conda: tuple[str, ...]
    kind: Literal["library"] = field(default="library", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(recipe, libraries=_extended(recipe.libraries, "conda", self.conda))


@dataclass(frozen=True)
class AddProgram:
    """Put a program on the build's PATH. `conda` has the packages that hold it."""

    name: str
    conda: tuple[str, ...]
    kind: Literal["program"] = field(default="program", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(recipe, tools=_extended(recipe.tools, "conda", self.conda))


@dataclass(frozen=True)
class AddBuildRequirement:
    """Build with a Python package, or with certain versions of it. A contrary bound gives way."""

    requirement: str
    kind: Literal["build-requirement"] = field(default="build-requirement", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        wanted = Requirement(self.requirement)
        requires = tuple(_reconciled(line, wanted) for line in recipe.build.requires)
        build = replace(recipe.build, requires=requires)
        return replace(recipe, build=_extended(build, "requires", (self.requirement,)))


@dataclass(frozen=True)
class AddCompilerFlags:
    """Give the compiler of a language more flags: through Bazel if there is one, or else by variables."""

    flags: tuple[str, ...]
    language: Language = "c and c++"
    kind: Literal["compiler-flags"] = field(default="compiler-flags", kw_only=True)

    def for_bazel(self) -> "AddBazelFlags | None":
        """Return these flags for Bazel's target and host alike; None for a language that it lacks."""
        option = _BAZEL_OPTIONS.get(self.language)
        words = (f"--{prefix}{option}={flag}" for prefix in ("", "host_") for flag in self.flags)
        return AddBazelFlags(tuple(words)) if option else None

    def variables(self, present: dict[str, str]) -> dict[str, str]:
        """The variables that carry the flags, in a build that has these already."""
        usual = " ".join(_PYTHONS_FLAGS[:1] if self.language == "fortran" else _PYTHONS_FLAGS)
        variables = {}
        for name in _FLAG_VARIABLES[self.language]:
            value = present.get(name, usual)
            variables[name] = " ".join([value, *(flag for flag in self.flags if flag not in value.split())])
        return variables

    def apply(self, recipe: Recipe) -> Recipe:
        if recipe.bazel and (for_bazel := self.for_bazel()):
            return for_bazel.apply(recipe)
        return _with_variables(recipe, self.variables(recipe.build.env))


@dataclass(frozen=True)
class SetVariable:
    """Set an environment variable of the build."""

    name: str
    value: str
    kind: Literal["variable"] = field(default="variable", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        return _with_variables(recipe, {self.name: self.value})


@dataclass(frozen=True)
class AddBazelFlags:
    """Give `bazel build` more flags. It leaves a recipe without [bazel] as it is."""

    flags: tuple[str, ...]
    kind: Literal["bazel-flags"] = field(default="bazel-flags", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(recipe, bazel=recipe.bazel and _extended(recipe.bazel, "flags", self.flags))


@dataclass(frozen=True)
class SetRecipeKey:
    """Set a key of one of the recipe's tables. It leaves a recipe without that table as it is."""

    table: str
    key: str
    value: str | bool | int
    kind: Literal["recipe-key"] = field(default="recipe-key", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        table = getattr(recipe, self.table)
        return replace(recipe, **{self.table: table and replace(table, **{self.key: self.value})})


Remedy = (
    AddLibrary
    | AddProgram
    | AddBuildRequirement
    | AddCompilerFlags
    | SetVariable
    | AddBazelFlags
    | SetRecipeKey
)


def _extended(table: _Table, key: str, items: tuple[str, ...]) -> _Table:
    present = getattr(table, key)
    changes: dict[str, Any] = {key: (*present, *(item for item in items if item not in present))}
    return replace(table, **changes)


def _with_variables(recipe: Recipe, variables: dict[str, str]) -> Recipe:
    return replace(recipe, build=replace(recipe.build, env=recipe.build.env | variables))


def _reconciled(line: str, wanted: Requirement) -> str:
    """A line of build.requires, with the wanted versions in place of its own if no version meets both."""
    try:
        requirement = Requirement(line)
    except InvalidRequirement:  # A template, which only a cell gives a meaning.
        return line
    is_same_project = canonicalize_name(requirement.name) == canonicalize_name(wanted.name)
    if not (is_same_project and (requirement.specifier & wanted.specifier).is_unsatisfiable()):
        return line
    requirement.name, requirement.specifier = wanted.name, wanted.specifier
    return str(requirement)
