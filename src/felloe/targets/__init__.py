"""The platforms. Code outside this package asks a `Target`, and never compares a system's name."""

import re
from contextlib import suppress
from typing import Literal

from felloe.errors import MissingError, UsageError, suggest
from felloe.system.uname import system_and_machine
from felloe.targets.base import SystemVersion as SystemVersion
from felloe.targets.base import Target as Target
from felloe.targets.linux import Linux
from felloe.targets.macos import MacOS
from felloe.targets.musllinux import MuslLinux
from felloe.targets.windows import Windows

LINUX_X86_64 = Linux("x86_64")
LINUX_AARCH64 = Linux("aarch64")
MACOS_ARM64 = MacOS("arm64")
MACOS_X86_64 = MacOS("x86_64")
WINDOWS_X86_64 = Windows("x86_64")
# Those that felloe runs on, which are what `all` means.
PLATFORMS: tuple[Target, ...] = (LINUX_X86_64, LINUX_AARCH64, MACOS_ARM64, MACOS_X86_64)
# Those that it compiles for.
COMPILED: tuple[Target, ...] = (*PLATFORMS, WINDOWS_X86_64)
# For the rest of these it builds only wheels without native code.
KNOWN: tuple[Target, ...] = (*COMPILED, MuslLinux("x86_64"), MuslLinux("aarch64"))
# The flags that name the oldest system of a set, each with a platform of that system.
VERSION_FLAGS = {target.versioned_by.lower(): target for target in PLATFORMS}
# The machine that can build for all of them.
CROSS_HOST = LINUX_X86_64

# What a recipe may call a platform, a system and a CPU.
PlatformName = Literal["linux-x86_64", "linux-aarch64", "macos-arm64", "macos-x86_64", "windows-x86_64"]
SystemName = Literal["linux", "macos", "windows"]
ArchName = Literal["x86_64", "arm64", "aarch64"]
# The SDK that xcrun is asked for.
APPLE_SDK = "macosx"

_SYSTEMS = {
    **dict.fromkeys(("linux", "manylinux"), Linux.os),
    **dict.fromkeys(("macos", "macosx", "mac", "osx", "darwin"), MacOS.os),
    **dict.fromkeys(("musllinux", "musl", "alpine"), MuslLinux.os),
    **dict.fromkeys(("windows", "win"), Windows.os),
}
_CPUS = {
    **dict.fromkeys(("arm64", "aarch64"), "aarch64"),
    **dict.fromkeys(("amd64", "x64", "64", "intel"), "x86_64"),
}


def parse_platform(text: str, default: Target | None = None) -> Target:
    """Read any usual spelling of a platform. With a default, either half may be left out (`arm64`)."""
    words = re.split(r"[-_/ ]+", re.sub(r"x86[-_]64", "amd64", text.strip().lower()))
    systems = {_SYSTEMS[word] for word in words if word in _SYSTEMS}
    cpus = {_CPUS[word] for word in words if word in _CPUS}
    if default and all(word in _SYSTEMS or word in _CPUS for word in words):
        systems, cpus = systems or {default.os}, cpus or {default.gnu_arch}
    if len(words) <= 2:
        for target in KNOWN:
            if (systems, cpus) == ({target.os}, {target.gnu_arch}):
                return target
    raise UsageError(f"Unknown platform '{text}'.", suggest(text, map(str, KNOWN)))


def host_platform() -> Target:
    system, machine = system_and_machine()
    with suppress(UsageError):
        host = parse_platform(f"{system}-{machine}")
        if host in PLATFORMS:
            return host
    raise MissingError(
        f"felloe does not run on {system} {machine}.",
        "Use Linux or macOS, on x86_64 or arm64. On Windows, use WSL, which can build wheels for Windows.",
    )
