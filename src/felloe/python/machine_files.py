"""A toolchain as CMake and Meson read it."""

from pathlib import Path

from felloe.recipe.cell import BuildTarget
from felloe.toolchains.drivers import Drivers


def cmake_file(drivers: Drivers, target: BuildTarget, sysroot: Path | None, libraries: Path | None) -> str:
    platform, tools = target.platform, drivers.folder
    settings: dict[str, object] = {
        "CMAKE_C_COMPILER": tools / "cc",
        "CMAKE_CXX_COMPILER": tools / "c++",
        "CMAKE_BUILD_RPATH_USE_ORIGIN": "ON",
        "CMAKE_FIND_USE_PACKAGE_REGISTRY": "OFF",
    }
    if sysroot or target.cross:
        settings["CMAKE_FIND_USE_CMAKE_SYSTEM_PATH"] = "OFF"
    else:  # On a Mac, the system's path holds the SDK too.
        settings["CMAKE_IGNORE_PREFIX_PATH"] = "/usr/local;/opt/homebrew;/opt/local"
    if target.cross:
        settings["CMAKE_SYSTEM_NAME"] = "Darwin" if platform.os == "macos" else "Linux"
        settings["CMAKE_SYSTEM_PROCESSOR"] = platform.arch
    if target.cross and platform.os == "macos":
        # There is no install_name_tool, so each binary is linked as it will be installed.
        settings["CMAKE_INSTALL_NAME_TOOL"] = "false"
        settings |= dict.fromkeys(
            ("CMAKE_BUILD_WITH_INSTALL_RPATH", "CMAKE_BUILD_WITH_INSTALL_NAME_DIR"), "ON"
        )
        settings["CMAKE_SYSTEM_VERSION"] = "20"  # Darwin's number for macOS 11.
    searched = [("CMAKE_PREFIX_PATH", libraries)] if libraries else []
    if sysroot:
        searched += [
            ("CMAKE_INCLUDE_PATH", sysroot / "usr/include"),
            ("CMAKE_LIBRARY_PATH", sysroot / "usr/lib64"),
        ]
    lines = [f"set({name} [=[{value}]=])" for name, value in settings.items()]
    lines += [f"list(APPEND {name} [=[{folder}]=])" for name, folder in searched]
    return "\n".join(lines) + "\n"


def meson_file(drivers: Drivers, target: BuildTarget, python: Path) -> str:
    platform, tools = target.platform, drivers.folder
    programs = {"c": "cc", "cpp": "c++", "ar": "ar", "strip": "strip", "pkg-config": "pkg-config"}
    sections: dict[str, dict[str, object]] = {
        "binaries": {key: tools / name for key, name in programs.items() if (tools / name).exists()},
        "host_machine": {
            "system": "darwin" if platform.os == "macos" else "linux",
            "cpu_family": platform.gnu_arch,
            "cpu": platform.gnu_arch,
            "endian": "little",
        },
    }
    sections["binaries"]["python"] = python
    lines = ["[properties]", f"needs_exe_wrapper = {str(target.cross).lower()}"]
    for section, settings in sections.items():
        lines += [f"[{section}]", *(f"{key} = '''{value}'''" for key, value in settings.items())]
    return "\n".join(lines) + "\n"
