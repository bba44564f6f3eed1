"""The interface of a toolchain, and its form as scripts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from felloe.store.entries import digest
from felloe.system.files import sha256_of, write_script
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, PinnedNeeds
from felloe.wheels.repair.origins import Origin

# In a flag, this stands for the toolchain's folder.
ROOT = "{root}"


@dataclass(frozen=True, kw_only=True)
class Commands:
    """How to run a toolchain. Patterns of files are relative to its folder."""

    family: Literal["gcc", "clang"]
    # Whether the compiler is `zig cc`, which spells some of Clang's flags in its own way.
    is_zig: bool = False
    # The shell code of each program, in which $root is the folder. `gcc` is Bazel's name for the one that
    # compiles and links, in any language and of any family.
    programs: Mapping[str, str]
    compile_flags: Sequence[str]
    cxx_flags: Sequence[str] = ()
    link_flags: Sequence[str]
    # For shared libraries alone: configure learns what a system lacks from a program that fails to link.
    library_link_flags: Sequence[str] = ()
    # For a program that loads a library and lends it functions.
    loader_flags: Sequence[str] = ("-rdynamic", "-ldl")
    # What a compile and a link read, for a build system that sends them to another machine.
    compile_files: Sequence[str] = ()
    link_files: Sequence[str] = ()
    # Those of them that felloe writes or edits, for which no pin stands.
    own_files: Sequence[str] = ()
    # The folders of the headers that it brings, where they lie outside its own.
    system_includes: Sequence[str] = ()


@dataclass(frozen=True)
class LanguageToolchain(ABC):
    """A compiler for one language, which runs on `host` and makes binaries for `platform`."""

    platform: Target
    host: Target

    @abstractmethod
    def describe(self) -> str:
        """Return the toolchain's name for people, without asking anything of this machine."""

    @abstractmethod
    def versions(self, needs: PinnedNeeds) -> str:
        """Return the exact versions of the compiler, the linker and the SDK or sysroot, for a log."""

    def needs(self) -> list[Need]:
        return []

    def linked_packages(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Origin]:
        """Return the packages whose code the toolchain links into a binary."""
        return []

    def runtime_folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Path]:
        """Return the folders of the shared libraries that no system is sure to have, such as OpenMP's."""
        return []


@dataclass(frozen=True)
class Toolchain(LanguageToolchain):
    """The compiler of C and C++, with the linker and archiver that every language uses."""

    @abstractmethod
    def commands(self) -> Commands:
        """Return the programs and flags, which with the pins decide all that the toolchain makes."""

    def functions_to_hide(self) -> list[str]:
        """Return the functions that a link finds and the target's oldest system lacks."""
        return []

    def folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> dict[str, Path]:
        """Install what the programs expect in the toolchain's folder, and return it by name."""
        return {}

    def sysroot(self, root: Path) -> Path | None:
        """Return the folder of the target's C library and its headers, if the toolchain brings one."""
        return None

    def driver_link_flags(self) -> Sequence[str]:
        """Return the link flags for setuptools, CMake and Meson, where they differ from Bazel's."""
        return self.commands().link_flags

    def front_script(self, root: Path, driver: Path, python_libraries: Sequence[Path]) -> str:
        """Return a script that rewrites each command of a build and hands it to `driver`; empty for none."""
        return ""

    def python_script(self) -> str:
        """Return a script that the build's Python is to run as it starts; empty for none."""
        return ""

    def fit_to_source(self, root: Path, tree: Path) -> None:
        """Add to the toolchain's folder what this source expects of the target's usual compiler."""
        return

    def refuse_link(self, output: Iterable[str], libraries: Path) -> None:
        """Raise FelloeError if a failed build's output shows a library that the toolchain cannot use."""
        return

    def refuse_sources(self, sources: Iterable[Path]) -> None:
        """Raise FelloeError if the toolchain has compiled any of these files into wrong code."""
        return

    def makes_programs_that_run(self) -> bool:
        """Return whether its programs are sure to start on this machine."""
        return False

    def reinstall_fix(self) -> str:
        """Return what to do if it cannot build the smallest program."""
        return "Set FELLOE_CACHE to a new folder, on a file system that lets programs run (no noexec)."

    def write_scripts(self, root: Path) -> None:
        """Write the programs. They name no path of the cache, so every cache has the same."""
        for program, code in self.commands().programs.items():
            write_script(root / "bin" / program, f"#!/bin/sh\nroot=${{0%/bin/*}}\n{code}\n")

    def write(self, root: Path, needs: PinnedNeeds, fetcher: Fetcher) -> None:
        """Make the toolchain's folder."""
        self.write_scripts(root)
        for name, folder in self.folders(needs, fetcher).items():
            (root / name).symlink_to(folder)

    def content_hash(self, root: Path, needs: PinnedNeeds) -> str:
        """Return a hash that changes with any file that the scripts at `root` run or read."""
        own = [path for pattern in self.commands().own_files for path in sorted(root.glob(pattern))]
        hashes = {str(path.relative_to(root)): sha256_of(path) for path in own if path.is_file()}
        return digest([[needs.pins[need.name] for need in self.needs()], hashes])


def with_root(flags: Sequence[str], root: str) -> list[str]:
    """Return the flags with the toolchain's folder in the place of ROOT."""
    return [flag.replace(ROOT, root) for flag in flags]
