"""Remedies: changes to a recipe that cure a cause, as data.

`apply` gives a new recipe, which equals the old one if the remedy has nothing to add to it. It moves no item
of a list, since a loaded recipe knows the conditions of its items by their positions.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeVar, get_args

import msgspec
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
# The keys that felloe sets unasked. Any other may widen the sandbox, or take something from the wheel.
_SAFE_KEYS = {("compiler", "old_python_api"): bool, ("compiler", "baseline_sources"): tuple}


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
class RegenerateCython:
    """Have this Cython write again the files that an older one wrote."""

    requirement: str
    kind: Literal["cython"] = field(default="cython", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        recipe = AddBuildRequirement(self.requirement).apply(recipe)
        return replace(recipe, build=replace(recipe.build, cythonize=True))


@dataclass(frozen=True)
class AddConfigSetting:
    """Give the backend one more value of a config setting."""

    key: str
    value: str
    kind: Literal["config-setting"] = field(default="config-setting", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        settings = recipe.build.config_settings
        present = settings.get(self.key, ())
        values = (present,) if isinstance(present, str) else present
        if self.value in values:
            return recipe
        # First, so that the recipe's own values have the last word.
        settings = {**settings, self.key: (self.value, *values)}
        return replace(recipe, build=replace(recipe.build, config_settings=settings))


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
    value: str | bool | int | tuple[str, ...]
    kind: Literal["recipe-key"] = field(default="recipe-key", kw_only=True)

    def apply(self, recipe: Recipe) -> Recipe:
        table = getattr(recipe, self.table)
        return replace(recipe, **{self.table: table and replace(table, **{self.key: self.value})})


Remedy = (
    AddLibrary
    | AddProgram
    | AddBuildRequirement
    | RegenerateCython
    | AddConfigSetting
    | AddCompilerFlags
    | SetVariable
    | AddBazelFlags
    | SetRecipeKey
)


@dataclass(frozen=True)
class Applied:
    """A remedy that a build was given, and the id of the cause that led to it."""

    remedy: Remedy
    cause: str

    def as_table(self) -> dict[str, Any]:
        """Return it as the lock file, the manifest and the JSON have it."""
        fields = msgspec.json.decode(msgspec.json.encode(asdict(self.remedy)))
        return {"kind": self.remedy.kind, **fields, "cause": self.cause}

    @classmethod
    def from_table(cls, table: dict[str, Any]) -> "Applied | None":
        kinds = (kind for kind in get_args(Remedy) if kind.kind == table.get("kind"))
        try:
            return cls(msgspec.convert(table, next(kinds)), str(table.get("cause", "")))
        except (StopIteration, msgspec.ValidationError):
            return None


def is_safe(remedy: Remedy) -> bool:
    """Return whether felloe may apply it unasked. A log or a lock file may be a stranger's."""
    if "{" in "".join(map(str, asdict(remedy).values())):  # A recipe's texts are templates.
        return False
    if remedy == SetRecipeKey("compiler", "languages", ("fortran",)):
        return True
    if isinstance(remedy, SetRecipeKey):
        return type(remedy.value) is _SAFE_KEYS.get((remedy.table, remedy.key))
    if isinstance(remedy, AddBuildRequirement | RegenerateCython):
        try:
            return not Requirement(remedy.requirement).url
        except InvalidRequirement:
            return False
    return True


def overrules(remedy: Remedy, recipe: Recipe) -> bool:
    """Return whether it would replace a requirement or a variable that the recipe has."""
    if isinstance(remedy, SetVariable):
        return remedy.name in recipe.build.env
    return not set(recipe.build.requires) <= set(remedy.apply(recipe).build.requires)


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
