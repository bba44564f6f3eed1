"""Linux with musl, for which felloe chooses wheels and builds pure ones, and has no compiler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from felloe.errors import UsageError
from felloe.targets.base import SystemVersion, Target
from felloe.targets.foreign import Foreign


@dataclass(frozen=True)
class MuslLinux(Foreign):
    """The systems of musllinux wheels, such as Alpine. It refuses each question that only a compiler asks."""

    os: str = field(default="musllinux", kw_only=True)
    system_name = "Linux"
    sys_platform = "linux"
    binary_format = "elf"
    versioned_by = "musl"
    current_version = newest_version = (1, 2)
    emulator = None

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
    def builder(self) -> None:
        return None

    def can_be_built_on(self, host: Target) -> bool:
        return False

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
