"""The recipe format. With the wording in schema.toml, it gives the JSON Schema and the docs' tables."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from felloe.recipe.bazel_tables import Bazel
from felloe.recipe.common_tables import Condition as Condition
from felloe.recipe.common_tables import Location as Location
from felloe.recipe.common_tables import Name, Variable
from felloe.recipe.common_tables import PatchUse as PatchUse
from felloe.recipe.common_tables import Table as Table
from felloe.targets import PLATFORMS, PlatformName, Target

SCHEMA = 3

PythonVersion = Annotated[str, Meta(pattern=r"^3\.(\d+|(1[3-9]|[2-9]\d)t)$")]
Command = Annotated[tuple[str, ...], Meta(min_length=1)]
Purpose = Literal["build", "link", "test"]
Positive = Annotated[int, Meta(gt=0)]
Variables = dict[Variable, str | int | bool | tuple[str, ...]]


class ConditionalItem(Table, frozen=True, kw_only=True):
    """An item that a list has only in some cells. The loader puts its value in the list."""

    value: Any
    when: Condition = Condition()


class TemplateFile(Table, frozen=True, kw_only=True):
    """Text that is kept in a file beside the recipe. The loader puts the text in its place."""

    template: str


class Parameter(Table, frozen=True, kw_only=True):
    """A value that the user gives as a flag of its own name."""

    help: str
    kind: Literal["text", "version"] = "text"
    default: str | None = None
    choices: tuple[str, ...] = ()
    installed: tuple[str, ...] = ()


class Release(Table, frozen=True, kw_only=True):
    """One upstream version. Without --release, the last one whose `selected_by` fits is built."""

    version: str
    sha256: str = ""
    selected_by: dict[Variable, str] = field(default_factory=dict)
    python: tuple[PythonVersion, ...] = ()
    platforms: tuple[PlatformName, ...] = ()
    vars: Variables = field(default_factory=dict)


class Case(Table, frozen=True, kw_only=True):
    """Sets variables for some cells, tells the user something, or rules those cells out."""

    when: Condition = Condition()
    vars: Variables = field(default_factory=dict)
    notice: str = ""
    unsupported: str = ""


class Overlay(Table, frozen=True, kw_only=True):
    """A second source, unpacked into a folder of the first. `series` names a quilt series to apply."""

    when: Condition = Condition()
    source: Annotated[tuple[Location, ...], Meta(min_length=1)]
    into: str
    series: str = ""
    skip: tuple[str, ...] = ()


class Compiler(Table, frozen=True, kw_only=True):
    """The toolchains that felloe supplies."""

    gcc: str = "14.*"
    runtime: Literal["static", "shared"] = "static"
    minimum_macos: str = "11.0"
    macos: Literal["felloe", "xcode"] = "felloe"
    native: Literal["felloe", "system"] = "felloe"
    old_python_api: bool = False
    baseline_sources: tuple[str, ...] = ()
    allow_avx: bool = False
    languages: tuple[Literal["rust", "fortran"], ...] | None = None
    rust: str = ">=1.70"


class Libraries(Table, frozen=True, kw_only=True):
    """Libraries for the target, to compile against and to bundle."""

    conda: tuple[str, ...] = ()
    system: tuple[str, ...] = ()


class Tools(Table, frozen=True, kw_only=True):
    """Programs for the build's PATH from conda-forge, and what the system must have."""

    conda: tuple[str, ...] = ()
    apt: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()


class Needs(Table, frozen=True, kw_only=True):
    """The least memory and disk that a build can succeed with."""

    memory_mb: Positive = 1024
    memory_per_job_mb: Positive = 1024
    disk_mb: Positive = 3072


class Framework(Table, frozen=True, kw_only=True):
    """The package that the wheel is compiled against and loaded into."""

    kind: Literal["tensorflow"]
    release: str = ""
    requirement: str
    provides: tuple[Name, ...] = ()
    expect: dict[Variable, str] = field(default_factory=dict)


class Build(Table, frozen=True, kw_only=True):
    """What follows Bazel's targets: commands, then packaging."""

    requires: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    commands: tuple[Command, ...] = ()
    stage: dict[str, str] = field(default_factory=dict)
    artifact: str = ""
    config_settings: dict[str, str | tuple[str, ...]] = field(default_factory=dict)
    network: bool = False
    discover_requires: bool = True
    cythonize: bool = False


class Dependency(Table, frozen=True, kw_only=True):
    """Another recipe, whose wheel or program is built first."""

    when: Condition = Condition()
    recipe: str
    purposes: Purpose | Annotated[tuple[Purpose, ...], Meta(min_length=1)] = field(name="for")
    release: str = ""
    parameters: dict[Variable, str] = field(default_factory=dict)


class Repair(Table, frozen=True, kw_only=True):
    """What to bundle and what to leave out, requirements to rewrite, and whether to strip."""

    exclude: tuple[str, ...] = ()
    library_paths: tuple[str, ...] = ()
    requires: dict[str, tuple[str, ...]] = field(default_factory=dict)
    keep_debug: bool = False


class Wheel(Table, frozen=True, kw_only=True):
    """What the built wheel must be, beside being of the project."""

    version: str = ""
    native: bool | None = None
    requires: tuple[str, ...] | None = None
    modules: tuple[str, ...] = ()


