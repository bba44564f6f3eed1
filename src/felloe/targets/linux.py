"""Linux with glibc."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from felloe.targets.base import SystemVersion, Target
from felloe.versions import version_order

# That of manylinux2014, and of the sysroot that wheels are compiled against.
OLDEST_GLIBC = (2, 17)
_OLD_TAGS = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_KNOWN_TO_UV = [(2, minor) for minor in (17, 28, *range(31, 41))]


@dataclass(frozen=True)
class Linux(Target):
    """The systems of manylinux wheels."""

    os: str = field(default="linux", kw_only=True)
    system_name = "Linux"
    sys_platform = "linux"
    binary_format = "elf"
    versioned_by = "glibc"
    current_version = (2, 28)
    newest_version = (2, 60)
    bazel_os = "linux"
    bazel_libc = "glibc"
    locale = "C.UTF-8"
    sandboxes = ("namespaces", "landlock")
    sandbox_needs = "A sandbox needs user namespaces, or Landlock on Linux 5.19 or newer."
    confines_bazel = True
    uses_xcode = False
    compiler_variables = ()
    emulator = "qemu"

    @property
    def multiarch(self) -> str:
        return f"{self.arch}-linux-gnu"

    @property
    def gnu_triple(self) -> str:
        return f"{self.arch}-conda-linux-gnu"

    @property
    def rust_triple(self) -> str:
        return f"{self.arch}-unknown-linux-gnu"

    @property
    def kernel_headers(self) -> str:
        return f"kernel-headers_{self.conda_subdir}"

    @property
    def conda_subdir(self) -> str:
        return {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[self.arch]

    @property
    def conda_systems(self) -> Sequence[Mapping[str, str]]:
        return [{"__unix": "0", "__glibc": glibc, "__linux": "4.18"} for glibc in ("2.17", "2.28")]

    @property
    def bazel_cpu(self) -> str:
        return {"x86_64": "k8", "aarch64": "aarch64"}[self.arch]

    def wheel_platforms(self, version: SystemVersion) -> list[str]:
        tags = []
        for minor in range(version[1], 4, -1):
            tags += [f"manylinux_2_{minor}", *([_OLD_TAGS[minor]] if minor in _OLD_TAGS else [])]
        return [f"{tag}_{self.arch}" for tag in (*tags, "linux")]

    @property
    def pure_tag(self) -> str:
        return f"manylinux_2_17_{self.arch}"

    def system_version(self, major: int, minor: int) -> SystemVersion | None:
        return (major, minor) if OLDEST_GLIBC <= (major, minor) <= self.newest_version else None

    def uv_system(self, version: SystemVersion) -> dict[str, object]:
        return {"name": "manylinux", "major": version[0], "minor": version[1]}

    def owns_tag(self, platform_tag: str) -> bool:
        return "linux" in platform_tag and platform_tag.endswith(self.arch)

    def uv_platform(self, version: SystemVersion) -> str:
        known = min((known for known in _KNOWN_TO_UV if known >= version), default=_KNOWN_TO_UV[-1])
        return f"{self.arch}-manylinux_2_{known[1]}"

    def uv_variables(self, version: SystemVersion) -> dict[str, str]:
        return {}

    def running_version(self) -> tuple[int, ...]:
        return glibc_version()

    def resolvable_version(self) -> SystemVersion:
        return max(version for version in _KNOWN_TO_UV if version <= max(glibc_version(), OLDEST_GLIBC))

    def native_version(self) -> SystemVersion:
        is_older = () < glibc_version() < self.current_version
        return OLDEST_GLIBC if is_older else self.current_version

    def foreign_version(self, python: str) -> SystemVersion:
        # The emulator has the glibc that wheels are compiled for, but NumPy for Python 3.14 needs 2.28.
        return self.current_version if version_order(python) >= (3, 14) else OLDEST_GLIBC

    def older_versions(self, version: SystemVersion) -> list[SystemVersion]:
        return [(2, minor) for minor in range(version[1], 9, -1)]

    def deployment_target(self, minimum_macos: str) -> str:
        return ""

    def sysconfig_platform(self, deployment_target: str) -> str:
        return str(self)

    def build_variables(self, deployment_target: str) -> dict[str, str]:
        return {}

    def python_answers(self, deployment_target: str) -> dict[str, object]:
        return {"system": self.system_name, "machine": self.arch, "processor": self.arch}

    def can_be_built_on(self, host: Target) -> bool:
        # conda-forge's cross compilers run on x86_64 Linux alone.
        return host in (self, Linux("x86_64"))


def glibc_version() -> tuple[int, ...]:
    """This machine's glibc; empty where it has another C library."""
    try:
        return tuple(map(int, (os.confstr("CS_GNU_LIBC_VERSION") or "").split()[1].split(".")[:2]))
    except (ValueError, OSError, IndexError):
        return ()
