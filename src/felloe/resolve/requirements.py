"""What files of requirements ask for, whatever their format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from felloe.errors import UsageError, suggest
from felloe.net.addresses import local_path, parts_of
from felloe.net.indexes import NO_OPTIONS, IndexOptions, combined, portable
from felloe.net.listings import is_source_archive
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import Direct, LockedPackage, direct_at
from felloe.system.redact import redact
from felloe.tools.pythons import PythonTarget
from felloe.tools.uv_request import ResolveRequest

ALL = ":all:"
# The name of a requirement that gives only an address, until its source has been read.
UNNAMED = "unnamed"
Table = Mapping[str, Any]


@dataclass(frozen=True)
class ParsedRequirement:
    """One requirement, and where it stands."""

    requirement: Requirement
    origin: str
    # Those of the files that it allows, each as `KIND:DIGITS`; none if it allows any.
    hashes: frozenset[str] = frozenset()
    direct: Direct | None = None
    config_settings: tuple[str, ...] = ()

    @property
    def project(self) -> str:
        return canonicalize_name(self.requirement.name)

    def applies(self, markers: Mapping[str, str]) -> bool:
        return not self.requirement.marker or self.requirement.marker.evaluate(dict(markers))

    def identity(self) -> list[str]:
        """Return what it asks for, with no secret and no path of this checkout."""
        direct, requirement = self.direct, self.requirement
        if not direct:
            return [str(requirement), *sorted(self.hashes)]
        where = [portable(direct.url), direct.revision, direct.subdirectory, str(requirement.marker or "")]
        return [self.project, *sorted(requirement.extras), *where, *sorted(self.hashes | direct.hashes)]


@dataclass
class Choice:
    """Two options that exclude each other for each project, as --no-binary and --only-binary do in pip."""

    values: dict[str, bool] = field(default_factory=dict)

    def __copy__(self) -> "Choice":
        return Choice(dict(self.values))

    def take(self, names: str, value: bool) -> None:
        for name in filter(None, map(str.strip, names.split(","))):
            if name == ALL:
                self.values = {ALL: value}
            elif name == ":none:":
                self.values = {other: own for other, own in self.values.items() if own != value}
            else:
                self.values[canonicalize_name(name)] = value

    def of(self, project: str) -> bool | None:
        return self.values.get(project, self.values.get(ALL))


@dataclass
class BuildSettings:
    """What a project says of how its requirements are built. Each table is by project, or `:all:`."""

    requires: dict[str, list[str]] = field(default_factory=dict)
    # Those that must be at the release that the set has.
    as_in_set: dict[str, list[str]] = field(default_factory=dict)
    variables: dict[str, dict[str, str]] = field(default_factory=dict)
    config_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The setting that builds it without isolation, which felloe never does.
    unisolated: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Selection:
    """The extras and groups that are named after a file, and whether its default groups are left out."""

    names: Sequence[str] = ()
    no_dev: bool = False

    def among(self, known: Iterable[str]) -> list[str]:
        names = {canonicalize_name(name) for name in known}
        return [name for name in self.names if name in names]

    def require_known(self, known: Iterable[str], path: Path) -> None:
        names: list[str] = [canonicalize_name(name) for name in known]
        for name in self.names:
            if name not in names:
                raise UsageError(f"{path} has no extra or group '{name}'.", suggest(name, names))


class ProjectFile(ABC):
    """A file that its own tool turns into exact packages: a lock file, or a project of uv or Poetry."""

    # Whether it is resolved now, and so may be steered by `hints`.
    takes_hints: ClassVar[bool] = False
    is_lock: ClassVar[bool] = True
    lists_addresses: ClassVar[bool] = False

    def __init__(self, path: Path, selection: Selection) -> None:
        self.path, self.selection = path, selection

    @abstractmethod
    def identity(self) -> object:
        """Return all that its answer depends on, apart from the indexes' contents."""

    @abstractmethod
    def admits(self, python: str) -> bool:
        """Return whether it is for a Python, given by its whole version."""

    @abstractmethod
    def python_range(self) -> str:
        """Return the Pythons that it is for, as it writes them."""

    def roots(self) -> list[str]:
        """Return the projects that it asks for by name, if it takes hints."""
        return []

    @abstractmethod
    def packages(self, inspector: Inspector, hints: ResolveRequest) -> list[LockedPackage]:
        """Return what its tool would install on the inspector's target, less the project itself."""


