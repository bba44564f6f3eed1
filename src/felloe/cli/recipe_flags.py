"""The flags that commands with a RECIPE share, and the recipe's own parameters as flags beside them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from felloe.cli.command import Argument, Body, Command, Value, argument_for, arguments_of, flag_for
from felloe.recipe.lookup import parameters_of_all
from felloe.targets import VERSION_FLAGS


@dataclass(frozen=True)
class RecipeFlags:
    """The recipe, its parameters and the shared flags, as typed. None is a flag that was left out."""

    recipe: str = ""
    more_recipes: Sequence[str] = ()
    requirement: Sequence[str] = ()
    package: Sequence[str] = ()
    index: Sequence[str] = ()
    no_dev: bool = False
    prefer_binary: bool = False
    no_binary: Sequence[str] = ()
    glibc: str = ""
    macos: str = ""
    wheelhouse: bool = False
    parameters: Mapping[str, str] = field(default_factory=dict)
    set: Sequence[str] = ()
    release: str = ""
    python: str = ""
    platform: str = ""
    source: str | None = None
    bazel: str = ""
    bazel_from: str = ""
    bazel_flag: Sequence[str] = ()
    offline: bool = False
    locked: bool = False
    refresh: bool = False
    no_sandbox: bool = False
    no_retry: bool = False
    jobs: str | None = None
    build_number: str | None = None
    export_tests: str = ""
    remote_cache: str | None = None
    remote_executor: str | None = None
    remote_header: Sequence[str] = ()


_HELP: dict[str, str | Value] = {
    "requirement": Value(
        "FILE",
        "A requirements.txt, pyproject.toml, uv.lock, poetry.lock, pylock.toml, Pipfile.lock or pdm.lock. "
        "Add extras and groups as FILE[a,b]. Repeatable.",
        "-r",
    ),
    "package": Value("REQUIREMENT", "One requirement, such as 'psycopg2>=2.9'. Repeatable."),
    "index": Value("URL", "A further index whose wheels count, or a folder of wheels. Repeatable."),
    "no_dev": "Leave out a project's development groups.",
    "prefer_binary": "Take an older release that has a wheel over a newer one that has none.",
    "no_binary": Value(
        "NAMES", "Build these packages from source even where they have a wheel, or :all:. Repeatable."
    ),
    **{
        flag: Value(
            "VERSION",
            f"The oldest {system.versioned_by} on which the set must install. "
            f"Default: this machine's, or for another {'.'.join(map(str, system.current_version))}.",
        )
        for flag, system in VERSION_FLAGS.items()
    },
    "wheelhouse": "Also copy the set's other wheels into --out, so that it installs with --no-index.",
    "set": Value("NAME=VALUE", "A parameter of the recipe. Repeatable."),
    "release": Value(
        "VERSIONS", "Upstream's releases. Default: what the parameters select, else the newest."
    ),
    "python": Value(
        "VERSIONS", "Such as 3.9,3.10. Default: the active Python if it fits, else the newest that does."
    ),
    "platform": Value(
        "PLATFORMS",
        "Of linux-x86_64, linux-aarch64, macos-arm64, macos-x86_64, windows-x86_64 and, with -r, "
        "musllinux-x86_64, musllinux-aarch64. Default: this machine.",
    ),
    "source": Value("DIR", "A local checkout to use in place of the pinned source. It is never changed."),
    "bazel": Value("VERSION", "A Bazel version that the recipe accepts, or the path of a binary."),
    "bazel_from": Value("ROUTE", "Get Bazel only this way: conda-forge, official, bootstrap or rosetta."),
    "bazel_flag": Value(
        "FLAG", "A flag for `bazel build`, such as --copt=-w, after the recipe's. Repeatable."
    ),
    "offline": "Open no connection, and name whatever is missing.",
    "locked": "Refuse to choose a pin that felloe.lock does not have.",
    "refresh": "Choose anew the pins that the recipe does not fix.",
    "no_sandbox": "Run packages' code unconfined, with all of your rights.",
    "no_retry": "Apply no remedy: build as the recipe or the source says, and stop at the first failure.",
    "jobs": Value("N", "How many compiles at once. Default: what both cores and memory allow."),
    "build_number": Value(
        "N", "The wheels' build tag. Of two wheels that are alike, installers take the higher."
    ),
    "export_tests": Value(
        "DIR", "Also put each wheel there with its tests, which `python run.py` runs without felloe."
    ),
    "remote_cache": Value("URL", "An http(s) cache, or grpc(s) for Bazel. Or set FELLOE_REMOTE_CACHE."),
    "remote_executor": Value("URL", "A grpc(s) executor for Bazel. Or set FELLOE_REMOTE_EXECUTOR."),
    "remote_header": Value("NAME=VALUE", "For those services. Repeatable. Or set FELLOE_REMOTE_HEADERS."),
}
CELL_FLAGS = ("set", "release", "python", "platform")
TOOL_FLAGS = (
    *CELL_FLAGS,
    "source",
    "bazel",
    "bazel_from",
    "bazel_flag",
    "offline",
    "locked",
    "refresh",
    "no_sandbox",
)
SET_FLAGS = ("requirement", "package", "index", "no_dev", "prefer_binary", "no_binary", *VERSION_FLAGS)
BUILD_FLAGS = (*TOOL_FLAGS, "jobs", "remote_cache", "remote_executor", "remote_header")
# Recipes had parameters of these names before felloe had the flags, and so keep them.
_YIELDING = (*SET_FLAGS, "wheelhouse", "build_number", "export_tests", "bazel_flag")


class RecipeCommand(Command):
    """A command whose function takes `RecipeFlags` first, and then flags of its own."""

    def __init__(
        self,
        function: Body,
        examples: Sequence[str],
        shared: Sequence[Argument],
        own: Sequence[Argument],
        passes_on: Sequence[str] = (),
    ) -> None:
        super().__init__(function, examples, [*shared, *own])
        self.shared, self.own, self.passes_on = shared, own, passes_on
        self._yielding = [name for name in _YIELDING if (self.name, name) != ("matrix", "index")]

    def hides(self, parameter: str) -> bool:
        """Whether a flag of the command has this parameter's name, so that only --set reaches it."""
        return self._has_flag(parameter) and parameter not in (*self.passes_on, *self._yielding)

    def _has_flag(self, name: str) -> bool:
        return flag_for(name) in {"--help", *(argument.flag for argument in self.arguments)}

    def arguments_for(self, *subjects: str | None) -> Sequence[Argument]:
        parameters = _parameters_of(*filter(None, subjects)) if any(subjects) else parameters_of_all()
        added = [
            Argument(name, str, text, "VALUE")
            for name, text in parameters.items()
            if not self._has_flag(name)
        ]
        first = len(self.positionals)
        return [*self.arguments[:first], *added, *self.arguments[first:]]

    def call(self, values: Mapping[str, Any]) -> int:
        rest = dict(values)
        shared, own = (
            {flag.name: rest.pop(flag.name) for flag in group if flag.name in rest}
            for group in (self.shared, self.own)
        )
        if isinstance(recipes := shared.get("recipe", ""), list):
            shared["recipe"], *shared["more_recipes"] = recipes or [""]
        if shared.get("recipe") and not shared.get("more_recipes"):
            for name in self._yielding:
                if name in shared and name in _parameters_of(shared["recipe"]):
                    value = shared.pop(name)
                    rest[name] = value if isinstance(value, str) else ",".join(value)
        return self.function(RecipeFlags(parameters=rest, **shared), **own)


