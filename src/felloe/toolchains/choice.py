"""Which toolchain a cell gets."""

import platform

from felloe.errors import UsageError
from felloe.execution.executor import SYSTEM_PATH, Executor
from felloe.host.mac import probe_mac
from felloe.recipe.cell import BuildTarget
from felloe.recipe.model import Compiler
from felloe.targets import Target
from felloe.toolchains.apple import AppleClang, versions_of
from felloe.toolchains.base import Toolchain
from felloe.toolchains.gcc import Gcc
from felloe.toolchains.gfortran import Gfortran, MacGfortran
from felloe.toolchains.mingw import Mingw
from felloe.toolchains.rust import RustToolchain, why_no_rust
from felloe.toolchains.zig import Zig


def target_toolchain(target: BuildTarget, settings: Compiler) -> Toolchain:
    """Return the toolchain for the binaries of the artifact."""
    if target.platform.os == "linux":
        return Gcc(target.platform, target.host, settings.gcc, settings.runtime)
    if target.platform.os == "windows":
        return Mingw(target.platform, target.host, settings.gcc, settings.runtime)
    if target.host.os == "linux":
        return Zig(target.platform, target.host, settings.minimum_macos)
    return AppleClang(target.platform, target.host, settings.minimum_macos)


def host_toolchain(target: BuildTarget, settings: Compiler) -> Toolchain:
    """Return the toolchain for the programs that a build compiles and then runs on this machine."""
    if target.host.os == "linux":
        return Gcc(target.host, target.host, settings.gcc, "static")
    return AppleClang(target.host, target.host, settings.minimum_macos, runs_here=True)


def rust_toolchain(target: BuildTarget, settings: Compiler, oldest: str) -> RustToolchain:
    """Return the Rust for a source whose rust-version is `oldest`. Raises UsageError if there is none."""
    if not target.platform.rust_triple:
        raise UsageError(*why_no_rust(target.platform))
    return RustToolchain(target.platform, target.host, settings.rust, oldest)


def fortran_toolchain(target: BuildTarget, settings: Compiler) -> Gfortran:
    """Return the Fortran compiler. Raises UsageError where this machine has none for the target."""
    platform, host = target.platform, target.host
    if platform.os == host.os == "linux":
        return Gfortran(platform, host, settings.gcc)
    if platform == host:
        return MacGfortran(platform, host, settings.gcc)
    elsewhere = {"macos": f"Build it on a {platform} Mac.\n", "linux": "Build it on Linux.\n"}
    raise UsageError(
        f"The source has Fortran, which felloe cannot compile for {platform} on {host}.",
        f"{elsewhere.get(platform.os, '')}If the project can do without its Fortran, "
        "say in a recipe, under [compiler]: languages = []",
    )


def describe_machine(host: Target) -> str:
    """Return the lines of a log that give the versions of the system and, on a Mac, of its tools."""
    if host.uses_xcode:
        mac = probe_mac()
        tools = f"{mac.developer_folder}; {versions_of(mac)}"
        return f"# system: macOS {mac.version}, {host.arch}\n# tools: {tools}\n"
    try:
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        name = host.system_name
    libc = ".".join(map(str, host.running_version())) or "absent"
    return f"# system: {name}, {host.arch}; kernel {platform.release()}; glibc {libc}\n"


def system_compiler(target: BuildTarget) -> str:
    """Return the versions of the machine's own compilers; empty if it has none."""
    if target.host.os == "macos":
        mac = probe_mac()
        return f"{mac.clang}; SDK {mac.sdk_version}" if mac.clang else ""
    said = (Executor().capture([name, "--version"], {"PATH": SYSTEM_PATH}) for name in ("cc", "c++", "ld"))
    return "; ".join(text.partition("\n")[0] for text in said if text)
