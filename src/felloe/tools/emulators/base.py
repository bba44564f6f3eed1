"""The interface of an emulator."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from felloe.execution.executor import Executor, Word
from felloe.recipe.cell import BuildTarget
from felloe.system.files import write_script
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, PinnedNeeds, Use


@dataclass(frozen=True)
class Emulator(ABC):
    """A program that runs the target's binaries on the machine that builds them."""

    NAME: ClassVar[str]
    # The command that installs it.
    INSTALL: ClassVar[str]
    target: BuildTarget

    @abstractmethod
    def describe(self) -> str:
        """Return the copy that this machine would use; empty if it can have none."""

    @abstractmethod
    def why_absent(self) -> str:
        """Return the reason that this machine can have none, as the start of a sentence."""

    @abstractmethod
    def needs(self, testing: tuple[Use, ...], *, for_build: bool) -> list[Need]:
        """Return the target's Python, and whatever felloe supplies to run it."""

    def words_for_build(self, sysroot: Path, needs: PinnedNeeds, fetcher: Fetcher) -> list[str]:
        """Return the words that go before a program that a build has compiled; none if it cannot be run."""
        return []

    @abstractmethod
    def take_over(
        self, python: Path, needs: PinnedNeeds, fetcher: Fetcher, executor: Executor, env: Mapping[str, str]
    ) -> list[str]:
        """Put the target's Python in the place of an environment's own `python`.

        Returns the words that go before each command that is run in that environment.
        """


def replace_interpreter(python: Path, words: Sequence[Word]) -> None:
    """Make each name of an environment's Python a script that runs these words."""
    for link in list(python.parent.glob("python*")):
        write_script(link, f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