class Test(Table, frozen=True, kw_only=True):
    """Commands that prove the artifact, run in a new environment and an empty folder."""

    commands: Annotated[tuple[Command, ...], Meta(min_length=1)]
    requires: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    timeout: Positive = 1800
    import_modules: bool = False
    network: bool = False


class Sandbox(Table, frozen=True, kw_only=True):
    """Whether the project's code is confined, and what it may reach beyond its own folder."""

    enabled: bool = True
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for key, paths in (("read", self.read), ("write", self.write)):
            # A template is checked again once it is rendered.
            for path in (path for path in paths if not re.search(r"\{[{%#]", path)):
                parts = path.split("/")
                if not (path.startswith("/") or (parts[0] == "~" and ".." not in parts)):
                    raise ValueError(f"{key} has '{path}', which is neither absolute nor below ~")


class Proof(Table, frozen=True, kw_only=True):
    """How far some cells have been shown to work. The first entry that holds counts."""

    when: Condition = Condition()
    level: Literal["tested", "emulated", "inspected", "stand-in", "not run"]
    note: str = ""


class Recipe(Table, frozen=True, kw_only=True):
    """A felloe recipe."""

    schema: int
    name: Name
    summary: str = ""
    extends: str = ""
    include: tuple[str, ...] = ()
    product: Literal["wheel", "program"] = "wheel"
    project: str = ""
    python: tuple[PythonVersion, ...] = ()
    platforms: tuple[PlatformName, ...] = ()
    parameters: dict[Variable, Parameter] = field(default_factory=dict)
    vars: Variables = field(default_factory=dict)
    release_vars: Variables = field(default_factory=dict)
    releases: Annotated[tuple[Release, ...], Meta(min_length=1)]
    cases: tuple[Case, ...] = ()
    source: Annotated[tuple[Location, ...], Meta(min_length=1)]
    overlays: tuple[Overlay, ...] = ()
    patches: tuple[PatchUse, ...] = ()
    bazel: Bazel | None = None
    compiler: Compiler = Compiler()
    tools: Tools = Tools()
    libraries: Libraries = Libraries()
    needs: Needs = Needs()
    depends: tuple[Dependency, ...] = ()
    framework: Framework | None = None
    build: Build = Build()
    repair: Repair = Repair()
    wheel: Wheel = Wheel()
    test: Test
    sandbox: Sandbox = Sandbox()
    proof: tuple[Proof, ...] = ()

    def obstacle_on(self, platform: Target) -> str:
        """Return why its build system cannot build for a platform, or nothing if it can."""
        if self.bazel and not platform.bazel_os:
            served = ", ".join(map(str, PLATFORMS))
            reason = f"{self.name} is built by Bazel, and felloe has no Bazel toolchain for {platform}"
            return f"{reason}. It has one for {served}."
        return ""

    def __post_init__(self) -> None:
        if self.product == "program" and not self.build.artifact:
            raise ValueError("a program needs build.artifact, the file that its commands make")
        versions = [release.version for release in self.releases]
        for number, release in enumerate(self.releases):
            key = f"releases[{number}]"
            if versions.count(release.version) > 1:
                raise ValueError(f"{key}: {release.version} is listed twice")
            if not (release.python or self.python):
                raise ValueError(f"{key}: list its Python versions in `python`, there or at the top")
            if unknown := set(release.selected_by) - set(self.parameters):
                raise ValueError(f"{key}.selected_by: {min(unknown)} is not a parameter")
        tables = [
            self.vars,
            self.release_vars,
            *(release.vars for release in self.releases),
            *(case.vars for case in self.cases),
        ]
        if taken := _TEMPLATE_NAMES & set(self.parameters).union(*tables):
            raise ValueError(f"'{min(taken)}' is one of felloe's own template names; choose another")
        if taken := _FLAG_NAMES.intersection(self.parameters):
            raise ValueError(f"parameters.{min(taken)}: felloe has a flag of this name; choose another")


_TEMPLATE_NAMES = frozenset(
    {
        "name",
        "release",
        "python",
        "platform",
        "host",
        "cross",
        "bazel",
        "framework",
        "paths",
        "jobs",
        "memory_mb",
    }
)
_FLAG_NAMES = frozenset(
    {"recipe", "set", "source", "until", "offline", "locked", "out", "json", "help", "format"}
)


class Edit(Table, frozen=True, kw_only=True):
    """Replaces `find` (plain text) or `pattern` (a regular expression) in the files that match a glob."""

    files: str
    find: str = ""
    pattern: str = ""
    replace: str
    count: Positive | Annotated[str, Meta(pattern=r"^\d+(\+|-\d+)$")] = 1
    when: Condition = Condition()
    required: bool = True

    def __post_init__(self) -> None:
        if bool(self.find) == bool(self.pattern):
            raise ValueError("give exactly one of find and pattern")
        try:
            if self.pattern:
                re.compile(self.pattern).sub(self.replace, "")
        except (re.error, IndexError, OverflowError, RecursionError) as error:
            raise ValueError(f"pattern or replace is not a regular expression ({error})") from None


class EditFile(Table, frozen=True, kw_only=True):
    """A patch made of pattern edits."""

    reason: Annotated[str, Meta(min_length=1)]
    edits: Annotated[tuple[Edit, ...], Meta(min_length=1)]
