"""Proves a whole set: its wheels meet each other's requirements, and install together."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from felloe.errors import FelloeError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed, Log
from felloe.pipeline.job import Job
from felloe.resolve.resolution import Resolution
from felloe.resolve.routes import twin_among
from felloe.resolve.static_metadata import Metadata
from felloe.system.report import listed
from felloe.tools import uv
from felloe.tools.needs import CondaPackages, Role
from felloe.tools.pythons import python_spec
from felloe.tools.wheel_choice import WheelChooser
from felloe.wheels.metadata import read_metadata
from felloe.wheels.zip.archive import Archive

_MODULE = re.compile(r"(?:[^/]+\.data/(?:pure|plat)lib/)?((?![^/]+\.(?:data|dist-info)/).+\.(?:py|so|pyd))")


@dataclass(frozen=True)
class BuiltWheel:
    """A wheel of the set that felloe has built, where it was published."""

    path: Path
    sha256: str


def python_need(resolution: Resolution) -> CondaPackages:
    specs = (python_spec(resolution.target.python),)
    return CondaPackages(name=Role.PYTHON, specs=specs, platform=resolution.inspector.host.platform)


def gather_set(resolution: Resolution) -> None:
    """Download all that the proof will need, beside the wheels that are to be built."""
    need, fetcher = python_need(resolution), resolution.inspector.fetcher
    need.download(need.pin(fetcher, {}), fetcher)
    published_wheels(resolution)


def published_wheels(resolution: Resolution, *, unless_cached: bool = False) -> dict[str, Path]:
    """Download the wheels that the set takes from the indexes, and return them by their projects."""
    fetcher, found = resolution.inspector.fetcher, {}
    packages = [package for package in resolution.packages if package.wheels]
    for done, package in enumerate(packages):
        wheel = package.wheels[0]
        if not (unless_cached and fetcher.downloads.holds(wheel.sha256)):
            fetcher.reporter.progress(done, len(packages), wheel.name)
            found[package.project] = resolution.file_of(package, wheel)
    return found


def prove_set(resolution: Resolution, built: Mapping[str, BuiltWheel]) -> None:
    """Raise unless the set is sound. `built` has a wheel for each project that lacked one."""
    target, inspector = resolution.target, resolution.inspector
    fetcher, need, chooser = inspector.fetcher, python_need(resolution), WheelChooser(target)
    for wheel in built.values():
        if chooser.fit(wheel.path.name) is None:
            raise FelloeError(
                f"{wheel.path.name} does not install on {target}.",
                "Name a newer system with --glibc or --macos.",
            )
    names = {package.project: package.wheels[0].name for package in resolution.packages if package.wheels}
    names |= {project: wheel.path.name for project, wheel in built.items()}
    hashes = [package.wheels[0].sha256 for package in resolution.packages if package.wheels]
    hashes += [wheel.sha256 for wheel in built.values()]
    pins, requirements = need.pin(fetcher, {}), resolution.requirements

    def make(_: Path) -> dict[str, object]:
        files = published_wheels(resolution) | {project: wheel.path for project, wheel in built.items()}
        requires, modules = {}, dict[str, dict[str, int]]()
        for project, file in files.items():
            with Archive(file) as archive:
                requires[project] = Metadata.of(read_metadata(archive)).requires
                for member in archive.members:
                    if match := _MODULE.fullmatch(member.name):
                        modules.setdefault(match[1], {})[project] = member.crc
        if unmet := [*dict.fromkeys(_unmet(requires, names, resolution))]:
            raise FelloeError(
                "\n".join(["The set does not meet its own requirements:", *unmet[:20]]),
                "Add what is lacking to the requirements or lock again, and give --refresh.",
            )
        with fetcher.cache.scratch("install") as scratch:
            env = Job.start(scratch.name, inspector.host, fetcher, 1).environment()
            base = need.install(pins, fetcher) / "bin" / "python"
            fetcher.reporter.progress(0, 0, "installing into a new environment")
            python = uv.create_environment(scratch / "env", base, env, Log())
            try:
                wheels = {names[project]: file for project, file in files.items()}
                uv.install(wheels, python, Executor(), env, fetcher.cache, target)
            except CommandFailed as failure:
                raise FelloeError("\n".join(["The set does not install:", *failure.tail[-8:]])) from None
        return {"collisions": [*_collisions(modules)]}

    exempt = [
        sorted(requirements.overridden),
        sorted(requirements.redescribed),
        [own.release for own in resolution.own],
    ]
    extras = sorted(
        str(line.requirement) for line in requirements.lines if line.requirement.extras and not line.direct
    )
    for collision in fetcher.store.ensure(
        "install", [sorted(hashes), pins, target, exempt, extras], make
    ).data["collisions"]:
        fetcher.reporter.warn(collision, "Whichever is installed last wins. Require only one of them.")


def _unmet(
    requires: Mapping[str, list[str]], names: Mapping[str, str], resolution: Resolution
) -> Iterator[str]:
    """Yield each requirement of a wheel, with the extras that are asked of it, that the set does not meet."""
    requirements, markers = resolution.requirements, resolution.target.markers
    versions = {project: name.split("-")[1] for project, name in names.items()}
    exempt = {*requirements.overridden, *(own.project for own in resolution.own), *requirements.own_projects}
    recipes = {missing.package.project: missing.route.loaded for missing in resolution.missing}
    pending = [(project, "") for project in requires]
    pending += [
        (line.project, extra)
        for line in requirements.lines_for(resolution.target)
        for extra in line.requirement.extras
    ]
    seen = set(pending)
    for project, extra in pending:
        for requirement in (
            () if project in requirements.redescribed else map(Requirement, requires.get(project, ()))
        ):
            name: str = canonicalize_name(requirement.name)
            if recipe := recipes.get(project):
                name = twin_among(versions, name, recipe)
            if name in exempt or (
                requirement.marker and not requirement.marker.evaluate({**markers, "extra": extra})
            ):
                continue
            if not (name in versions and requirement.specifier.contains(versions[name], prereleases=True)):
                has = f"has {name} {versions[name]}" if name in versions else "lacks it"
                yield f"{names[project]} requires {requirement}, and the set {has}."
            new = {(name, further) for further in requirement.extras} - seen
            seen |= new
            pending += sorted(new)


def _collisions(modules: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    by_projects: dict[tuple[str, ...], list[str]] = {}
    for module, checksums in modules.items():
        if len({*checksums.values()}) > 1:
            by_projects.setdefault(tuple(sorted(checksums)), []).append(module)
    for projects, clashing in sorted(by_projects.items()):
        yield f"{' and '.join(projects)} each install {listed(sorted(clashing), 3)}, with different contents."
