"""TensorFlow's releases as catalogue.toml describes them: for recipes, and as a constraints file."""

import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from packaging.requirements import Requirement

from felloe.errors import UsageError, suggest
from felloe.targets import Target
from felloe.versions import version_order


class _Span(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The minor releases that an entry holds for."""

    since: str = "0"
    until: str = "999"

    def __contains__(self, minor: str) -> bool:
        return version_order(self.since) <= version_order(minor) <= version_order(self.until)


class _Pin(_Span):
    """A requirement that has to hold beside some releases."""

    requirement: str
    group: str = ""
    platforms: str = "*"


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    """What an exception can set. What it leaves alone is empty."""

    cxx: str = ""
    abi: str = ""
    apple: str = ""
    arm: str = ""
    arm_exclusions: str = ""
    distribution: str = ""
    patches: str = ""


class _Exception(_Span):
    """Settings that hold for some releases, machines and Pythons."""

    set: _Settings
    version: str = ""
    machine: str = ""
    python: str = ""


class _Wheels(msgspec.Struct, forbid_unknown_fields=True):
    """What one minor release has for one kind of machine."""

    patches: list[int]
    pinned: int | None = None
    python: tuple[str, str] | None = None
    platforms: str = "*"


class _Row(msgspec.Struct, forbid_unknown_fields=True):
    """One minor release."""

    python: tuple[str, str]
    bazel: str = ""
    x86: _Wheels | None = None
    apple: _Wheels | None = None
    arm: _Wheels | None = None

    def wheels(self, platform: str) -> _Wheels | None:
        found: _Wheels | None = (
            getattr(self, _table().machines[platform]) if platform in _table().machines else None
        )
        return found if found and fnmatchcase(platform, found.platforms) else None


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    """All of catalogue.toml."""

    pins: list[_Pin]
    slim_platforms: str
    machines: dict[str, str]
    exceptions: list[_Exception]
    defaults: dict[str, str]
    text: dict[str, _Span]
    text_lacks: dict[str, str]
    proven_bazel: dict[str, str]
    releases: dict[str, _Row]


class Published(NamedTuple):
    """A release that can be installed on a platform."""

    distribution: str
    version: str
    pythons: tuple[str, ...]

    @property
    def requirement(self) -> str:
        return f"{self.distribution}=={self.version}"


@cache
def _table() -> _Table:
    return msgspec.convert(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")), _Table)


def _minor_of(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _pythons(oldest: str, newest: str) -> tuple[str, ...]:
    return tuple(f"3.{minor}" for minor in range(version_order(oldest)[1], version_order(newest)[1] + 1))


def _exceptions(version: str, platform: str, python: str = "") -> dict[str, str]:
    found = msgspec.structs.asdict(_Settings())
    for exception in _table().exceptions:
        fits = exception.version in ("", version) and exception.machine in ("", _table().machines[platform])
        if fits and exception.python in ("", python) and _minor_of(version) in exception:
            found |= {name: value for name, value in msgspec.structs.asdict(exception.set).items() if value}
    return found


def _pins(minor: str, platform: str = "") -> list[_Pin]:
    pins = [pin for pin in _table().pins if minor in pin]
    return [pin for pin in pins if not platform or fnmatchcase(platform, pin.platforms)]


def is_apple_silicon(platform: str) -> bool:
    return _table().machines.get(platform) == "apple"


def is_known(minor: str) -> bool:
    return minor in _table().releases


def published(version: str, platform: str, python: str = "") -> Published | None:
    """Return the patch release to install: the one named if it exists, else the choice for `python`."""
    minor = _minor_of(version)
    row = _table().releases.get(minor)
    wheels = row.wheels(platform) if row else None
    if not (row and wheels):
        return None
    every = [str(patch) for patch in wheels.patches]
    patches_by_python = {
        candidate: _exceptions(minor, platform, candidate)["patches"].split() or every
        for candidate in _pythons(*wheels.python or row.python)
    }
    named, fitting = version.removeprefix(f"{minor}."), patches_by_python.get(python, every)
    patch = named if named in every else str(wheels.pinned) if wheels.pinned is not None else fitting[-1]
    exceptions, machine = _exceptions(f"{minor}.{patch}", platform), _table().machines[platform]
    return Published(
        exceptions["distribution"] or exceptions.get(machine) or _table().defaults[machine],
        f"{minor}.{patch}",
        tuple(candidate for candidate, patches in patches_by_python.items() if patch in patches),
    )


def has_official_text(minor: str, platform: str, python: str) -> bool:
    table = _table()
    return platform in table.text and minor in table.text[platform] and table.text_lacks.get(minor) != python


def pins_for(minor: str) -> dict[str, Requirement]:
    """Return the requirements that hold beside a release on any platform, by package name."""
    requirements = (Requirement(pin.requirement.format(tf=minor)) for pin in _pins(minor))
    return {requirement.name: requirement for requirement in requirements}


def entry(version: str, platform: Target, python: str) -> dict[str, object]:
    """Return the `framework` of templates for a release. docs/how-to/tensorflow-ops.md lists it."""
    minor, table = _minor_of(version), _table()
    row, pins = table.releases.get(minor), _pins(minor, str(platform))
    # Only a row with a Bazel lists every patch release.
    listed = {name: getattr(row, name) if row and row.bazel else None for name in table.machines.values()}
    return {
        "bazel": row.bazel if row else "",
        "proven_bazel": table.proven_bazel.get(row.bazel.partition(".")[0], row.bazel) if row else "",
        "pythons": _pythons(*row.python) if row else (),
        "patches": {
            name: " ".join(map(str, wheels.patches)) if wheels else "" for name, wheels in listed.items()
        },
        "defaults": table.defaults,
        "exceptions": _exceptions(version, str(platform), python),
        "pins": {
            group: tuple(pin.requirement.format(tf=minor) for pin in pins if pin.group == group)
            for group in {pin.group for pin in table.pins if pin.group}
        },
        "unpublished": _why_unpublished(minor, row, str(platform), python) if row else "",
    }


def _why_unpublished(minor: str, row: _Row, platform: str, python: str) -> str:
    """Say why a release that other platforms have cannot be had for this one; "" if it can."""
    wheels = row.wheels(platform)
    if not wheels:
        return f"TensorFlow {minor} was never published for {platform}."
    oldest, newest = wheels.python or row.python
    if oldest != row.python[0] and version_order(python) < version_order(oldest):
        return f"TensorFlow for {platform} begins with Python {oldest}."
    if newest != row.python[1] and version_order(python) > version_order(newest):
        wheel = published(minor, platform)
        assert wheel
        pythons = " and ".join(wheel.pythons)
        return f"{wheel.distribution} {minor} exists only for Python {pythons}, not {python}."
    return ""


def constraints(tf: str, platform: Target, python: str = "") -> list[str]:
    """Return the lines of a pip constraints file."""
    minor = _parse_minor(tf, r"v?(\d+)\.(\d+)(?:\.\S+)?")
    if not is_known(minor):
        raise UsageError(
            f"TensorFlow {tf} is not a release that felloe knows.", suggest(tf, _table().releases)
        )
    wanted = _parse_minor(python, r"(?:cp|py|python)?(3)\.?(\d+)(?:\.\d+)?")
    wheel = published(tf.strip().lower().removeprefix("v"), str(platform), wanted)
    if not wheel:
        offered = [release for release, row in _table().releases.items() if row.wheels(str(platform))]
        raise UsageError(
            f"TensorFlow {minor} was not published for {platform}.",
            f"Choose a release from {offered[0]} to {offered[-1]}.",
        )
    pythons = f"Python {wheel.pythons[0]} to {wheel.pythons[-1]}"
    if python and wanted not in wheel.pythons:
        raise UsageError(
            f"{wheel.requirement} has no wheel for Python {python} on {platform}.", f"Use {pythons}."
        )
    has_slim = fnmatchcase(str(platform), _table().slim_platforms)
    lines = [
        f"# TensorFlow {minor} on {platform}, for {pythons}.",
        f"# python -m pip install -c constraints.txt {wheel.distribution}",
        wheel.requirement,
        *([f"{_table().defaults['slim']}=={wheel.version}"] if has_slim else []),
        *(pin.requirement.format(tf=minor) for pin in _pins(minor, str(platform))),
    ]
    if not has_official_text(minor, str(platform), wanted):
        lines.append(
            f"# tensorflow-text has no official wheel here: felloe build tensorflow-text --tf {minor}"
        )
    return lines


def _parse_minor(text: str, pattern: str) -> str:
    match = re.fullmatch(pattern, text.strip().lower())
    return f"{match[1]}.{match[2]}" if match else ""