@dataclass
class RequirementSet:
    """All that a command's `-r` and `--package` ask for."""

    # Its files and projects, without their versions. They tell it from other sets in one output folder.
    names: list[str] = field(default_factory=list)
    lines: list[ParsedRequirement] = field(default_factory=list)
    constraints: list[ParsedRequirement] = field(default_factory=list)
    files: list[ProjectFile] = field(default_factory=list)
    indexes: IndexOptions = NO_OPTIONS
    # True for --only-binary and False for --no-binary.
    binary: Choice = field(default_factory=Choice)
    # True for --all-releases and False for --only-final.
    prereleases: Choice = field(default_factory=Choice)
    prefer_binary: bool = False
    # None leaves it to whether a line has a hash, as pip does.
    require_hashes: bool | None = None
    # Those of uv's settings that bear on how the lines are resolved.
    uv_settings: dict[str, Any] = field(default_factory=dict)
    building: BuildSettings = field(default_factory=BuildSettings)
    # The projects on which a package's own requirements are overruled, and those whose requirements are.
    overridden: set[str] = field(default_factory=set)
    redescribed: set[str] = field(default_factory=set)
    # What the user should know of how the files were read.
    notes: list[str] = field(default_factory=list)
    # The projects whose lock files these are, which another package may require.
    own_projects: set[str] = field(default_factory=set)

    def add_indexes(self, options: IndexOptions) -> None:
        self.indexes = combined(self.indexes, options)

    def lines_for(self, target: PythonTarget) -> list[ParsedRequirement]:
        markers = target.markers
        return [line for line in self.lines if line.applies(markers)]


def parse_requirement(text: str, origin: str, hashes: Iterable[str] = ()) -> ParsedRequirement:
    """Read a requirement as pip does: by its name, or by the place of a file, folder or repository."""
    try:
        requirement = Requirement(_with_name(text.strip()))
    except InvalidRequirement as error:
        problem = str(error).splitlines()[0]
        fix = "Write it as NAME, NAME==1.2 or NAME>=1,<2."
        raise UsageError(f"{origin}: '{redact(text)[:200]}' is not a requirement: {problem}.", fix) from None
    direct = None
    if requirement.url:
        has_scheme = re.match(r"[\w+.-]{2,}:", requirement.url)
        path = local_path(requirement.url) if has_scheme else Path(requirement.url)
        address = requirement.url if has_scheme else Path(requirement.url).absolute().as_uri()
        if path and not path.exists() and not address.startswith("git+"):
            raise UsageError(
                f"{origin}: there is no {path}.", "pip takes such a path from the current folder."
            )
        direct = direct_at(address, origin)
    return ParsedRequirement(requirement, origin, frozenset(hashes), direct)


def _with_name(text: str) -> str:
    """Return a bare path or address as `NAME @ URL`. Any other requirement stays as it is."""
    if re.match(r"[\w.-]+\s*(\[[^\]]*\])?\s*@", text) and not re.match(r"git@|[^@]*\.whl", text):
        return text
    has_scheme = re.match(r"[\w+.-]+://|file:", text)
    place, _, marker = text.partition("; " if has_scheme else ";")
    match = re.fullmatch(r"(.*?)(\[[^\]]*\])?", place.strip(), re.DOTALL)
    assert match
    place, extras = match[1], match[2] or ""
    is_file = place.endswith(".whl") or is_source_archive(place)
    if not (has_scheme or is_file or re.match(r"[.~]|[^<>=!]*/", place)):
        return text
    address = place if has_scheme else Path(place).expanduser().absolute().as_uri()
    file_name = parts_of(address).path.rpartition("/")[2]
    egg = re.search(r"[#&]egg=([\w.-]+)(\[[^\]]*\])?", address)
    name = file_name.partition("-")[0] if file_name.endswith(".whl") else egg[1] if egg else UNNAMED
    extras = extras or (egg and egg[2]) or ""
    return f"{name}{extras} @ {address.replace(' ', '%20')}" + (f" ; {marker}" if marker.strip() else "")
