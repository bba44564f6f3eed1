"""The interface of a build system."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

from felloe.builders.remote import Remote
from felloe.builders.workspace import Workspace
from felloe.execution.policy import Policy
from felloe.findings import Finding
from felloe.host.mac import Mac
from felloe.recipe.model import Location, Recipe
from felloe.recipe.patches import Patch
from felloe.recipe.rendering import Facts, Machine, Renderer
from felloe.store.pins import Pins
from felloe.toolchains.base import Toolchain
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, Pinned


@dataclass(frozen=True)
class BuilderOptions:
    """The flags that say where a build system comes from and how it runs. Only `bazel_flags` reach a key."""

    bazel: str = ""
    bazel_from: str = ""
    remote: Remote = field(default_factory=Remote)
    bazel_flags: tuple[str, ...] = ()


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
class CompileStage:
    """A build system that compiles before the project's backend packages. This one is the absence of any.

    Its fields are all that it knows of the recipe, and each is part of the build's key unless it is declared
    with `compare=False`. So it cannot read what is not in the key by oversight.
    """

    NAME: ClassVar[str] = ""
    # What it needs of the system's own programs.
    PROGRAMS: ClassVar[tuple[str, ...]] = ()
    # By role: `target`, and `host` for programs that the build runs. Empty where the system's are used.
    toolchains: Mapping[str, Toolchain] = field(default_factory=dict)

    @classmethod
    def template_names(cls, renderer: Renderer, facts: Facts) -> Mapping[str, object]:
        """Return what it adds to the names that a recipe's templates can read."""
        return {}

    @classmethod
    def of(cls, spec: Recipe, renderer: Renderer, machine: Machine, options: BuilderOptions) -> Self:
        """Make it from a rendered recipe. Raises UsageError for a mistake in its part of that."""
        return cls()

    def sources(self) -> Mapping[str, tuple[Location, ...]]:
        """Return the further sources to fetch, by name."""
        return {}

    def needs(self) -> list[Need]:
        """Return its own programs. Raises UsageError if the options ask for one that cannot be had."""
        return []

    def outside_inputs(self, tree: Path) -> list[Path]:
        """Return the files and folders of this machine, outside the tree, that the build will read."""
        return []

    def patches(self) -> tuple[Patch, ...]:
        """Return the patches of its dependencies, each with its dependency in its name."""
        return ()

    def targets(self) -> tuple[str, ...]:
        return ()

    def configuration(self, *, with_remote: bool = False) -> str:
        """Return the text of the settings file that it runs under."""
        return ""

    def tool_choice(self, pins: Pins) -> ToolChoice | None:
        """Return the version and source of its program that a build would use, without network access."""
        return None

    def check_mac(self, mac: Mac) -> list[Finding]:
        return []

    def mirrors(self) -> list[tuple[str, tuple[str, ...]]]:
        """Return the hash and the addresses of each download that the recipe knows a place for."""
        return []

    def lint(self, path: str) -> list[Finding]:
        """Return the mistakes that let the recipe render and would stop its build."""
        return []

    def policy(self, policy: Policy, workspace: Workspace) -> Policy:
        """Return the policy of a build, with what the stage reads and writes."""
        return policy

    def variables(self, workspace: Workspace) -> dict[str, str]:
        """Return what it adds to the environment of the build's programs."""
        return {}

    def prepare(self, workspace: Workspace) -> None:
        """Write its own files into a new workspace."""

    def without_own_edits(self, tree: Path) -> AbstractContextManager[None]:
        """Take out of the tree, during a block, what felloe has written into it for the build system."""
        return nullcontext()

    def has_downloads(self) -> bool:
        """Return whether it downloads by itself."""
        return False

    def gather_downloads(self, workspace: Workspace, *, for_offline: bool) -> Gathered:
        """Get, pin and patch its dependencies. `for_offline` also proves that it then needs no network."""
        return Gathered()

    def content_pins(self, pins: Pins) -> Pinned:
        """Return the known pins of the downloads that no hash in the tree stands for."""
        return ()

    def known_downloads(self, pins: Pins) -> Pinned:
        """Return its downloads as the pins have them. Raises if there are none and none may be chosen."""
        return ()

    def lock_downloads(self, downloads: Pinned, fetcher: Fetcher) -> None:
        """Add the downloads of a finished build to a lock file that lacks them."""

    def linked_sources(self, workspace: Workspace) -> Mapping[str, Path]:
        """Return, after `run`, the folders of the other projects whose code it may have compiled in."""
        return {}

    def commands(self) -> list[Sequence[str]]:
        """Return what it runs in the tree."""
        return []

    def run(self, workspace: Workspace, build: Callable[[Workspace], Path]) -> Path:
        """Call `build`, which runs the commands and packages, with whatever those need running."""
        return build(workspace)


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
