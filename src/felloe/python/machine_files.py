"""A toolchain as CMake and Meson read it."""

from collections.abc import Sequence
from pathlib import Path

from felloe.recipe.cell import BuildTarget
from felloe.toolchains.drivers import Drivers

# For any that is not named, CMake takes this machine's, which may not read the target's files.
_CMAKE_PROGRAMS = {
    "CMAKE_C_COMPILER": "cc",
    "CMAKE_CXX_COMPILER": "c++",
    "CMAKE_STRIP": "strip",
    **{
        f"CMAKE_{user}{program.upper()}": program
        for user in ("", "C_COMPILER_", "CXX_COMPILER_")
        for program in ("ar", "ranlib")
    },
}


def cmake_file(
    drivers: Drivers,
    target: BuildTarget,
    sysroot: Path | None,
    libraries: Path | None,
    emulator: Sequence[str] = (),
    python_libraries: Sequence[Path] = (),
) -> str:
    """Return the text of a toolchain file."""
    settings: dict[str, object] = {
        **{setting: drivers.folder / program for setting, program in _CMAKE_PROGRAMS.items()},
        "CMAKE_BUILD_RPATH_USE_ORIGIN": "ON",
        "CMAKE_FIND_USE_PACKAGE_REGISTRY": "OFF",
    }
    if drivers.fortran_compiler.exists():
        settings["CMAKE_Fortran_COMPILER"] = drivers.folder / "gfortran"
    if sysroot or target.cross:
        settings["CMAKE_FIND_USE_CMAKE_SYSTEM_PATH"] = "OFF"
    else:  # On a Mac, the system's path holds the SDK too.
        settings["CMAKE_IGNORE_PREFIX_PATH"] = "/usr/local;/opt/homebrew;/opt/local"
    if target.cross:
        settings |= target.platform.cmake_cross_settings
    if emulator:
        settings["CMAKE_CROSSCOMPILING_EMULATOR"] = ";".join(emulator)
    searched = [("CMAKE_PREFIX_PATH", libraries)] if libraries else []
    if sysroot:
        searched += [
            ("CMAKE_INCLUDE_PATH", sysroot / "usr/include"),
            ("CMAKE_LIBRARY_PATH", sysroot / "usr" / target.platform.system_library_folder),
        ]
    lines = [f"set({name} [=[{value}]=])" for name, value in settings.items()]
    lines += [f"list(APPEND {name} [=[{folder}]=])" for name, folder in searched]
    for library, kind in zip(python_libraries, ("LIBRARY", "SABI_LIBRARY"), strict=False):
        # In the cache, where a backend's own value comes first, and where old FindPythonLibs looks.
        names = (f"{module}_{kind}" for module in ("Python", "Python3", "PYTHON"))
        lines += [f'set({name} [=[{library}]=] CACHE FILEPATH "")' for name in names]
    return "\n".join(lines) + "\n"


def meson_file(drivers: Drivers, target: BuildTarget, python: Path, emulator: Sequence[str] = ()) -> str:
    """Return the text of a cross file."""
    platform, tools = target.platform, drivers.folder
    programs = {"c": "cc", "cpp": "c++", "ar": "ar", "strip": "strip", "pkg-config": "pkg-config"}
    programs |= {"fortran": "gfortran", "windres": "windres"}
    sections: dict[str, dict[str, object]] = {
        "binaries": {key: tools / name for key, name in programs.items() if (tools / name).exists()},
        "host_machine": {
            "system": platform.meson_system,
            "cpu_family": platform.gnu_arch,
            "cpu": platform.gnu_arch,
            "endian": "little",
        },
    }
    sections["binaries"]["python"] = python
    lines = ["[properties]", f"needs_exe_wrapper = {str(target.cross).lower()}"]
    for section, settings in sections.items():
        lines += [f"[{section}]", *(f"{key} = '''{value}'''" for key, value in settings.items())]
        if section == "binaries" and emulator:
            lines.append("exe_wrapper = [" + ", ".join(f"'''{word}'''" for word in emulator) + "]")
    return "\n".join(lines) + "\n"
