"""TensorFlow's releases as catalogue.toml describes them: for recipes, and as a constraints file."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from packaging.requirements import Requirement

from felloe.errors import UsageError, suggest
from felloe.targets import LINUX_X86_64, Target
from felloe.versions import version_order

_MACHINES = {"linux-x86_64": "x86", "macos-x86_64": "x86", "macos-arm64": "apple", "linux-aarch64": "arm"}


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
    os: str = ""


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
    os: str = ""


class _Row(msgspec.Struct, forbid_unknown_fields=True):
    """One minor release."""

    python: tuple[str, str]
    bazel: str = ""
    x86: _Wheels | None = None
    apple: _Wheels | None = None
    arm: _Wheels | None = None

    def wheels(self, platform: str) -> _Wheels | None:
        found: _Wheels | None = getattr(self, _MACHINES[platform]) if platform in _MACHINES else None
        return found if found and platform.startswith(found.os) else None


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    """All of catalogue.toml."""

    pins: list[_Pin]
    exceptions: list[_Exception]
    defaults: dict[str, str]
    text: dict[str, _Span]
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
    for it in _table().exceptions:
        fits = it.version in ("", version) and it.machine in ("", _MACHINES[platform])
        if fits and it.python in ("", python) and _minor_of(version) in it:
            found |= {name: value for name, value in msgspec.structs.asdict(it.set).items() if value}
    return found


def _pins(minor: str, os: str) -> list[_Pin]:
    return [pin for pin in _table().pins if minor in pin and (not os or pin.os in ("", os))]


def is_known(minor: str) -> bool:
    return minor in _table().releases


def published(version: str, platform: str, python: str = "") -> Published | None:
    """The patch release to install: the one named if it exists, else the catalogue's choice for `python`."""
    minor = _minor_of(version)
    if not ((row := _table().releases.get(minor)) and (wheels := row.wheels(platform))):
        return None
    every = [str(patch) for patch in wheels.patches]
    patches_by_python = {
        it: _exceptions(minor, platform, it)["patches"].split() or every
        for it in _pythons(*wheels.python or row.python)
    }
    named, fitting = version.removeprefix(f"{minor}."), patches_by_python.get(python, every)
    patch = named if named in every else str(wheels.pinned) if wheels.pinned is not None else fitting[-1]
    exceptions, machine = _exceptions(f"{minor}.{patch}", platform), _MACHINES[platform]
    return Published(
        exceptions["distribution"] or exceptions.get(machine) or _table().defaults[machine],
        f"{minor}.{patch}",
        tuple(it for it, patches in patches_by_python.items() if patch in patches),
    )


def has_official_text(minor: str, platform: str) -> bool:
    return platform in _table().text and minor in _table().text[platform]


def pins_for(minor: str, os: str = "") -> dict[str, Requirement]:
    """By package name. Without `os`, those of every system."""
    requirements = (Requirement(pin.requirement.format(tf=minor)) for pin in _pins(minor, os))
    return {requirement.name: requirement for requirement in requirements}


def entry(version: str, platform: Target, python: str) -> dict[str, object]:
    """What a recipe's templates can read of a release, under `framework`. docs/tensorflow-ops.md lists it."""
    minor, table = _minor_of(version), _table()
    row, pins = table.releases.get(minor), _pins(minor, platform.os)
    # Only a row with a Bazel lists every patch release.
    listed = {it: getattr(row, it) if row and row.bazel else None for it in _MACHINES.values()}
    return {
        "bazel": row.bazel if row else "",
        "pythons": _pythons(*row.python) if row else (),
        "patches": {name: " ".join(map(str, it.patches)) if it else "" for name, it in listed.items()},
        "defaults": table.defaults,
        "exceptions": _exceptions(version, str(platform), python),
        "pins": {
            group: tuple(pin.requirement.format(tf=minor) for pin in pins if pin.group == group)
            for group in {pin.group for pin in table.pins if pin.group}
        },
        "unpublished": _why_unpublished(minor, row, str(platform), python) if row else "",
    }


def _why_unpublished(minor: str, row: _Row, platform: str, python: str) -> str:
    """What this platform lacks that others have, if it is what is asked for."""
    if not (wheels := row.wheels(platform)):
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
    """The lines of a pip constraints file."""
    minor = _parse_minor(tf, r"v?(\d+)\.(\d+)(?:\.\S+)?")
    if not is_known(minor):
        raise UsageError(
            f"TensorFlow {tf} is not a release that felloe knows.", suggest(tf, _table().releases)
        )
    wanted = _parse_minor(python, r"(?:cp|py|python)?(3)\.?(\d+)(?:\.\d+)?")
    if not (wheel := published(tf.strip().lower().removeprefix("v"), str(platform), wanted)):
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
    lines = [
        f"# TensorFlow {minor} on {platform}, for {pythons}.",
        f"# python -m pip install -c constraints.txt {wheel.distribution}",
        wheel.requirement,
        *([f"{_table().defaults['slim']}=={wheel.version}"] if platform == LINUX_X86_64 else []),
        *(pin.requirement.format(tf=minor) for pin in _pins(minor, platform.os)),
    ]
    if not has_official_text(minor, str(platform)):
        lines.append(
            f"# tensorflow-text has no official wheel here: felloe build tensorflow-text --tf {minor}"
        )
    return lines


def _parse_minor(text: str, pattern: str) -> str:
    match = re.fullmatch(pattern, text.strip().lower())
    return f"{match[1]}.{match[2]}" if match else ""
