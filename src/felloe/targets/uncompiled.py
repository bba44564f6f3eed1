"""The platforms for which felloe chooses wheels and builds pure ones, and has no compiler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from felloe.errors import UsageError
from felloe.targets.base import SystemVersion, Target


@dataclass(frozen=True)
class Uncompiled(Target):
    """Refuses each question that only a compiler, or a machine of its own, would ask."""

    bazel_os = bazel_libc = locale = sandbox_needs = emulator_fix = ""
    sandboxes = compiler_variables = ()
    confines_bazel = uses_xcode = False

    def _refuse(self) -> NoReturn:
        raise UsageError(
            f"felloe neither runs on {self} nor compiles for it.",
            "It serves that platform with `missing`, and with `build -r` where nothing native is missing.",
        )

    @property
    def multiarch(self) -> str:
        self._refuse()

    @property
    def gnu_triple(self) -> str:
        self._refuse()

    @property
    def conda_subdir(self) -> str:
        self._refuse()

    @property
    def conda_systems(self) -> Sequence[Mapping[str, str]]:
        self._refuse()

    @property
    def bazel_cpu(self) -> str:
        return self.arch

    @property
    def emulators(self) -> tuple[str, ...]:
        return ()

    def can_be_built_on(self, host: Target) -> bool:
        return False

    def uv_variables(self, version: SystemVersion) -> dict[str, str]:
        return {}

    def running_version(self) -> tuple[int, ...]:
        return ()

    def resolvable_version(self) -> SystemVersion:
        return self.current_version

    def native_version(self) -> SystemVersion:
        return self.current_version

    def foreign_version(self, python: str) -> SystemVersion:
        return self.current_version

    def older_versions(self, version: SystemVersion) -> list[SystemVersion]:
        return [version]

    def deployment_target(self, minimum_macos: str) -> str:
        return ""

    def build_variables(self, deployment_target: str) -> dict[str, str]:
        return {}

    def python_answers(self, deployment_target: str) -> dict[str, object]:
        machine = self.platform_machine
        return {"system": self.system_name, "machine": machine, "processor": machine, "libc_ver": ("", "")}


@dataclass(frozen=True)
class MuslLinux(Uncompiled):
    """The systems of musllinux wheels, such as Alpine."""

    os: str = field(default="musllinux", kw_only=True)
    system_name = "Linux"
    sys_platform = "linux"
    binary_format = "elf"
    versioned_by = "musl"
    current_version = newest_version = (1, 2)

    @property
    def pure_tag(self) -> str:
        return f"musllinux_1_1_{self.arch}"

    def wheel_platforms(self, version: SystemVersion) -> list[str]:
        return [f"musllinux_1_{minor}_{self.arch}" for minor in range(version[1], -1, -1)]

    def owns_tag(self, platform_tag: str) -> bool:
        return platform_tag.startswith("musllinux") and platform_tag.endswith(self.arch)

    def uv_platform(self, version: SystemVersion) -> str:
        return f"{self.arch}-unknown-linux-musl"

    def uv_system(self, version: SystemVersion) -> dict[str, object]:
        return {"name": "musllinux", "major": version[0], "minor": version[1]}

    def sysconfig_platform(self, deployment_target: str) -> str:
        return f"linux-{self.arch}"


@dataclass(frozen=True)
class Windows(Uncompiled):
    """Windows on x86_64."""

    os: str = field(default="windows", kw_only=True)
    system_name = "Windows"
    sys_platform = "win32"
    os_name = "nt"
    binary_format = "pe"
    versioned_by = "Windows"
    current_version = newest_version = (10, 0)

    @property
    def platform_machine(self) -> str:
        return "AMD64"

    @property
    def pure_tag(self) -> str:
        return "win_amd64"

    def kernel_release(self, version: SystemVersion) -> str:
        return str(version[0])

    def wheel_platforms(self, version: SystemVersion) -> list[str]:
        return [self.pure_tag]

    def owns_tag(self, platform_tag: str) -> bool:
        return platform_tag == self.pure_tag

    def uv_platform(self, version: SystemVersion) -> str:
        return "x86_64-pc-windows-msvc"

    def uv_system(self, version: SystemVersion) -> dict[str, object]:
        return {"name": "windows"}

    def sysconfig_platform(self, deployment_target: str) -> str:
        return "win-amd64"
