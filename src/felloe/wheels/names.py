"""A wheel's file name, and what its tags promise."""

import re
from dataclasses import dataclass
from itertools import product

from packaging.version import InvalidVersion, Version

from felloe.wheels.faults import WheelError, fault
from felloe.wheels.formats.registry import parse_platform_tag, systems_named_by
from felloe.wheels.formats.system import PlatformTag, System

_FILE_NAME = re.compile(
    r"(?P<name>[\w.]+)-(?P<version>[\w.!+]+)(?:-(?P<build>\d[\w.]*))?"
    r"-(?P<pythons>[a-z][\w.]*)-(?P<abis>[a-z][\w.]*)-(?P<platforms>[a-z][\w.]*?)"
    # What browsers, file managers and wget add to the name of a second copy.
    r"(?P<mark> ?\(\d+\)| copy(?: \d+)?|[ -]\d+)?\.whl(?P<ending>\.\d+|\.zip)?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class WheelName:
    """The parts of a wheel's file name."""

    name: str
    version: str
    build: str
    pythons: tuple[str, ...]
    abis: tuple[str, ...]
    platforms: tuple[str, ...]

    def __str__(self) -> str:
        tags = (".".join(part) for part in (self.pythons, self.abis, self.platforms))
        return "-".join(filter(None, (self.name, self.version, self.build, *tags))) + ".whl"

    @property
    def tags(self) -> list[str]:
        return ["-".join(tag) for tag in product(self.pythons, self.abis, self.platforms)]

    @property
    def targets(self) -> list[PlatformTag]:
        """The kinds of machine that its platform tags name, as far as felloe checks those."""
        return [target for tag in self.platforms for target in parse_platform_tag(tag)]

    @property
    def systems(self) -> list[System]:
        """The checked systems that its platform tags are meant for."""
        return list(dict.fromkeys(system for tag in self.platforms for system in systems_named_by(tag)))


def parse_wheel_name(file_name: str) -> WheelName:
    """Parse a wheel's file name, leaving out the ` (1)` that a browser adds to a second download."""
    match = _FILE_NAME.fullmatch(file_name)
    if not match or parse_version(match["version"]) is None:
        message = "Installers refuse a file that is not named NAME-VERSION-PYTHON-ABI-PLATFORM.whl."
        raise WheelError(
            fault("file-name", file_name, message, "Give it back the name that it was built with.")
        )
    pythons, abis, platforms = (tuple(match[part].split(".")) for part in ("pythons", "abis", "platforms"))
    return WheelName(match["name"], match["version"], match["build"] or "", pythons, abis, platforms)


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except (InvalidVersion, ValueError):
        return None


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
