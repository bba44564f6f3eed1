"""A wheel's file name, and what its tags promise."""

import re
from dataclasses import dataclass
from itertools import product

from packaging.version import InvalidVersion, Version

from felloe.wheels.faults import WheelError, fault

_FILE_NAME = re.compile(
    r"(?P<name>[\w.]+)-(?P<version>[\w.!+]+)(?:-(?P<build>\d[\w.]*))?"
    r"-(?P<pythons>[a-z][\w.]*)-(?P<abis>[a-z][\w.]*)-(?P<platforms>[a-z][\w.]*?)"
    # What browsers, file managers and wget add to the name of a second copy.
    r"(?P<mark> ?\(\d+\)| copy(?: \d+)?|[ -]\d+)?\.whl(?P<ending>\.\d+|\.zip)?",
    re.ASCII | re.IGNORECASE,
)
LEGACY_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
_LINUX_TAG = re.compile(
    r"(?:(linux|manylinux(?:1|2010|2014))|(manylinux|musllinux)_(\d{1,3})_(\d{1,3}))"
    r"_(x86_64|aarch64|i686|armv7l|ppc64le|ppc64|s390x|riscv64|loongarch64)"
)
_MACOS_TAG = re.compile(
    r"macosx_(\d{1,3})_(\d{1,3})_(x86_64|arm64|universal2|intel|universal|fat64|fat32|fat3)"
)
# On Linux, installers take whatever `uname -m` prints. It never prints the names that are ruled out here.
_OTHER_PLATFORMS = re.compile(
    r"win32|win_\w+|macosx_10_\d+_(i386|ppc|ppc64|fat)|manylinux(2014|_\d+_\d+)_armv8l"
    r"|(linux|musllinux_\d+_\d+)_(?!(amd64|arm64|x64|x86|x86_64\w+|universal2|any)$)[a-z]\w*"
    r"|(android|ios|tvos|watchos|visionos|pyodide|pyemscripten|emscripten|wasi|\w+bsd|dragonfly|aix|os390|os400"
    r"|solaris|sunos|illumos|haiku|cygwin|mingw|msys|gnu|ohos)\w*"
)
_LINUX_OR_MACOS = re.compile(r"(many|musl)?linux|mac|osx|darwin")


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
    def targets(self) -> list["PlatformTag"]:
        return [target for tag in self.platforms for target in parse_platform_tag(tag)]


@dataclass(frozen=True)
class PlatformTag:
    """One kind of machine on which a platform tag says that the wheel works."""

    tag: str
    os: str
    arch: str
    family: str  # linux, manylinux, musllinux or macosx
    version: tuple[int, int] = (0, 0)  # The oldest glibc, musl or macOS.

    @property
    def platform(self) -> str:
        return f"{self.os}-{self.arch}"


def is_offered(target: PlatformTag) -> bool:
    """Whether any installer asks for the tag."""
    if target.family == "manylinux":
        return target.version >= ((2, 5) if target.arch in ("x86_64", "i686") else (2, 17))
    if target.os != "macos":
        return True
    _, major, minor, arch = target.tag.split("_", 3)
    return minor == "0" if int(major) >= 11 else arch != "arm64" and int(minor) <= 16


def is_known_platform_tag(tag: str) -> bool:
    return tag == "any" or bool(parse_platform_tag(tag) or _OTHER_PLATFORMS.fullmatch(tag))


def is_unchecked_platform_tag(tag: str) -> bool:
    """It names a platform whose binaries felloe cannot judge, and is no slip for Linux or macOS."""
    if tag == "any" or parse_platform_tag(tag):
        return False
    return is_known_platform_tag(tag) or not _LINUX_OR_MACOS.match(tag)


def parse_wheel_name(file_name: str) -> WheelName:
    """The name that the wheel should have: without a browser's ` (1)`."""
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


def parse_platform_tag(tag: str) -> tuple[PlatformTag, ...]:
    """Two targets for universal2; none for `any`, or a system other than Linux and macOS."""
    if match := _LINUX_TAG.fullmatch(tag):
        plain, family, major, minor, arch = match.groups()
        if plain == "linux":
            return (PlatformTag(tag, "linux", arch, "linux"),)
        version = LEGACY_MANYLINUX[plain] if plain else (int(major), int(minor))
        return (PlatformTag(tag, "linux", arch, family or "manylinux", version),)
    if match := _MACOS_TAG.fullmatch(tag):
        version = (int(match[1]), int(match[2]))
        intel = PlatformTag(tag, "macos", "x86_64", "macosx", version)
        arm = PlatformTag(tag, "macos", "arm64", "macosx", max(version, (11, 0)))
        return {"arm64": (arm,), "universal2": (intel, arm)}.get(match[3], (intel,))
    return ()


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
