"""The questions that every platform answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from felloe.versions import python_number

# A release of what decides whether a wheel loads: (2, 28) of glibc, or (14, 0) of macOS.
SystemVersion = tuple[int, int]
SandboxKind = Literal["namespaces", "landlock", "sandbox-exec"]
_GNU_ARCHES = {"x86_64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Target(ABC):
    """A system and a CPU that wheels are built for, or on. Each system is one subclass."""

    # As `platform.system()` and `sys.platform` give it.
    system_name: ClassVar[str]
    sys_platform: ClassVar[str]
    binary_format: ClassVar[Literal["elf", "macho", "pe"]]
    # As `os.name` gives it.
    os_name: ClassVar[str] = "posix"
    # What a `SystemVersion` is the version of, and one that machines in use today have.
    versioned_by: ClassVar[str]
    current_version: ClassVar[SystemVersion]
    # One that takes every wheel that has been published.
    newest_version: ClassVar[SystemVersion]
    # Empty where felloe has no toolchain for Bazel.
    bazel_os: ClassVar[str]
    bazel_libc: ClassVar[str]
    # Why nothing in Rust can be built for it, where it has no `rust_triple`.
    without_rust: ClassVar[str] = "conda-forge has no standard library of Rust for it"
    stable_abi_suffix: ClassVar[str] = ".abi3.so"
    # What can run its binaries on another machine.
    emulator: ClassVar[Literal["qemu", "wine"] | None]
    # The folder of a conda prefix that holds `include` and `lib`, and where in that its shared libraries are.
    conda_root: ClassVar[str] = ""
    shared_library_folder: ClassVar[str] = "lib"
    # Where below `usr` its sysroot has the libraries to link.
    system_library_folder: ClassVar[str] = "lib64"

    # The rest describe it as the machine that builds.
    locale: ClassVar[str]
    # The best first.
    sandboxes: ClassVar[tuple[SandboxKind, ...]]
    # What to tell a user whose machine has none of them.
    sandbox_needs: ClassVar[str]
    confines_bazel: ClassVar[bool]
    # Whether its compiler is Apple's, which felloe cannot supply.
    uses_xcode: ClassVar[bool]
    # Those of the user's variables that choose the system's own compiler.
    compiler_variables: ClassVar[tuple[str, ...]]

    # The system's name in recipes and on the command line.
    os: str = field(kw_only=True)
    # As `platform.machine()` gives it.
    arch: str

    def __str__(self) -> str:
        return f"{self.os}-{self.arch}"

    @property
    def system_glob(self) -> str:
        """The pattern that matches every platform of its system, such as `linux-*`."""
        return f"{self.os}-*"

    @property
    def kernel_headers(self) -> str:
        """conda-forge's package of the kernel's headers, where a sysroot's may be older than those."""
        return ""

    @property
    def rust_triple(self) -> str:
        """What rustc calls it; empty if felloe has no Rust for it."""
        return ""

    @property
    def gnu_arch(self) -> str:
        return _GNU_ARCHES[self.arch]

    @property
    def is_arm(self) -> bool:
        return self.gnu_arch == "aarch64"

    def matches(self, os: str | None, arch: str | None) -> bool:
        """Whether it is of the system and CPU that a recipe's condition names. None stands for any."""
        return os in (None, self.os) and (arch is None or _GNU_ARCHES[arch] == self.gnu_arch)

    def template_names(self) -> dict[str, str]:
        """The attributes that `platform` and `host` have in a recipe's templates."""
        return {"os": self.os, "arch": self.arch, "cpu": self.bazel_cpu}

    @property
    def platform_machine(self) -> str:
        return self.arch

    def kernel_release(self, version: SystemVersion) -> str:
        """The marker `platform_release`. Linux's does not follow from its libc, so a usual one stands in."""
        return "6.1.0"

    def markers(self, python: str, micro: int = 99, version: SystemVersion | None = None) -> dict[str, str]:
        """The environment that requirements' markers are evaluated in. Nothing in it is this machine's."""
        full_version = f"{python_number(python)}.{micro}"
        return {
            "implementation_name": "cpython",
            "implementation_version": full_version,
            "os_name": self.os_name,
            "platform_machine": self.platform_machine,
            "platform_python_implementation": "CPython",
            "platform_release": self.kernel_release(version or self.current_version),
            "platform_system": self.system_name,
            "platform_version": "",
            "python_full_version": full_version,
            "python_version": python_number(python),
            "sys_platform": self.sys_platform,
            "extra": "",
        }

    def system_version(self, major: int, minor: int) -> SystemVersion | None:
        """The version that wheels' tags know such a system by; None if there is no such system."""
        return None

    def is_named_by(self, platform_tag: str) -> bool:
        """Whether a tag in a tool's own spelling, such as `macos_14_0_arm64`, is of this platform."""
        return self.owns_tag(platform_tag.replace("macos_", "macosx_").replace("windows_", "win_"))

    def extension_suffix(self, abi_tag: str) -> str:
        return f".cpython-{abi_tag.removeprefix('cp')}-{self.multiarch}.so"

    def python_libraries(self, abi_tag: str) -> list[str]:
        """The libraries of Python that a module must link: the version's own, then the stable ABI's."""
        return []

    @property
    def numpy_macros(self) -> Mapping[str, str | None]:
        """Where NumPy's headers are configured otherwise than on Linux. None stands for undefined."""
        return {}

    @property
    @abstractmethod
    def multiarch(self) -> str:
        """Python's MULTIARCH."""

    @property
    @abstractmethod
    def gnu_triple(self) -> str:
        """What autoconf calls it."""

    @property
    @abstractmethod
    def conda_subdir(self) -> str: ...

    @property
    @abstractmethod
    def conda_systems(self) -> Sequence[Mapping[str, str]]:
        """The virtual packages to solve for, oldest system first, so that pins serve a whole team."""

    @property
    @abstractmethod
    def bazel_cpu(self) -> str: ...

    @property
    def old_bazel_cpu(self) -> str:
        """Its --cpu before Bazel 6."""
        return self.bazel_cpu

    @property
    def bazel_release_name(self) -> str:
        """What the files of Bazel's releases call it."""
        return f"{self.sys_platform}-{'arm64' if self.is_arm else self.arch}"

    @abstractmethod
    def wheel_platforms(self, version: SystemVersion) -> list[str]:
        """The platform tags that a machine with this version installs, best first."""

    @property
    @abstractmethod
    def pure_tag(self) -> str:
        """The platform tag of a wheel without binaries that is still only for this platform."""

    @abstractmethod
    def uv_system(self, version: SystemVersion) -> dict[str, object]:
        """The system as an interpreter describes it to uv."""

    @abstractmethod
    def owns_tag(self, platform_tag: str) -> bool:
        """Whether a wheel's platform tag is for this system and CPU, at any version."""

    @abstractmethod
    def uv_platform(self, version: SystemVersion) -> str:
        """uv's --python-platform."""

    @abstractmethod
    def uv_variables(self, version: SystemVersion) -> dict[str, str]:
        """What tells uv the rest of that."""

    @abstractmethod
    def running_version(self) -> tuple[int, ...]:
        """The version that this machine has; empty if it has another system."""

    @abstractmethod
    def resolvable_version(self) -> SystemVersion:
        """The newest version that uv can resolve for and this machine meets."""

    @abstractmethod
    def native_version(self) -> SystemVersion:
        """The version to choose a build's own packages for.

        There are two grades, so that one lock file serves many machines. Another machine, as for
        `lock --host`, is taken to be of the newer.
        """

    @abstractmethod
    def foreign_version(self, python: str) -> SystemVersion:
        """The version to choose packages for, where the wheel is built on another platform."""

    @abstractmethod
    def older_versions(self, version: SystemVersion) -> list[SystemVersion]:
        """This version and those before it, newest first. Wheels for any of them serve it."""

    @abstractmethod
    def deployment_target(self, minimum_macos: str) -> str:
        """The oldest system to compile for; empty where the toolchain settles that."""

    @abstractmethod
    def sysconfig_platform(self, deployment_target: str) -> str:
        """As `sysconfig.get_platform()` gives it."""

    @abstractmethod
    def build_variables(self, deployment_target: str) -> dict[str, str]:
        """What tells a build of its deployment target."""

    @abstractmethod
    def python_answers(self, deployment_target: str) -> dict[str, object]:
        """What the functions of Python's `platform` module return there, by name."""

    @property
    def cmake_cross_settings(self) -> dict[str, str]:
        return {"CMAKE_SYSTEM_NAME": self.system_name, "CMAKE_SYSTEM_PROCESSOR": self.arch}

    @property
    def meson_system(self) -> str:
        return self.system_name.lower()

    @property
    def builder(self) -> "Target | None":
        """The kind of machine that is best for compiling its wheels; None if there is no compiler for it."""
        return self

    @abstractmethod
    def can_be_built_on(self, host: "Target") -> bool: ...

    @property
    def translates(self) -> "Target | None":
        """The other platform whose programs it can run, as Apple Silicon does with Rosetta."""
        return None
