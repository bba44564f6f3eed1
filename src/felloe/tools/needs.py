"""What a cell needs from outside. `build`, `fetch`, `doctor` and `plan` all read one list of these."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

from packaging.requirements import Requirement
from packaging.utils import NormalizedName, canonicalize_name

from felloe.errors import FelloeError, MissingError
from felloe.recipe.model import Purpose
from felloe.store.lock_file import Pin
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import PythonTarget

# `spare` is what only `fetch` gathers: a repair may turn out to want it, or a machine that has an emulator.
Use = Literal["build", "test", "spare"]
Pinned = tuple[Pin, ...]
# Each raises MissingError unless the service of its name answers.
Probes = Mapping[str, Callable[[], object]]


class Role(StrEnum):
    """What a need is to its cell. A manifest's `tools` has these names."""

    FRAMEWORK = "framework"
    PYTHON = "python"
    PYTHON_HEADERS = "python-headers"
    EMULATED_PYTHON = "emulated-python"
    EMULATOR = "emulator"
    LIBRARIES = "libraries"
    TOOLS = "tools"
    BUILD_TOOLS = "build-tools"
    BUILD_PACKAGES = "build-packages"
    TEST_PACKAGES = "test-packages"
    PROGRAMS = "programs"
    LINKED = "linked"
    BAZEL = "bazel"
    GCC = "gcc"
    CROSS_GCC = "cross-gcc"
    FORTRAN = "fortran"
    RUST = "rust"
    CRATES = "crates"
    ZIG = "zig"
    LIBCXX = "libcxx"
    CCTOOLS = "cctools"


@dataclass(frozen=True)
class Product:
    """Another cell's wheel or program, and what it is for. A command that builds nothing has no `file`."""

    project: str
    is_program: bool
    purposes: frozenset[Purpose]
    # What its recipe says that it requires, which `fetch` can gather, and what the wheel turned out to.
    stated: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    file: Pin | None = None
    # Whether a set of requirements has settled on it, so that only the set's own proof judges its version.
    is_of_set: bool = False


@dataclass(frozen=True, kw_only=True)
class Need(ABC):
    """A tool or a set of packages. Pinning is kept apart from installing, so that a key needs no tool."""

    # Whether templates can read facts of it, so that it is pinned before the rest.
    HAS_FACTS: ClassVar[bool] = False
    name: Role
    uses: tuple[Use, ...] = ("build",)

    @abstractmethod
    def describe(self) -> str:
        """What is asked for, in a few words; empty if that is nothing."""

    @abstractmethod
    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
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

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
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
    """Packages from the index, and wheels of other cells that take the place of the index's own."""

    requirements: tuple[str, ...]
    target: PythonTarget
    no_deps: bool = False
    # An earlier need whose packages join these, at their pins.
    constrained_by: Role | None = None
    exclude: str = ""
    products: tuple[Product, ...] = ()
    # As for `pins_preferring`.
    preferred: tuple[str, ...] = ()

    def describe(self) -> str:
        listed = ", ".join(
            [*([f"the {self.constrained_by}"] if self.constrained_by else []), *self.requirements]
        )
        return f"{listed} ({self.target})" if listed else ""

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        built = {product.project for product in self.products}
        without = " ".join(sorted({*built, *self.exclude.split()}))

        def pins_of(lines: Sequence[str]) -> Pinned:
            rest = [line for line in lines if _project_of(line) not in built]
            resolve = partial(fetcher.package_pins, target=self.target, alone=self.no_deps, without=without)
            return pins_preferring(self.preferred, rest, resolve, fetcher)

        joining = earlier.get(self.constrained_by, ()) if self.constrained_by else ()
        wanted = [*(f"{pin.name}=={pin.version}" for pin in joining), *self.requirements]
        wanted += [line for product in self.products for line in product.stated]
        pins = pins_of(wanted)
        versions = {canonicalize_name(pin.name): pin.version for pin in pins}
        required = [line for product in self.products for line in product.requires]
        if unmet := [
            line for line in required if _project_of(line) not in built and not _is_met(line, versions)
        ]:
            pins = pins_of([*wanted, *unmet])
        self._require_fit([*self.requirements, *required])
        return (*pins, *dict.fromkeys(product.file for product in self.products if product.file))

    def _require_fit(self, lines: Sequence[str]) -> None:
        """Refuse another cell's wheel that a requirement excludes, since no installer would take the two."""
        settled = {product.project for product in self.products if product.is_of_set}
        files = (product.file for product in self.products if product.project not in settled)
        versions = {canonicalize_name(file.name): file.version for file in files if file}
        for line in lines:
            requirement = Requirement(line)
            project = canonicalize_name(requirement.name)
            applies = not requirement.marker or requirement.marker.evaluate(self.target.markers)
            if applies and project in versions and not _is_met(line, versions):
                raise FelloeError(
                    f"{line} is required, and [[depends]] builds {project} {versions[project]}.",
                    "Give that entry a release that the requirement allows.",
                )

    def download(self, pins: Pinned, fetcher: Fetcher) -> None:
        fetcher.wheels(pins, self.target)

    def probes(self, fetcher: Fetcher) -> Probes:
        def ask(project: str) -> None:
            if not fetcher.index.files(project):
                raise MissingError(f"it does not list {project}")

        project = Requirement(self.requirements[0]).name if self.requirements else ""
        return {"package index": partial(ask, project)} if project else {}


