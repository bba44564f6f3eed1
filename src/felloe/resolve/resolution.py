"""A resolved set: what it lacks, why, and its pins in felloe.lock."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from felloe.net.pypi import IndexFile
from felloe.resolve.requirements import RequirementSet
from felloe.resolve.resolver import Resolver
from felloe.resolve.routes import Route, Routes
from felloe.store.entries import digest
from felloe.store.lock_file import Pin
from felloe.store.requests import RequirementsRequest
from felloe.system.report import listed
from felloe.targets import Target, host_platform
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import PythonTarget
from felloe.tools.uv_resolver import Package

# What a release is pinned to that has no file for the target.
_NO_FILE = hashlib.sha256(b"").hexdigest()


@dataclass(frozen=True, eq=False)
class MissingWheel:
    """A package of the set that has no wheel, and the way to one."""

    package: Package
    route: Route


@dataclass(frozen=True)
class Resolution:
    """Every package that the requirements come to on one target. One from the lock file has no `resolver`."""

    target: PythonTarget
    packages: Sequence[Package]
    wanted: RequirementSet
    routes: Routes
    resolver: Resolver | None

    @cached_property
    def gaps(self) -> list[MissingWheel]:
        versions = dict(package.release for package in self.packages)
        return [
            MissingWheel(it, self.routes.route(it, self.target, versions))
            for it in self.packages
            if not it.wheels
        ]

    def askers_of(self, package: Package) -> list[str]:
        """The lines that ask for it, then the packages that do."""
        lines = [it for it in self.wanted.lines_for(self.target) if it.project == package.project]
        return [*(line.origin for line in lines if not line.needed_by), *package.needed_by]

    def with_wheels(self, gap: MissingWheel) -> list[str]:
        """The other releases that have a wheel for the target, newest first."""
        found = self.resolver.releases_with_wheels(gap.package.project) if self.resolver else []
        return [str(version) for version in reversed(found) if str(version) != gap.package.version]

    def reason(self, gap: MissingWheel) -> str:
        route, others = gap.route, self.with_wheels(gap)
        settings = [f"{name} {value}" for name, value in route.cell.parameters.items()] if route.cell else []
        way = {
            "recipe": f"A recipe builds it{' for ' if settings else ''}{', '.join(settings)}.",
            "sdist": "It has an sdist.",
            "none": "It has no sdist either.",
        }[route.kind]
        offer = f"There is a wheel of {listed(others, 3)}." if others else ""
        return " ".join(filter(None, (way, route.remark, offer)))


def target_for(python: str, platform: Target, *, exact: bool) -> PythonTarget:
    """A current machine at the least or, if `exact` and of this machine's platform, this one as it is."""
    is_this_machine = exact and platform == host_platform()
    return PythonTarget(
        python, platform, platform.resolvable_version() if is_this_machine else platform.current_version
    )


def resolve(
    wanted: RequirementSet, target: PythonTarget, routes: Routes, fetcher: Fetcher, *, pinned: bool
) -> Resolution:
    """With `pinned`, felloe.lock gives the answer if it has one, and otherwise gets it."""
    pins, request = fetcher.pins, _request(wanted, target)
    # The cache's last answer would hide wheels that have been published since.
    known = pins.known(request, from_cache=pins.offline) if pinned or pins.locked or pins.offline else None
    if known is not None:
        pins.lock(request, known)
        return Resolution(target, [*map(_package_of, known)], wanted, routes, None)
    pins.require_open(f"these requirements ({target})")
    apart = Fetcher(fetcher.cache, fetcher.reporter, pins.apart(), wanted.indexes)
    resolver = Resolver(wanted, target, routes, apart)
    packages = resolver.resolve()
    if pinned:
        direct = {line.project for line in wanted.lines_for(target) if line.requirement.url}
        files = [_pin_of(package, fetcher, package.project in direct) for package in packages]
        pins.cached.put(request, files)
        pins.lock(request, files)
        packages = [*map(_package_of, files)]
    return Resolution(target, packages, wanted, routes, resolver)


def _request(wanted: RequirementSet, target: PythonTarget) -> RequirementsRequest:
    groups = (wanted.lines_for(target), wanted.constraints, wanted.overrides)
    lines = [sorted([str(it.requirement), *sorted(it.hashes)] for it in group) for group in groups]
    asked = digest([lines, bool(wanted.lines), wanted.prereleases, sorted(wanted.no_binary)])
    return RequirementsRequest(asked[:20], target.python, str(target.platform), target.system)


def _pin_of(package: Package, fetcher: Fetcher, by_address: bool) -> Pin:
    name, sha256, urls = "", _NO_FILE, []
    if file := next(iter(package.wheels), package.sdist):
        name, fetcher.addresses[file.name], urls = file.name, file.url, [file.url] if by_address else []
        sha256 = file.sha256 or fetcher.downloads.fetch(name, "", [file.url], fetcher.index.download).name
    return Pin(*package.release, file=name, sha256=sha256, urls=tuple(urls), needed_by=package.needed_by)


def _package_of(pin: Pin) -> Package:
    file = IndexFile(pin.file, next(iter(pin.urls), ""), pin.sha256)
    wheels = (file,) if pin.file.endswith(".whl") else ()
    return Package(pin.name, pin.version, wheels, file if pin.file and not wheels else None, pin.needed_by)


def cached_file(package: Package, file: IndexFile, fetcher: Fetcher) -> Path:
    """A file of a pinned set. It has an address of its own only if a requirement gave one."""
    if file.url:
        fetcher.addresses.setdefault(file.name, file.url)
    return fetcher.package_file(Pin(*package.release, file=file.name, sha256=file.sha256))
