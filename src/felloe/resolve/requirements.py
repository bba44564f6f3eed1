"""What files of requirements ask for, whatever their format."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.net.addresses import parts_of
from felloe.net.indexes import NO_OPTIONS, IndexOptions
from felloe.system.redact import redact
from felloe.tools.pythons import PythonTarget

Markers = Mapping[str, str]
NOT_A_RELEASE_FIX = (
    "Leave it out of what felloe reads, and install it afterwards. To build it, start a recipe: "
    "felloe new NAME --git URL"
)


@dataclass(frozen=True)
class ParsedRequirement:
    """One requirement, and where it stands. `hashes` are those of the files that it allows, if it says."""

    requirement: Requirement
    origin: str
    hashes: frozenset[str] = frozenset()
    # In a lock file: the packages that require it.
    needed_by: tuple[str, ...] = ()

    @property
    def project(self) -> str:
        return canonicalize_name(self.requirement.name)

    def applies(self, markers: Markers) -> bool:
        return not self.requirement.marker or self.requirement.marker.evaluate(dict(markers))


@dataclass
class RequirementSet:
    """All that a command's `-r` and `--package` ask for."""

    lines: list[ParsedRequirement] = field(default_factory=list)
    constraints: list[ParsedRequirement] = field(default_factory=list)
    overrides: list[ParsedRequirement] = field(default_factory=list)
    # Each lock file, as the pins that it has for a machine.
    locks: list[Callable[[Markers], list[ParsedRequirement]]] = field(default_factory=list)
    indexes: IndexOptions = NO_OPTIONS
    # The addresses under which the wheels of `--index` lie.
    own_places: tuple[str, ...] = ()
    prereleases: bool = False
    # The projects whose published wheels are not to be used. It may hold `:all:`.
    no_binary: set[str] = field(default_factory=set)

    def add_indexes(self, *addresses: str) -> None:
        self.indexes = replace(self.indexes, extra=tuple(dict.fromkeys([*self.indexes.extra, *addresses])))

    def add_links(self, *places: str) -> None:
        self.indexes = replace(self.indexes, find_links=(*self.indexes.find_links, *places))

    def lines_for(self, target: PythonTarget) -> list[ParsedRequirement]:
        markers = target.platform.markers(target.python)
        return [
            *(line for line in self.lines if line.applies(markers)),
            *(line for lock in self.locks for line in lock(markers)),
        ]


def parse_line(text: str, origin: str, hashes: Sequence[str] = ()) -> ParsedRequirement:
    """A requirement of a release on an index, or of one wheel by its address."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        if re.match(r"(git|hg|svn|bzr)\+|[.~/]|\w+://", text):
            raise not_a_release(text, origin) from None
        problem = str(error).splitlines()[0]
        fix = "Write it as NAME, NAME==1.2 or NAME>=1,<2."
        raise UsageError(f"{origin}: '{redact(text)[:200]}' is not a requirement: {problem}.", fix) from None
    if requirement.url and not parts_of(requirement.url).path.endswith(".whl"):
        raise not_a_release(text, origin)
    return ParsedRequirement(requirement, origin, frozenset(it.lower() for it in hashes))


def not_a_release(text: str, origin: str) -> UsageError:
    return UsageError(
        f"{origin}: {redact(text)} is a checkout or an archive, not a release on an index.", NOT_A_RELEASE_FIX
    )