@dataclass(frozen=True)
class PinnedNeeds:
    """Needs by their names, each with the files that were chosen for it."""

    needs: Mapping[Role, Need] = field(compare=False)
    pins: Mapping[Role, Pinned]

    def named(self, names: Iterable[Role]) -> "PinnedNeeds":
        """Those of these names that it has any file of."""
        needs = {name: self.needs[name] for name in names if self.pins.get(name)}
        return PinnedNeeds(needs, {name: self.pins[name] for name in needs})

    def used_for(self, use: Use) -> "PinnedNeeds":
        return self.named(name for name, need in self.needs.items() if use in need.uses)

    def folder(self, name: Role, fetcher: Fetcher) -> Path:
        """Where a need is installed, installing it if need be."""
        folder = self.needs[name].install(self.pins[name], fetcher)
        assert folder, f"{name} has no folder."
        return folder

    def wheels(self, name: Role, fetcher: Fetcher) -> dict[str, Path]:
        """Return the wheels of a need for Python packages, if the cell has it. Raises Unbuilt."""
        need = self.needs.get(name)
        return fetcher.wheels(self.pins[name], need.target) if isinstance(need, PythonPackages) else {}

    def optional_folder(self, name: Role, fetcher: Fetcher) -> Path | None:
        return self.folder(name, fetcher) if name in self.needs else None

    def facts(self, fetcher: Fetcher, *, with_folders: bool) -> dict[str, Mapping[str, str]]:
        return {
            name: need.facts(self.pins[name], fetcher, with_folders=with_folders)
            for name, need in self.needs.items()
            if need.HAS_FACTS
        }


def pins_preferring(
    preferred: Sequence[str],
    lines: Sequence[str],
    resolve: Callable[[Sequence[str]], Pinned],
    fetcher: Fetcher,
) -> Pinned:
    """Resolve requirements, holding each package that comes up to its `preferred` pin if they allow it."""
    pins, left = resolve(lines), {_project_of(line): line for line in preferred}
    while True:
        versions = {canonicalize_name(pin.name): pin.version for pin in pins}
        differing = [name for name in versions if name in left and not _is_met(left[name], versions)]
        if not differing:
            return pins
        line = left.pop(differing[0])
        try:
            pins, lines = resolve([*lines, line]), [*lines, line]
        except FelloeError:
            fetcher.reporter.warn_once(
                f"The set has {line}, and a build that cannot take that uses {versions[differing[0]]}.",
                "Make sure that what is compiled against the one works beside the other.",
            )


def _is_met(line: str, versions: Mapping[NormalizedName, str]) -> bool:
    requirement = Requirement(line)
    version = versions.get(canonicalize_name(requirement.name))
    return bool(version) and requirement.specifier.contains(version or "", prereleases=True)


def _project_of(line: str) -> str:
    return canonicalize_name(Requirement(line).name)


def conda_probes(platform: Target, fetcher: Fetcher) -> Probes:
    from felloe.tools import conda

    return {"conda-forge": partial(conda.probe, platform, fetcher.reporter)}
