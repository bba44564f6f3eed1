"""Reads the binaries of a wheel, and those of the wheels that will be installed beside it."""

import glob
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from felloe.errors import UsageError
from felloe.findings import Finding
from felloe.wheels.faults import WheelError, fault
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import (
    FORMATS,
    MAGIC_SIZE,
    OUTLINE_SIZE,
    format_of,
    is_binary,
    matches_library,
)
from felloe.wheels.formats.slices import Data, MalformedBinary
from felloe.wheels.formats.system import PlatformTag
from felloe.wheels.names import parse_wheel_name
from felloe.wheels.zip.archive import IN_MEMORY, Archive, NotKept
from felloe.wheels.zip.directory import Member

_TEXT_SUFFIXES = (".py", ".pyi", ".h", ".hpp", ".inc", ".c", ".cc", ".proto", ".txt", ".md", ".json")


def binaries_in(member: str, data: Data) -> list[Binary]:
    """Return the loadable slices of a member; none if it is no binary. Raises `WheelError` for damage."""
    binary_format = format_of(data)
    if not binary_format:
        return []
    try:
        slices = binary_format.read(data)
    except MalformedBinary as error:
        raise WheelError(fault("binary-malformed", member, error.message, error.fix)) from None
    return [Binary(member, code, binary_format) for code in slices if code.kind != "other"]


def not_a_binary(member: str, fix: str) -> Finding:
    """Return the finding for a file that has an extension module's name, and no known format."""
    formats = " or ".join(known.name for known in FORMATS if member.endswith(known.module_ending))
    return fault(
        "binary-malformed", member, f"It is named as an extension module, but is not {formats}.", fix
    )


def binary_members(archive: Archive) -> Iterator[Member]:
    for member in archive.files.values():
        if not member.name.endswith(_TEXT_SUFFIXES) and is_binary(archive.head(member, MAGIC_SIZE)):
            yield member


def read_member(archive: Archive, member: Member, observe: Callable[[bytes], object] = len) -> list[Binary]:
    """Read a member's slices. Of a large one, only the tables are put on disk, unless they lie elsewhere."""
    tables: list[range] = []
    if member.size > IN_MEMORY:
        head = archive.head(member, OUTLINE_SIZE)
        if binary_format := format_of(head):
            with suppress(MalformedBinary):
                tables = binary_format.likely_tables(head, member.size)
    with suppress(NotKept), archive.mapped(member, observe, tables) as data:
        return binaries_in(member.name, data)
    with archive.mapped(member) as data:
        return binaries_in(member.name, data)


def read_binaries(
    archive: Archive, members: Iterable[Member] | None = None, *, in_outline: bool = False
) -> list[Binary]:
    """Read the wheel's binaries. An outline has only the platform and oldest system, but is quick to read."""
    found = []
    for member in binary_members(archive) if members is None else members:
        outline = _outline_of(archive, member) if in_outline else None
        if outline is None:
            found += read_member(archive, member)
        elif outline.slice.kind != "other":
            found.append(outline)
    return found


def _outline_of(archive: Archive, member: Member) -> Binary | None:
    head = archive.head(member, OUTLINE_SIZE)
    binary_format = format_of(head)
    with suppress(MalformedBinary):
        if binary_format and (outline := binary_format.read_outline(head)):
            return Binary(member.name, outline, binary_format)
    return None


class Providers:
    """The wheels given with --against, which supply libraries and symbols."""

    def __init__(self, archives: Sequence[Archive]) -> None:
        self._archives = archives
        self._members = [(archive, member) for archive in archives for member in binary_members(archive)]
        self._members.sort(key=lambda pair: pair[1].size)
        self._read: dict[tuple[Archive, Member], list[Binary]] = {}

    def __bool__(self) -> bool:
        return bool(self._archives)

    def __str__(self) -> str:
        names = (parse_wheel_name(archive.path.name) for archive in self._archives)
        return " and ".join(f"{name.name} {name.version}" for name in names)

    def require(self, targets: Sequence[PlatformTag]) -> None:
        """Refuse a provider for another platform, which would make every symbol look missing."""
        wanted = {target.platform for target in targets}
        for archive in self._archives:
            offered = {target.platform for target in parse_wheel_name(archive.path.name).targets}
            if wanted and offered and not wanted & offered:
                raise UsageError(
                    f"{archive.path.name} is not for {' or '.join(sorted(wanted))}, as the other wheel is.",
                    "Give --against the provider's wheel for the same platform.",
                )

    def has_match(self, pattern: str) -> bool:
        return any(matches_library(posixpath.basename(member.name), pattern) for _, member in self._members)

    def find(self, needed: str, platform: str) -> Binary | None:
        """Find a library by its file name alone, since importing its provider loads it."""
        return next(self.binaries(platform, posixpath.basename(needed)), None)

    def binaries(self, platform: str, file_name: str | None = None) -> Iterator[Binary]:
        pattern = "*" if file_name is None else glob.escape(file_name)
        for pair in self._members:
            if matches_library(posixpath.basename(pair[1].name), pattern):
                if pair not in self._read:
                    self._read[pair] = read_member(*pair)
                yield from (binary for binary in self._read[pair] if binary.slice.platform == platform)
