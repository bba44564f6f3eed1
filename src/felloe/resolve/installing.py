"""Installs a whole set from wheels alone, and writes the file with which anyone can."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from felloe.errors import FelloeError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed, Log
from felloe.host.machine import Host
from felloe.net.addresses import without_login
from felloe.pipeline.job import Job
from felloe.pipeline.runner import Artifact
from felloe.resolve.resolution import MissingWheel, Resolution, cached_file
from felloe.resolve.routes import twin_among
from felloe.store.entries import digest
from felloe.system.files import write_atomically
from felloe.system.redact import mask_address
from felloe.tools import uv
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Role
from felloe.tools.pythons import python_spec
from felloe.wheels.metadata import read_metadata
from felloe.wheels.zip.archive import Archive


@dataclass(frozen=True)
class Installed:
    """A set that has been installed, but for what it is `without`. `path` is its file of pins."""

    python: str
    platform: str
    packages: int
    without: list[str]
    path: str
    command: str


def python_need(resolution: Resolution, host: Host) -> CondaPackages:
    return CondaPackages(
        name=Role.PYTHON, specs=(python_spec(resolution.target.python),), platform=host.platform
    )


def gather_set(resolution: Resolution, host: Host, fetcher: Fetcher) -> None:
    """Download all that `install_set` will need, beside the wheels that are to be built."""
    need = python_need(resolution, host)
    need.download(need.pin(fetcher, {}), fetcher)
    _published_wheels(resolution, fetcher)


def _published_wheels(resolution: Resolution, fetcher: Fetcher) -> dict[str, Path]:
    """The wheels that the set takes from the indexes, in the cache, by their names."""
    wheels = [(package, package.wheels[0]) for package in resolution.packages if package.wheels]
    found = {}
    for done, (package, wheel) in enumerate(wheels):
        fetcher.reporter.progress(done, len(wheels), wheel.name)
        found[wheel.name] = cached_file(package, wheel, fetcher)
    return found


def install_set(
    resolution: Resolution, built: Mapping[MissingWheel, Artifact], out: Path, host: Host, fetcher: Fetcher
) -> Installed:
    target = resolution.target
    for gap, artifact in built.items():
        _require_met(gap, artifact.path, resolution)
    hashes = {package.project: package.wheels[0].sha256 for package in resolution.packages if package.wheels}
    hashes |= {gap.package.project: artifact.sha256 for gap, artifact in built.items()}
    need = python_need(resolution, host)
    pins = need.pin(fetcher, {})

    def make(_: Path) -> None:
        files = _published_wheels(resolution, fetcher) | {it.path.name: it.path for it in built.values()}
        with fetcher.cache.scratch("install") as scratch:
            job = Job.start(scratch.name, host, fetcher, 1)
            env = {**job.environment(), **target.platform.uv_variables(target.oldest)}
            base = need.install(pins, fetcher) / "bin" / "python"
            fetcher.reporter.progress(0, 0, "installing into a new environment")
            python = uv.create_environment(scratch / "env", base, env, Log())
            try:
                uv.install(
                    files,
                    python,
                    Executor(),
                    env,
                    fetcher.cache,
                    target if target.platform != host.platform else None,
                )
            except CommandFailed as failure:
                raise FelloeError("\n".join(["The set does not install:", *failure.tail[-8:]])) from None

    fetcher.store.ensure("install", [digest(hashes), pins, target], make)
    path = out / f"requirements-{target.python}-{target.platform}.txt"
    write_atomically(path, "".join(f"{line}\n" for line in _pinned_lines(resolution, built, hashes)))
    words = [
        "pip",
        "install",
        "--no-deps",
        "--only-binary",
        ":all:",
        "--find-links",
        str(out),
        "-r",
        str(path),
    ]
    without = [gap.package.project for gap in resolution.gaps if gap not in built]
    return Installed(
        target.python, str(target.platform), len(hashes), without, str(path.absolute()), shlex.join(words)
    )


def _require_met(gap: MissingWheel, wheel: Path, resolution: Resolution) -> None:
    """The set was resolved before this wheel could say what it requires."""
    versions, markers = (
        dict(it.release for it in resolution.packages),
        resolution.target.platform.markers(resolution.target.python),
    )
    overridden = {line.project for line in resolution.wanted.overrides}
    with Archive(wheel) as archive:
        requirements = [Requirement(line) for line in read_metadata(archive).all("Requires-Dist")]
    for requirement in requirements:
        name: str = canonicalize_name(requirement.name)
        name = twin_among(versions, name, gap.route.loaded) if gap.route.loaded else name
        if name in overridden or (requirement.marker and not requirement.marker.evaluate(markers)):
            continue
        if not (name in versions and requirement.specifier.contains(versions[name], prereleases=True)):
            has = f"has {name} {versions[name]}" if name in versions else "lacks it"
            raise FelloeError(
                f"{wheel.name} requires {requirement}, and the set {has}.",
                "Add that to the requirements, or to wheel.requires in its recipe and give --refresh.",
            )


def _pinned_lines(
    resolution: Resolution, built: Mapping[MissingWheel, Artifact], hashes: Mapping[str, str]
) -> Iterator[str]:
    indexes = resolution.wanted.indexes
    yield f"# Written by felloe: every package for {resolution.target}."
    options = {
        "--index-url": filter(None, [indexes.main]),
        "--extra-index-url": indexes.extra,
        "--find-links": indexes.find_links,
        "--trusted-host": indexes.trusted_hosts,
    }
    yield from (
        f"{flag} {shlex.quote(_for_pip(it, flag))}" for flag, places in options.items() for it in places
    )
    yield from ["--no-index"] if indexes.no_index else ()
    versions = {gap.package.project: artifact.path.name.split("-")[1] for gap, artifact in built.items()}
    for package in resolution.packages:
        url = package.wheels[0].url if package.wheels else ""
        pin = f" @ {_for_pip(url)}" if url else f"=={versions.get(package.project, package.version)}"
        if package.project in hashes:
            yield f"{package.project}{pin} --hash=sha256:{hashes[package.project]}"
        else:
            yield f"# {package.project}{pin} has no wheel."


def _for_pip(place: str, flag: str = "") -> str:
    """Without uv's name for it, and without a login, since the file lies among wheels that get published."""
    place = re.sub(r"^[\w.-]+=", "", place)
    if "://" in place or flag == "--trusted-host":
        return mask_address(without_login(place))
    return Path(place).absolute().as_uri()
