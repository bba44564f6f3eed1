"""CPython from conda-forge: to run here, to run under an emulator, or only for its headers."""

from dataclasses import dataclass
from pathlib import Path

from packaging import tags

from felloe.targets import SystemVersion, Target
from felloe.versions import python_number, version_order


@dataclass(frozen=True)
class PythonTarget:
    """The interpreter that Python packages are chosen for, and the oldest system that it runs on."""

    python: str
    platform: Target
    oldest: SystemVersion
    # The last part of its version. Unless that is known, it is taken to be the latest.
    micro: int = 99

    @property
    def full_version(self) -> str:
        return f"{python_number(self.python)}.{self.micro}"

    @property
    def system(self) -> str:
        return f"{self.oldest[0]}.{self.oldest[1]}"

    @property
    def markers(self) -> dict[str, str]:
        return self.platform.markers(self.python, self.micro, self.oldest)

    def supported_tags(self) -> list[tags.Tag]:
        """The tags of the wheels that it installs, best first."""
        version, platforms = version_order(self.python), self.platform.wheel_platforms(self.oldest)
        return [
            *tags.cpython_tags(version, [abi_tag(self.python)], platforms),
            *tags.compatible_tags(version, interpreter_tag(self.python), platforms),
        ]

    def __str__(self) -> str:
        return f"Python {self.python}, {self.platform}, {self.platform.versioned_by} {self.system}"


def python_spec(version: str) -> str:
    """PyPy, and the builds with and without the GIL, all share the package's name."""
    build = f"cp{version.replace('.', '')}" if version_order(version) >= (3, 13) else "cpython"
    return f"python {python_number(version)}.* *_{build}"


def sysroot_spec(platform: Target, glibc_minor: int = 17) -> str:
    return f"sysroot_{platform.conda_subdir} 2.{glibc_minor}.*"


def sysroot_in(prefix: Path, platform: Target) -> Path:
    return prefix / platform.gnu_triple / "sysroot"


def headers_in(prefix: Path, version: str) -> Path:
    return next(prefix.glob(f"include/python{version}*"), prefix / "include")


def interpreter_tag(version: str) -> str:
    return f"cp{python_number(version).replace('.', '')}"


def abi_tag(version: str) -> str:
    return f"cp{version.replace('.', '')}{'m' if version_order(version) < (3, 8) else ''}"


def extension_suffix(version: str, platform: Target) -> str:
    return platform.extension_suffix(abi_tag(version))


def native_target(version: str, host: Target) -> PythonTarget:
    return PythonTarget(version, host, host.native_version())


def foreign_target(version: str, platform: Target) -> PythonTarget:
    return PythonTarget(version, platform, platform.foreign_version(version))
