"""The interface of a toolchain, and its form as scripts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from felloe.store.entries import digest
from felloe.system.files import sha256_of, write_script
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, PinnedNeeds

if TYPE_CHECKING:
    from felloe.wheels.repair.origins import Origin

# In a flag, this stands for the toolchain's folder.
ROOT = "{root}"


@dataclass(frozen=True, kw_only=True)
class Commands:
    """How to run a toolchain. Patterns of files are relative to its folder."""

    family: Literal["gcc", "clang"]
    # The shell code of each program, in which $root is the folder. `gcc` compiles and links any language.
    programs: Mapping[str, str]
    compile_flags: Sequence[str]
    cxx_flags: Sequence[str] = ()
    link_flags: Sequence[str]
    # What a compile and a link read, for a build system that sends them to another machine.
    compile_files: Sequence[str] = ()
    link_files: Sequence[str] = ()
    # Those of them that felloe writes or edits, for which no pin stands.
    own_files: Sequence[str] = ()
    # The folders of the headers that it brings, where they lie outside its own.
    system_includes: Sequence[str] = ()


@dataclass(frozen=True)
class Toolchain(ABC):
    """A compiler, linker and archiver that run on `host` and make binaries for `platform`."""

    platform: Target
    host: Target

    @abstractmethod
    def describe(self) -> str:
        """Its name for people. Asks nothing of this machine."""

    @abstractmethod
    def commands(self) -> Commands:
        """With its pins, all that decides what it makes."""

    def needs(self) -> list[Need]:
        return []

    def folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> dict[str, Path]:
        """What its programs expect in its folder, installed, by name."""
        return {}

    def linked_packages(self, needs: PinnedNeeds, fetcher: Fetcher) -> list["Origin"]:
        """The packages whose code it links into what it makes."""
        return []

    def runtime_folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Path]:
        """Where it has the target's shared libraries that no system is sure to have, such as OpenMP's."""
        return []

    def sysroot(self, root: Path) -> Path | None:
        """The target's C library and its headers, where it brings those as a folder."""
        return None

    def driver_link_flags(self) -> Sequence[str]:
        """The link flags for a build system that decides itself which symbols a library exports."""
        return self.commands().link_flags

    def write(self, root: Path, needs: PinnedNeeds, fetcher: Fetcher) -> None:
        """Make its folder. The scripts name no path of the cache, so they are the same in every one."""
        for program, code in self.commands().programs.items():
            write_script(root / "bin" / program, f"#!/bin/sh\nroot=${{0%/bin/*}}\n{code}\n")
        for name, folder in self.folders(needs, fetcher).items():
            (root / name).symlink_to(folder)

    def content_hash(self, root: Path, needs: PinnedNeeds) -> str:
        """A hash that changes with any file that its scripts at `root` run or read."""
        own = [path for pattern in self.commands().own_files for path in sorted(root.glob(pattern))]
        hashes = {str(path.relative_to(root)): sha256_of(path) for path in own if path.is_file()}
        return digest([[needs.pins[need.name] for need in self.needs()], hashes])


def placed(flags: Sequence[str], root: str) -> list[str]:
    return [flag.replace(ROOT, root) for flag in flags]