def recipe_command(
    *examples: str,
    shared: Sequence[str],
    recipes: Literal["one", "optional", "many"] | None = "one",
    passes_on: Sequence[str] = (),
    **helps: str | Value,
) -> Callable[[Body], RecipeCommand]:
    """Like `command`. `shared` names the fields of `RecipeFlags` that this command takes.

    `passes_on` names the flags of its own that the function hands to the recipe as parameters.
    """

    def declare(function: Body) -> RecipeCommand:
        recipe = argument_for("recipe", str, helps.get("recipe", "A recipe's name or path."))
        first = recipe._replace(positional=True, required=recipes != "optional")
        if recipes == "many":
            text = "Recipes, each by its name or path. A name is never taken for a package on the index."
            first = first._replace(kind=list, help=text, unless=("--requirement", "--package"))
        flags = [argument_for(name, RecipeFlags.__annotations__[name], _HELP[name]) for name in shared]
        own = arguments_of([*inspect.signature(function).parameters.values()][1:], helps)
        return RecipeCommand(function, examples, [first, *flags] if recipes else flags, own, passes_on)

    return declare


def _parameters_of(*recipes: str) -> dict[str, str]:
    from felloe.recipe.loader import load_recipe

    return {name: it.help for recipe in recipes for name, it in load_recipe(recipe).recipe.parameters.items()}
