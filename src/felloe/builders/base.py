"""The interface of a build system."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

from felloe.builders.remote import Remote
from felloe.builders.workspace import Workspace
from felloe.findings import Finding
from felloe.host.mac import Mac
from felloe.recipe.model import Location, Recipe
from felloe.recipe.patches import Patch
from felloe.recipe.rendering import Facts, Machine, Renderer
from felloe.store.pins import Pins
from felloe.toolchains.base import Toolchain
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, Pinned

# Builds the recipe of this name, at the release that the function picks among those it has, and returns that.
BuildProgram = Callable[[str, Callable[[Sequence[str]], str]], str]


@dataclass(frozen=True)
class BuilderOptions:
    """The flags that say where a build system comes from and where it runs. None of them is in a key."""

    bazel: str = ""
    bazel_from: str = ""
    remote: Remote = field(default_factory=Remote)


@dataclass(frozen=True)
class ToolChoice:
    """The release of its own program that a build system would start from, where from, and why."""

    version: str
    route: str
    reason: str


@dataclass(frozen=True)
class Gathered:
    """What a build system got by itself before compiling."""

    downloads: Pinned = ()
    # Those of them that no hash in the tree stands for.
    content_pins: Pinned = ()
    # By the name of each of its `patches` that was applied: the optional parts that missed.
    patch_misses: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The Python packages that it added to the build's environment.
    packages: Pinned = ()


@dataclass(frozen=True)
class Remarks:
    """What a finished build has to say: how many compiles ran that no profile shows, and its warnings."""

    compiled: int = 0
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Builder(ABC):
    """A build system, set up for one cell.

    Its fields are all that it knows of the recipe, and each is part of the build's key unless it is declared
    with `compare=False`. So it cannot read what is not in the key by oversight.
    """

    NAME: ClassVar[str]
    # What it needs of the system's own programs.
    PROGRAMS: ClassVar[tuple[str, ...]] = ()
    # By role: `target`, and `host` for programs that the build runs. Empty where the system's are used.
    toolchains: Mapping[str, Toolchain]

    @classmethod
    def template_names(cls, renderer: Renderer, facts: Facts) -> Mapping[str, object]:
        """What it adds to the names that a recipe's templates can read."""
        return {}

    @classmethod
    @abstractmethod
    def of(cls, spec: Recipe, renderer: Renderer, machine: Machine, options: BuilderOptions) -> Self:
        """From a rendered recipe. Raises UsageError for a mistake in its part of that."""

    def sources(self) -> Mapping[str, tuple[Location, ...]]:
        """Further sources to fetch, by name."""
        return {}

    def needs(self, build_program: BuildProgram) -> list[Need]:
        """Its own tools. Raises UsageError if the options ask for one that cannot be had."""
        return [need for toolchain in self.toolchains.values() for need in toolchain.needs()]

    def outside_inputs(self, tree: Path) -> list[Path]:
        """The files and folders of this machine, outside the tree, that the build will read."""
        return []

    def patches(self) -> tuple[Patch, ...]:
        """Those that it applies to dependencies, each with its dependency in its name."""
        return ()

    def targets(self) -> tuple[str, ...]:
        return ()

    def configuration(self, *, with_remote: bool = False) -> str:
        """The text of the settings file that it runs under."""
        return ""

    def tool_choice(self, pins: Pins) -> ToolChoice | None:
        """Uses no network."""
        return None

    def check_mac(self, mac: Mac) -> list[Finding]:
        return []

    @abstractmethod
    def lint(self, path: str) -> Iterator[Finding]:
        """Mistakes that let the recipe render and would stop its build."""

    @abstractmethod
    def variables(self, workspace: Workspace) -> dict[str, str]:
        """What it adds to the environment of the build's programs."""

    @abstractmethod
    def prepare(self, workspace: Workspace) -> None:
        """Write its own files into a new workspace."""

    def without_own_edits(self, tree: Path) -> AbstractContextManager[None]:
        """Within this, a workspace's tree lacks what felloe has written into it for the build system."""
        return nullcontext()

    def has_downloads(self) -> bool:
        """Whether it downloads by itself, so that `fetch` has to run it."""
        return False

    def gather_downloads(self, workspace: Workspace, *, for_offline: bool) -> Gathered:
        """Get, pin and patch its dependencies. `for_offline` also proves that it then needs no network."""
        return Gathered()

    def content_pins(self, pins: Pins) -> Pinned:
        """The known pins of the downloads that no hash in the tree stands for. They are part of the key."""
        return ()

    def known_downloads(self, pins: Pins) -> Pinned:
        """Those downloads as the pins have them. Raises if there are none and none may be chosen."""
        return ()

    def lock_downloads(self, downloads: Pinned, fetcher: Fetcher) -> None:
        """Bring those of a finished build to a lock file that lacks them."""
        return

    def linked_sources(self, workspace: Workspace) -> Mapping[str, Path]:
        """After `run`: the folders, by name, of the other projects whose code it may have compiled in."""
        return {}

    def remarks(self, workspace: Workspace) -> Remarks:
        """After `run`."""
        return Remarks()

    @abstractmethod
    def commands(self) -> list[Sequence[str]]:
        """What it runs in the tree before packaging."""

    @abstractmethod
    def run(self, workspace: Workspace) -> Path:
        """Build, and return the artifact."""


@dataclass(frozen=True)
class Draft:
    """A build system's part of a new recipe, as far as reading the source tells it."""

    includes: Sequence[str] = ()
    lines: Sequence[str] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    # From each module that it makes to its place in the package.
    copies: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    # What `new` shows to a person, and to a program.
    rows: Sequence[tuple[str, str]] = ()
    version: str | None = None
    repositories: Sequence[Mapping[str, str]] = ()
