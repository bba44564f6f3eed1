"""Proves a whole set: its wheels meet each other's requirements, and install together."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.errors import FelloeError
from felloe.execution.executor import Executor, working_sandbox
from felloe.execution.logs import CommandFailed
from felloe.execution.policy import Policy
from felloe.pipeline.job import Job
from felloe.resolve.resolution import Resolution
from felloe.resolve.routes import twin_among
from felloe.system.report import listed
from felloe.tools import uv
from felloe.tools.needs import CondaPackages, Role
from felloe.tools.pythons import python_spec
from felloe.tools.wheel_choice import WheelChooser
from felloe.wheels.metadata import read_metadata
from felloe.wheels.zip.archive import Archive

_MODULE = re.compile(r"(?:[^/]+\.data/(?:pure|plat)lib/)?((?![^/]+\.(?:data|dist-info)/).+\.(?:py|so|pyd))")
_IN_MEMORY, _PAGE = Path("/dev/shm"), 4096
# In bytes. A smaller one is installed before a sandbox has started.
_LARGE_SET = 8 << 20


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
    fetcher = resolution.inspector.fetcher
    packages = [package for package in resolution.packages if package.wheels]
    absent = [package for package in packages if not fetcher.downloads.holds(package.wheels[0].sha256)]
    if len(absent) > 1 and not fetcher.offline:
        resolution.download_wheels(absent)
    found, wanted = {}, absent if unless_cached else packages
    for done, package in enumerate(wanted):
        fetcher.reporter.progress(done, len(wanted), package.wheels[0].name)
        found[package.project] = resolution.file_of(package, package.wheels[0])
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
        requires, modules, size = {}, dict[str, dict[str, int]](), 0
        for project, file in files.items():
            with Archive(file) as archive:
                requires[project] = [*_requirements_in(archive)]
                for member in archive.members:
                    size += member.size + _PAGE
                    if match := _MODULE.fullmatch(member.name):
                        modules.setdefault(match[1], {})[project] = member.crc
        if unmet := [*dict.fromkeys(_unmet(requires, names, resolution))]:
            raise FelloeError(
                "\n".join(["The set does not meet its own requirements:", *unmet[:20]]),
                "Add what is lacking to the requirements or lock again, and give --refresh.",
            )
        python = need.install(pins, fetcher) / "bin" / "python"
        _try_installing({names[project]: file for project, file in files.items()}, size, python, resolution)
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


def _requirements_in(wheel: Archive) -> Iterator[Requirement]:
    for line in read_metadata(wheel).all("Requires-Dist"):
        with suppress(InvalidRequirement):
            yield Requirement(line)


def _try_installing(wheels: Mapping[str, Path], size: int, python: Path, resolution: Resolution) -> None:
    """Install wheels that unpack to `size` bytes, and throw the result away.

    A disk takes longer to write and remove so many files than all else takes. A sandbox of namespaces has a
    file system in memory, which goes when uv ends, however that does.
    """
    host, fetcher = resolution.inspector.host, resolution.inspector.fetcher
    fetcher.reporter.progress(0, 0, "installing into a new environment")
    with fetcher.cache.scratch("install") as scratch:
        env = Job.start(scratch.name, host, fetcher, 1).environment()
        executor, folder = Executor(), scratch
        is_worth_it = _LARGE_SET < size < (host.memory_mb << 20) // 4 and host.sandboxed
        if is_worth_it and working_sandbox(host.platform, scratch.parent) == "namespaces":
            policy = Policy(sandbox="namespaces", folder=scratch, read=(python.parents[1],))
            executor, folder = Executor(policy=policy), _IN_MEMORY
            env["TMPDIR"] = str(folder)
        try:
            uv.install(wheels, python, executor, env, fetcher.cache, resolution.target, prefix=folder / "env")
        except CommandFailed as failure:
            raise FelloeError("\n".join(["The set does not install:", *failure.tail[-8:]])) from None


def _unmet(
    requires: Mapping[str, list[Requirement]], names: Mapping[str, str], resolution: Resolution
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
        for requirement in () if project in requirements.redescribed else requires.get(project, ()):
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
