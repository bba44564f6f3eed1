"""A resolved set: what it lacks and why, and where each of its files is to be had."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from felloe.drafting.purity import outline_of
from felloe.errors import MissingError, UsageError
from felloe.host.machine import Host
from felloe.net.indexes import is_same_index, pip_default_index
from felloe.net.listings import IndexFile
from felloe.resolve import pinning
from felloe.resolve.choosing import releases_of
from felloe.resolve.direct import fetch_direct
from felloe.resolve.formats.tables import as_damage_of
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import BY_ADDRESS, USUAL_INDEX, Package
from felloe.resolve.requirements import RequirementSet
from felloe.resolve.resolver import resolve_packages
from felloe.resolve.routes import Route, Routes, built_requirements
from felloe.rust.project import requires_rust
from felloe.store.lock_file import Pin
from felloe.store.requests import RequirementsRequest
from felloe.system.background import as_finished
from felloe.system.report import listed
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import PythonTarget
from felloe.tools.uv_request import ResolveRequest
from felloe.tools.wheel_choice import WheelChooser

Kind = Literal["pure", "native", "other-machine", "no-source"]


@dataclass(frozen=True, eq=False)
class MissingWheel:
    """A package of the set that has no wheel, and the way to one."""

    package: Package
    route: Route


class Resolution:
    """Every package that the requirements come to on one target."""

    def __init__(
        self, packages: Sequence[Package], requirements: RequirementSet, routes: Routes, inspector: Inspector
    ) -> None:
        self.requirements, self.routes, self.inspector = requirements, routes, inspector
        self.target, self._fetcher = inspector.target, inspector.fetcher
        # The user's own projects, which the set serves and does not hold.
        self.own = [package for package in packages if package.direct and package.direct.kind == "project"]
        self.packages = [
            package for package in packages if not (package.direct and package.direct.kind == "project")
        ]
        self.by_project = {package.project: package for package in self.packages}
        self._requires: dict[str, list[str]] = {}

    @cached_property
    def missing(self) -> list[MissingWheel]:
        versions = dict(package.release for package in self.packages)
        lacking = (package for package in self.packages if not package.wheels)
        return [
            MissingWheel(package, self.routes.route(package, self.target, versions)) for package in lacking
        ]

    def kind_of(self, missing: MissingWheel) -> Kind:
        """Say what building it takes, by its recipe or by a look at its source."""
        route, package = missing.route, missing.package
        if route.kind == "none":
            return "no-source"
        platform, host = self.target.platform, self.inspector.host.platform
        if route.loaded and route.loaded.recipe.wheel.native is False:
            return "pure"
        if not route.loaded:
            subdirectory = package.direct.subdirectory if package.direct else ""
            outline = outline_of(self.source_of(package), subdirectory, self._fetcher)
            if outline.is_pure:
                return "pure"
            if self.lacks_rust(missing):
                return "other-machine"
        return "native" if platform.can_be_built_on(host) else "other-machine"

    def lacks_rust(self, missing: MissingWheel) -> bool:
        """Return whether its source is in Rust, and felloe has none for the target."""
        if missing.route.kind != "sdist" or self.target.platform.rust_triple:
            return False
        package = missing.package
        subdirectory = package.direct.subdirectory if package.direct else ""
        return requires_rust(outline_of(self.source_of(package), subdirectory, self._fetcher).build_requires)

    def askers_of(self, package: Package) -> list[str]:
        """Return the lines that ask for it, then the packages that do."""
        askers = [*self._origins.get(package.project, ()), *package.needed_by]
        return askers or [package.origin or self.requirements.names[0]]

    def with_wheels(self, missing: MissingWheel) -> list[str]:
        """Return the project's final releases that have a wheel for the target, newest first."""
        package, chooser = missing.package, self._chooser
        if self._fetcher.offline or package.direct or package.index == BY_ADDRESS:
            return []
        with suppress(MissingError):  # It is only a hint.
            return [
                str(version)
                for version, files in sorted(
                    releases_of(package, self._chooser, self._fetcher.index).items(), reverse=True
                )
                if not version.is_prerelease
                if chooser.wheels_among(file for file in files if not file.yanked and chooser.admits(file))
            ]
        return []

    def reason(self, missing: MissingWheel) -> str:
        route, package, others = missing.route, missing.package, self.with_wheels(missing)
        settings = [f"{name} {value}" for name, value in route.cell.parameters.items()] if route.cell else []
        way = {
            "recipe": f"A recipe builds it{' for ' if settings else ''}{', '.join(settings)}.",
            "sdist": f"It is built from its {package.direct.kind} source."
            if package.direct
            else "It has an sdist.",
            "none": "It has no sdist either.",
        }[route.kind]
        offer = f"There is a wheel of {listed(others, 3)}." if others else ""
        if package.version in others:
            offer = "Its index has a wheel of this release, which the hashes or --no-binary leave out."
        return " ".join(filter(None, (way, route.remark, offer)))

    def addresses_of(self, package: Package, file: IndexFile) -> Iterator[str]:
        """Yield the addresses of a file, the best first. A pin has none, so they are looked up as needed."""
        index = self._fetcher.index
        has_mirror = package.index == USUAL_INDEX and not is_same_index(
            index.settings.usual, pip_default_index()
        )
        if has_mirror:
            yield from self._looked_up(package, file)
        if url := file.url or self._locked_addresses.get(file.name):
            yield url
        if not package.direct:
            yield from () if has_mirror else self._looked_up(package, file)
            yield from index.urls_of(package.project, file.name)

    def file_of(self, package: Package, file: IndexFile) -> Path:
        return self.inspector.download(file, lambda: _each_once(self.addresses_of(package, file)))

    def download_wheels(self, packages: Sequence[Package]) -> None:
        """Get the first wheel of each, several at once."""
        if not all(package.wheels[0].url for package in packages):
            _ = self._locked_addresses  # It may run a program, which only this thread does.
        self._fetcher.reporter.progress(0, len(packages), "wheels downloaded")
        finished = as_finished(lambda package: self.file_of(package, package.wheels[0]), packages)
        for done, _ in enumerate(finished, 1):
            self._fetcher.reporter.progress(done, len(packages), "wheels downloaded")

    def source_of(self, package: Package) -> Path:
        """Return the archive that a missing wheel is built from."""
        assert package.source
        if package.direct and package.direct.kind != "archive":
            return fetch_direct(package.direct, self._fetcher, package.source.sha256)[1]
        return self.file_of(package, package.source)

    def source_requirements(self, package: Package, inspector: Inspector) -> list[str]:
        """Return what a source requires on an inspector's platform."""
        direct = package.direct
        if not package.source:
            return []
        version = package.version if direct and direct.kind != "archive" else ""
        subdirectory = direct.subdirectory if direct else ""
        return inspector.of_source(
            self.source_of(package), package.source.name, subdirectory, version
        ).requires

    def requirements_of(self, package: Package) -> list[str]:
        """Return its Requires-Dist, as its wheel has them or will."""
        if package.project not in self._requires:
            if package.wheels:
                wheel = package.wheels[0]
                lines = self.inspector.of_wheel(wheel, partial(self.file_of, package, wheel)).requires
            else:
                route = next(missing.route for missing in self.missing if missing.package is package)
                lines = built_requirements(
                    route, partial(self.source_requirements, package, self.inspector), self.by_project
                )
            self._requires[package.project] = lines
        return self._requires[package.project]

    def needed_to_run(self, package: Package, more: Iterable[str] = ()) -> list[Package]:
        """Return the set's packages that one needs at any depth, and that `more` requirements do."""
        markers = self.target.markers
        pending = [(package.project, ""), *_edges(more, markers)]
        seen = set(pending)
        for project, extra in pending:
            if project in self.by_project:
                lines = self.requirements_of(self.by_project[project])
                new = [edge for edge in _edges(lines, {**markers, "extra": extra}) if edge not in seen]
                seen.update(new)
                pending += dict.fromkeys(new)
        names = sorted({project for project, _ in seen} - {package.project})
        return [self.by_project[project] for project in names if project in self.by_project]

    @cached_property
    def _chooser(self) -> WheelChooser:
        return WheelChooser(self.target)

    @cached_property
    def _origins(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for line in self.requirements.lines_for(self.target):
            found.setdefault(line.project, []).append(line.origin)
        return found

    @cached_property
    def _locked_addresses(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for lock in (file for file in self.requirements.files if file.lists_addresses):
            with as_damage_of(lock.path):
                for package in lock.packages(self.inspector, ResolveRequest()):
                    found |= {file.name: file.url for file in package.files}
        return found

    def _looked_up(self, package: Package, file: IndexFile) -> list[str]:
        files = releases_of(package, self._chooser, self._fetcher.index).get(Version(package.version), ())
        return [
            listed.url for listed in files if listed.name == file.name and listed.sha256 in ("", file.sha256)
        ]


def resolve(
    requirements: RequirementSet,
    target: PythonTarget,
    routes: Routes,
    host: Host,
    fetcher: Fetcher,
    *,
    pinned: bool,
) -> Resolution:
    """With `pinned`, felloe.lock gives the answer if it has one, and otherwise gets it."""
    pins, inspector = fetcher.pins, Inspector(target, host, fetcher)
    # What only resolving needs, such as a backend that tells a release's requirements, is no part of a build.
    apart = Fetcher(fetcher.cache, fetcher.reporter, pins.apart(), fetcher.index_options)
    looking = Inspector(target, host, apart)
    request, title = pinning.request_for(requirements, target), f"these requirements ({target})"
    if pinned or pins.locked or pins.offline:
        known = _known_pins(request, requirements, looking, fetcher)
        packages = pinning.packages_of(known or (), requirements)
        changed = pinning.changed_among(packages, known or (), requirements, looking)
        if known is not None and not changed:
            pins.lock(request, known)
            return Resolution(packages, requirements, routes, inspector)
        if changed and pins.locked:
            raise UsageError(
                f"{changed} has changed since it was pinned, and --locked forbids a new pin.",
                "Run the same command once without --locked.",
            )
    pins.require_open(title)
    packages = resolve_packages(requirements, looking, routes, to_pin=pinned)
    if not pinned:
        return Resolution(packages, requirements, routes, looking)
    files = [pin for package in packages for pin in pinning.pins_of(package, looking)]
    pins.cached.put(request, files, requirements.indexes.scope())
    pins.lock(request, files)
    fetcher.index, inspector.warned = apart.index, looking.warned
    return Resolution(packages, requirements, routes, inspector)


def _known_pins(
    request: RequirementsRequest, requirements: RequirementSet, inspector: Inspector, fetcher: Fetcher
) -> tuple[Pin, ...] | None:
    pins = fetcher.pins
    # The cache's last answer would hide wheels that have been published since.
    known = pins.known(request, from_cache=pins.offline, scope=requirements.indexes.scope)
    # An older lock file does not say which indexes its pins are of. They serve where none can be chosen.
    may_be_older = pins.locked or pins.offline or (pins.has_kind(request) and not request.indexes)
    if known is None and may_be_older and all(file.is_lock for file in requirements.files):
        with suppress(MissingError):
            return pins.known(pinning.earlier_request(requirements, inspector), from_cache=pins.offline)
    return known


def _edges(lines: Iterable[str], markers: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the project of each requirement that applies, alone and with each of its extras."""
    for requirement in map(Requirement, lines):
        if not requirement.marker or requirement.marker.evaluate(markers):
            for extra in ("", *sorted(requirement.extras)):
                yield canonicalize_name(requirement.name), extra


def _each_once(addresses: Iterable[str]) -> Iterator[str]:
    seen = set()
    for address in addresses:
        if address not in seen:
            seen.add(address)
            yield address
