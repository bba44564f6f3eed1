"""macOS."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.tags import mac_platforms

from felloe.targets.base import SystemVersion, Target
from felloe.targets.linux import Linux

_OLDER_GRADE = (13, 0)


@dataclass(frozen=True)
class MacOS(Target):
    """Intel Macs and Apple Silicon."""

    os: str = field(default="macos", kw_only=True)
    system_name = "Darwin"
    sys_platform = "darwin"
    binary_format = "macho"
    versioned_by = "macOS"
    current_version = (14, 0)
    newest_version = (40, 0)
    bazel_os = "osx"
    bazel_libc = "macosx"
    locale = "en_US.UTF-8"
    sandboxes = ("sandbox-exec",)
    sandbox_needs = "sandbox-exec failed its trial, as it does inside another sandbox."
    # Bazel under sandbox-exec has never been tried.
    confines_bazel = False
    uses_xcode = True
    compiler_variables = ("DEVELOPER_DIR",)
    emulator = None

    @property
    def multiarch(self) -> str:
        return "darwin"

    @property
    def gnu_triple(self) -> str:
        return f"{self.gnu_arch}-apple-darwin"

    @property
    def rust_triple(self) -> str:
        return self.gnu_triple

    @property
    def conda_subdir(self) -> str:
        return {"x86_64": "osx-64", "arm64": "osx-arm64"}[self.arch]

    @property
    def conda_systems(self) -> Sequence[Mapping[str, str]]:
        return [{"__unix": "0", "__osx": version} for version in ("11.0", "13.0")]

    @property
    def bazel_cpu(self) -> str:
        return f"darwin_{self.arch}"

    @property
    def old_bazel_cpu(self) -> str:
        return self.bazel_cpu if self.is_arm else "darwin"

    def wheel_platforms(self, version: SystemVersion) -> list[str]:
        return list(mac_platforms(version, self.arch))

    @property
    def pure_tag(self) -> str:
        return "macosx_11_0_arm64" if self.is_arm else "macosx_10_9_x86_64"

    def system_version(self, major: int, minor: int) -> SystemVersion | None:
        is_known = ((11, 0) if self.is_arm else (10, 9)) <= (major, minor) <= self.newest_version
        return (major, minor if major == 10 else 0) if is_known else None

    def uv_system(self, version: SystemVersion) -> dict[str, object]:
        return {"name": "macos", "major": version[0], "minor": version[1]}

    def kernel_release(self, version: SystemVersion) -> str:
        # Darwin 19 is macOS 10.15, 20 to 24 are macOS 11 to 15, and 25 is macOS 26.
        major, minor = version
        return f"{minor + 4 if major == 10 else major + 9 if major < 26 else major - 1}.0.0"

    def owns_tag(self, platform_tag: str) -> bool:
        return platform_tag.startswith("macosx") and platform_tag.endswith((self.arch, "universal2"))

    def uv_platform(self, version: SystemVersion) -> str:
        return self.gnu_triple

    def uv_variables(self, version: SystemVersion) -> dict[str, str]:
        return {"MACOSX_DEPLOYMENT_TARGET": f"{version[0]}.{version[1]}"}

    def running_version(self) -> tuple[int, ...]:
        return macos_version()

    def resolvable_version(self) -> SystemVersion:
        major, minor = (*macos_version(), 0)[:2]
        return major, minor if major == 10 else 0

    def native_version(self) -> SystemVersion:
        is_older = () < macos_version()[:1] < self.current_version[:1]
        return _OLDER_GRADE if is_older else self.current_version

    def foreign_version(self, python: str) -> SystemVersion:
        return _OLDER_GRADE

    def older_versions(self, version: SystemVersion) -> list[SystemVersion]:
        return [(major, 0) for major in range(version[0], 9, -1)]

    def deployment_target(self, minimum_macos: str) -> str:
        return minimum_macos

    def sysconfig_platform(self, deployment_target: str) -> str:
        return f"macosx-{deployment_target}-{self.arch}"

    def build_variables(self, deployment_target: str) -> dict[str, str]:
        return {
            "_PYTHON_HOST_PLATFORM": self.sysconfig_platform(deployment_target),
            "MACOSX_DEPLOYMENT_TARGET": deployment_target,
        }

    def python_answers(self, deployment_target: str) -> dict[str, object]:
        return {
            "system": self.system_name,
            "machine": self.arch,
            "processor": "arm" if self.is_arm else self.arch,
            "mac_ver": (deployment_target, ("", "", ""), self.arch),
        }

    @property
    def cmake_cross_settings(self) -> dict[str, str]:
        return {
            **super().cmake_cross_settings,
            # There is no install_name_tool, so each binary is linked as it will be installed.
            "CMAKE_INSTALL_NAME_TOOL": "false",
            "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
            "CMAKE_BUILD_WITH_INSTALL_NAME_DIR": "ON",
            "CMAKE_SYSTEM_VERSION": "20",  # Darwin's number for macOS 11.
        }

    def can_be_built_on(self, host: Target) -> bool:
        return host == self or isinstance(host, Linux)

    @property
    def translates(self) -> Target | None:
        return MacOS("x86_64") if self.is_arm else None


def macos_version() -> tuple[int, ...]:
    """This machine's macOS; empty on any other system."""
    version = tuple(int(part) for part in platform.mac_ver()[0].split(".") if part)
    if version[:2] != (10, 16) and version[:1] != (16,):
        return version
    # No such macOS exists: a Python built with an older SDK is told so. The kernel tells every program the
    # truth. Darwin 20 to 24 are macOS 11 to 15, and Darwin 25 is macOS 26.
    darwin = int(platform.release().partition(".")[0])
    return (darwin + 1, 0) if darwin >= 25 else (max(darwin - 9, 11), 0)
