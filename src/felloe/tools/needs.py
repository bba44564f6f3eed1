"""What a cell needs from outside. `build`, `fetch`, `doctor` and `plan` all read one list of these."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

from packaging.requirements import Requirement

from felloe.errors import MissingError
from felloe.store.lock_file import Pin
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import PythonTarget

# `spare` is what only `fetch` gathers: a repair may turn out to want it, or a machine that has an emulator.
Use = Literal["build", "test", "spare"]
Pinned = tuple[Pin, ...]
# Each raises MissingError unless the service of its name answers.
Probes = Mapping[str, Callable[[], object]]


@dataclass(frozen=True, kw_only=True)
class Need(ABC):
    """A tool or a set of packages. Pinning is kept apart from installing, so that a key needs no tool."""

    # Whether templates can read facts of it, so that it is pinned before the rest.
    HAS_FACTS: ClassVar[bool] = False
    name: str
    uses: tuple[Use, ...] = ("build",)

    @abstractmethod
    def describe(self) -> str:
        """What is asked for, in a few words; empty if that is nothing."""

    @abstractmethod
    def pin(self, fetcher: Fetcher, earlier: Mapping[str, Pinned]) -> Pinned:
        """Choose its files. `earlier` has the pins of the needs before it in the list."""

    @abstractmethod
    def download(self, pins: Pinned, fetcher: Fetcher) -> None:
        """Put its files in the cache."""

    def install(self, pins: Pinned, fetcher: Fetcher) -> Path | None:
        """Make it ready for use. Returns where it is, if it has one place."""
        self.download(pins, fetcher)
        return None

    @abstractmethod
    def probes(self, fetcher: Fetcher) -> Probes:
        """Cheap questions to the services that it comes from."""

    def facts(self, pins: Pinned, fetcher: Fetcher, *, with_folders: bool) -> Mapping[str, str]:
        """What templates can read of it. Folders differ between machines, and so stay out of keys."""
        return {}


@dataclass(frozen=True, kw_only=True)
class CondaPackages(Need):
    """Packages from conda-forge. With `only`, that one package, whose files are read and never run."""

    specs: tuple[str, ...]
    platform: Target
    only: str = ""
    relocatable: bool = False
    finish: Callable[[Path], None] | None = None

    def describe(self) -> str:
        return f"{', '.join(self.specs)} for {self.platform}, from conda-forge"

    def pin(self, fetcher: Fetcher, earlier: Mapping[str, Pinned]) -> Pinned:
        return fetcher.conda_pins(self.specs, self.platform, self.only)

    def download(self, pins: Pinned, fetcher: Fetcher) -> None:
        fetcher.conda_files(pins)

    def install(self, pins: Pinned, fetcher: Fetcher) -> Path:
        if self.only:
            return fetcher.conda_unpack(pins[0])
        return fetcher.conda_install(
            self.name, pins, self.platform, relocatable=self.relocatable, finish=self.finish
        )

    def probes(self, fetcher: Fetcher) -> Probes:
        return conda_probes(self.platform, fetcher)


@dataclass(frozen=True, kw_only=True)
class PythonPackages(Need):
    """Packages from the index. `beside` names an earlier need whose packages join them, at their pins."""

    requirements: tuple[str, ...]
    target: PythonTarget
    alone: bool = False
    beside: str = ""
    without: str = ""

    def describe(self) -> str:
        listed = ", ".join([*([f"the {self.beside}"] if self.beside else []), *self.requirements])
        return f"{listed} ({self.target})" if listed else ""

    def pin(self, fetcher: Fetcher, earlier: Mapping[str, Pinned]) -> Pinned:
        joining = [f"{pin.name}=={pin.version}" for pin in earlier.get(self.beside, ())]
        requirements = [*joining, *self.requirements]
        return fetcher.package_pins(requirements, self.target, alone=self.alone, without=self.without)

    def download(self, pins: Pinned, fetcher: Fetcher) -> None:
        package_files(pins, fetcher)

    def probes(self, fetcher: Fetcher) -> Probes:
        def ask(project: str) -> None:
            if not fetcher.index.files(project):
                raise MissingError(f"it does not list {project}")

        project = Requirement(self.requirements[0]).name if self.requirements else ""
        return {"package index": partial(ask, project)} if project else {}


@dataclass(frozen=True)
class PinnedNeeds:
    """Needs by their names, each with the files that were chosen for it."""

    needs: Mapping[str, Need] = field(compare=False)
    pins: Mapping[str, Pinned]

    def named(self, names: Iterable[str]) -> "PinnedNeeds":
        """Those of these names that it has any file of."""
        needs = {name: self.needs[name] for name in names if self.pins.get(name)}
        return PinnedNeeds(needs, {name: self.pins[name] for name in needs})

    def used_for(self, use: Use) -> "PinnedNeeds":
        return self.named(name for name, need in self.needs.items() if use in need.uses)

    def folder(self, name: str, fetcher: Fetcher) -> Path:
        """Where a need is installed, installing it if need be."""
        folder = self.needs[name].install(self.pins[name], fetcher)
        assert folder, f"{name} has no folder."
        return folder

    def facts(self, fetcher: Fetcher, *, with_folders: bool) -> dict[str, Mapping[str, str]]:
        return {
            name: need.facts(self.pins[name], fetcher, with_folders=with_folders)
            for name, need in self.needs.items()
            if need.HAS_FACTS
        }


def package_files(pins: Sequence[Pin], fetcher: Fetcher) -> dict[str, Path]:
    """The cached files of Python packages, by their proper names."""
    return {pin.file: fetcher.package_file(pin) for pin in pins}


def conda_probes(platform: Target, fetcher: Fetcher) -> Probes:
    from felloe.tools import conda

    return {"conda-forge": partial(conda.probe, platform, fetcher.reporter)}
