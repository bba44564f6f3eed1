"""The interface of a language that a build compiles beside C and C++."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from felloe.builders.workspace import Workspace
from felloe.recipe.cell import BuildTarget
from felloe.recipe.model import Recipe
from felloe.toolchains.base import LanguageToolchain
from felloe.tools.needs import Need
from felloe.wheels.repair.origins import Origin


@dataclass(frozen=True)
class Language(ABC):
    """A language that a source uses, and how its toolchain takes part in a build.

    Each field is part of the build's key, unless `compare` is false.
    """

    # As compiler.languages has it.
    NAME: ClassVar[str]
    toolchain: LanguageToolchain

    @classmethod
    @abstractmethod
    def is_used(cls, spec: Recipe, tree: Path | None) -> bool:
        """Return whether the recipe or the patched tree shows it. A plan has no tree yet."""

    @classmethod
    @abstractmethod
    def of(cls, spec: Recipe, target: BuildTarget, tree: Path | None) -> Self:
        """Make it for one build. Raises UsageError where it cannot be had for the target."""

    def needs(self) -> list[Need]:
        return self.toolchain.needs()

    def caches(self, workspace: Workspace) -> list[Path]:
        """Return the folders outside the workspace that it writes."""
        return []

    def nominal_folders(self, workspace: Workspace) -> Mapping[Path, str]:
        """Return the folders outside the workspace that C is compiled in, and what a binary calls each."""
        return {}

    def variables(self, workspace: Workspace) -> dict[str, str]:
        """Return what it adds to the environment of the build's programs."""
        return {}

    @abstractmethod
    def prepare(self, workspace: Workspace) -> None:
        """Write its programs into a new workspace, before the files that describe all compilers."""

    def building(self, workspace: Workspace) -> AbstractContextManager[Workspace]:
        """Return a block for the build itself, which gives the workspace to run it in."""
        return nullcontext(workspace)

    def finish(self, wheel: Path, workspace: Workspace) -> None:
        """Take out of a built wheel what its tools have written there of this machine."""
        return

    def linked_packages(self, workspace: Workspace) -> list[Origin]:
        """Return, after the build, the packages whose code it has linked in."""
        return self.toolchain.linked_packages(workspace.needs, workspace.fetcher)
