"""A parsed platform tag, and the questions that the operating system behind it answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from felloe.findings import Finding
from felloe.wheels.formats.binary import Binary, BinaryFormat
from felloe.wheels.formats.slices import Data, Slice

USE_AUTO = "felloe retag --platform-tag auto"


@dataclass(frozen=True)
class PlatformTag:
    """One kind of machine on which a platform tag says that the wheel works."""

    tag: str
    system: "System"
    arch: str
    family: str  # The tag's first word, such as manylinux. Versions compare only within a family.
    version: tuple[int, int] = (0, 0)  # The oldest release of `versioned_by` that will do.
    versioned_by: str = ""
    libc: str | None = None  # Set where the system comes with one of several C libraries.
    is_local: bool = False  # The tag promises nothing of any machine but the one that built the wheel.

    @property
    def platform(self) -> str:
        return f"{self.system.name}-{self.arch}"

    @property
    def oldest_system(self) -> str:
        """The oldest system that will do, such as `glibc 2.17`; empty if the tag names none."""
        return f"{self.versioned_by} {dotted(self.version)}" if self.versioned_by else ""

    @property
    def is_offered(self) -> bool:
        """Whether any installer asks for the tag."""
        return not self.system.why_not_offered(self)

    def covers(self, other: "PlatformTag") -> bool:
        """Return whether installers take this tag on every machine that `other` makes a promise to."""
        if self.platform != other.platform:
            return False
        return other.is_local or (self.family == other.family and self.version <= other.version)


class Evidence(Protocol):
    """A wheel's present tags and its binaries, from which it earns new tags."""

    claims: Sequence[PlatformTag]
    binaries: Sequence[Binary]

    def essential(self, target: PlatformTag) -> list[Binary]:
        """Return the binaries that must load on such a machine."""

    def obstacles(self, target: PlatformTag) -> set[str]:
        """Return each reason why those binaries do not earn the tag."""

    def holds(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        """Return whether a library that the binary needs is in the wheel."""

    def others_supply(self, needed: str) -> bool:
        """Return whether a dependency, or the wheel's Python code, may supply a library."""


class System(ABC):
    """An operating system whose wheels felloe can check: its tags, libraries, symbols and loader."""

    # As in a platform's name and `Slice.os`; and as in a sentence.
    name: ClassVar[str]
    title: ClassVar[str]
    format: ClassVar[BinaryFormat]
    example_tag: ClassVar[str]
    # Matches the start of its tags, and of misspelt ones.
    tag_start: ClassVar[re.Pattern[str]]
    # Matches the tags that installers take for it, but whose CPUs felloe does not check.
    unchecked_tag: ClassVar[re.Pattern[str]]
    # The variables that name further folders for its loader to search.
    search_variables: ClassVar[tuple[str, ...]]

    # Tags

    @abstractmethod
    def parse_tag(self, tag: str) -> tuple[PlatformTag, ...]:
        """Return a target for each CPU that the tag names; none if it is not this system's."""

    @abstractmethod
    def any_machine(self, arch: str, libc: str | None = None) -> PlatformTag:
        """Return the target that stands for a machine with this CPU, whatever its version."""

    @abstractmethod
    def has_tags_for(self, arch: str) -> bool:
        """Return whether code for this CPU can earn a tag."""

    @abstractmethod
    def why_not_offered(self, target: PlatformTag) -> str:
        """Return why no installer asks for the tag; empty if one does."""

    @abstractmethod
    def earned_tags(self, archs: Sequence[str], evidence: Evidence) -> list[str]:
        """Return the tags that a wheel earns with its binaries for these CPUs."""

    @abstractmethod
    def obstacles(self, target: PlatformTag, binary: Binary, evidence: Evidence) -> Iterator[str]:
        """Yield each reason why a binary does not earn a tag, in words that follow the binary's name."""

    def remarks(self, earned: Sequence[str], evidence: Evidence) -> Iterator[tuple[str, str]]:
        """Yield a warning and its fix for whatever may surprise a user in the earned tags."""
        return iter(())

    def what_raised(self, targets: Sequence[PlatformTag], evidence: Evidence) -> list[str]:
        """Return the symbols that keep a wheel from the oldest tag that felloe gives, the newest first."""
        return []

    # Libraries and symbols

    @abstractmethod
    def has_library(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        """Return whether every machine under the tag has a library that the binary needs."""

    @abstractmethod
    def has_symbol(self, target: PlatformTag, symbol: str, libraries: Collection[str]) -> bool:
        """Return whether an import that names no library is found, once these system libraries are loaded."""

    def is_portability_trap(self, symbol: str) -> bool:
        """Return whether this system's C library has a symbol that code for another may wrongly count on."""
        return False

    def knows_symbols_of(self, library: str) -> bool:
        """Return whether `has_symbol` knows all of a system library, and so can judge a flat namespace."""
        return False

    def usual_supplier(self, needed: str) -> str:
        """Return what installs a library that most such machines have, though not all; empty for others."""
        return ""

    def may_run(self, target: PlatformTag, binary: Binary) -> bool:
        """Return whether code for another platform may be right under this tag."""
        return False

    def outgrows_cxx_runtime(self, code: Slice) -> bool:
        """Return whether a library needs a newer C++ runtime than the oldest systems have."""
        return False

    def may_bundle(self, needed: str, *, with_cxx_runtime: bool) -> bool:
        """Return whether a wheel may carry its own copy of a library that the system has too."""
        return True

    # Checks

    @abstractmethod
    def check_tag(self, target: PlatformTag, binary: Binary) -> Iterator[Finding]:
        """Report what a binary needs beyond the oldest machine that the tag promises."""

    @abstractmethod
    def check_module_name(self, target: PlatformTag, binary: Binary) -> Iterator[Finding]:
        """Report an extension module whose file name is for another platform."""

    @abstractmethod
    def check_loading(self, target: PlatformTag, binary: Binary, *, is_opened: bool) -> Iterator[Finding]:
        """Report what the loader refuses in the binary itself. `is_opened` says that `dlopen` may load it."""

    def needs_whole_files(self, target: PlatformTag) -> bool:
        """Return whether `check_content` applies, which costs the unpacking of each binary in full."""
        return False

    def check_content(self, member: str, data: Data) -> Iterator[Finding]:
        """Report the faults that only a binary's every byte can show."""
        return iter(())

    def check_file_names(self, members: Iterable[str]) -> Iterator[Finding]:
        """Report the members that its file systems cannot hold."""
        return iter(())

    # The machine that felloe runs on

    def machine_folders(self) -> list[str]:
        """Return the folders that this machine's loader searches by default, and perhaps absent ones."""
        return []

    @abstractmethod
    def is_built_in(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        """Return whether the loader has a library without there being a file of that name."""

    @abstractmethod
    def first_refused_in(self, fault_id: str) -> tuple[int, ...]:
        """Return the first version of the system to refuse a binary with this fault; empty if all do."""

    def check_versions(self, binary: Binary, copies: Callable[[str], list[Slice]]) -> Iterator[Finding]:
        """Report each library of which all of the machine's `copies` are too old for the binary."""
        return iter(())


def not_covered(old: Iterable[PlatformTag], new: Sequence[PlatformTag]) -> list[PlatformTag]:
    """Return those of the old targets that none of the new ones covers."""
    return [target for target in old if not any(other.covers(target) for other in new)]


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
