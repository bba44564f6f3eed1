"""The wheels that will be installed beside the one being checked, read only as far as is needed."""

import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from felloe.errors import UsageError
from felloe.wheels.contents import Binary, binary_members, read_member
from felloe.wheels.names import PlatformTag, parse_wheel_name
from felloe.wheels.zip.archive import Archive
from felloe.wheels.zip.directory import Member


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
        """A provider for another platform would make every symbol look missing."""
        wanted = {target.platform for target in targets}
        for archive in self._archives:
            offered = {target.platform for target in parse_wheel_name(archive.path.name).targets}
            if wanted and offered and not wanted & offered:
                raise UsageError(
                    f"{archive.path.name} is not for {' or '.join(sorted(wanted))}, as the other wheel is.",
                    "Give --against the provider's wheel for the same platform.",
                )

    def has_match(self, pattern: str) -> bool:
        return any(fnmatchcase(posixpath.basename(member.name), pattern) for _, member in self._members)

    def find(self, needed: str, platform: str) -> Binary | None:
        """By file name alone: importing the provider loads its libraries, so no search path is needed."""
        return next(self.binaries(platform, posixpath.basename(needed)), None)

    def binaries(self, platform: str, file_name: str | None = None) -> Iterator[Binary]:
        for pair in self._members:
            if file_name in (None, posixpath.basename(pair[1].name)):
                if pair not in self._read:
                    self._read[pair] = read_member(*pair)
                yield from (binary for binary in self._read[pair] if binary.slice.platform == platform)
