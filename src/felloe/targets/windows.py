"""Windows, whose wheels are built on Linux."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from felloe.targets.base import SystemVersion, Target
from felloe.targets.foreign import Foreign
from felloe.targets.linux import Linux


@dataclass(frozen=True)
class Windows(Foreign):
    """Windows 10 and later, on x86_64."""

    os: str = field(default="windows", kw_only=True)
    system_name = "Windows"
    sys_platform = "win32"
    os_name = "nt"
    binary_format = "pe"
    versioned_by = "Windows"
    current_version = newest_version = (10, 0)
    without_rust = "conda-forge's Rust for it links only with Microsoft's own libraries"
    stable_abi_suffix = ".pyd"
    emulator = "wine"
    conda_root = "Library"
    shared_library_folder = "bin"
    system_library_folder = "lib"

    @property
    def platform_machine(self) -> str:
        return "AMD64"

    def kernel_release(self, version: SystemVersion) -> str:
        return str(version[0])

    def extension_suffix(self, abi_tag: str) -> str:
        return f".{abi_tag.removesuffix('m')}-{self.pure_tag}.pyd"

    def python_libraries(self, abi_tag: str) -> list[str]:
        own = f"python{abi_tag.removeprefix('cp').removesuffix('m')}"
        return [own] if abi_tag.endswith("t") else [own, "python3"]

    @property
    def numpy_macros(self) -> Mapping[str, str | None]:
        sizes = {"LONG": "4", "OFF_T": "4", "LONGDOUBLE": "8", "COMPLEX_LONGDOUBLE": "16"}
        others = {"NPY_VISIBILITY_HIDDEN": "", "NPY_HAVE_ENDIAN_H": None}
        return {**{f"NPY_SIZEOF_{name}": size for name, size in sizes.items()}, **others}

    @property
    def multiarch(self) -> str:
        return ""

    @property
    def gnu_triple(self) -> str:
        return f"{self.arch}-w64-mingw32"

    @property
    def conda_subdir(self) -> str:
        return "win-64"

    @property
    def conda_systems(self) -> Sequence[Mapping[str, str]]:
        return [{"__win": "10"}]

    @property
    def pure_tag(self) -> str:
        return "win_amd64"

    def wheel_platforms(self, version: SystemVersion) -> list[str]:
        return [self.pure_tag]

    def owns_tag(self, platform_tag: str) -> bool:
        return platform_tag == self.pure_tag

    def uv_platform(self, version: SystemVersion) -> str:
        return f"{self.arch}-pc-windows-msvc"

    def uv_system(self, version: SystemVersion) -> dict[str, object]:
        return {"name": "windows"}

    def sysconfig_platform(self, deployment_target: str) -> str:
        return "win-amd64"

    def python_answers(self, deployment_target: str) -> dict[str, object]:
        return {
            **super().python_answers(deployment_target),
            "architecture": ("64bit", "WindowsPE"),
            "platform": "Windows-10-10.0.19045-SP0",
            "release": "10",
            "version": "10.0.19045",
            "win32_ver": ("10", "10.0.19045", "SP0", "Multiprocessor Free"),
        }

    @property
    def cmake_cross_settings(self) -> dict[str, str]:
        return {**super().cmake_cross_settings, "CMAKE_SYSTEM_VERSION": "10.0"}

    @property
    def builder(self) -> Target:
        return Linux("x86_64")

    def can_be_built_on(self, host: Target) -> bool:
        return host == self.builder
