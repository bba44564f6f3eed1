"""The systems whose wheels felloe checks. Reads a binary or a platform tag of any of them, on any machine."""

import re
from fnmatch import fnmatchcase

from felloe.errors import FelloeError
from felloe.wheels.formats.binary import BinaryFormat
from felloe.wheels.formats.elf.linux import Linux
from felloe.wheels.formats.macho.macos import MacOS
from felloe.wheels.formats.pe.windows import Windows
from felloe.wheels.formats.slices import Data, MalformedBinary, Slice
from felloe.wheels.formats.system import PlatformTag, System

SYSTEMS: tuple[System, ...] = (Linux(), MacOS(), Windows())
FORMATS = tuple(system.format for system in SYSTEMS)

# How many of a file's first bytes `format_of` and `read_outline` need.
MAGIC_SIZE = 8
OUTLINE_SIZE = 1 << 16

# The tags of the systems that felloe does not check.
_UNCHECKED_TAG = re.compile(
    r"(android|ios|tvos|watchos|visionos|pyodide|pyemscripten|emscripten|wasi|\w+bsd|dragonfly|aix|os390|os400"
    r"|solaris|sunos|illumos|haiku|cygwin|mingw|msys|gnu|ohos)\w*"
)


def format_of(head: Data) -> BinaryFormat | None:
    """Return the format of a file that starts with these bytes; None if it is no binary."""
    for binary_format in FORMATS:
        if binary_format.recognises(head):
            return binary_format
    return None


def is_binary(head: Data) -> bool:
    return format_of(head) is not None


def read_binary(data: Data) -> tuple[Slice, ...]:
    """Return a slice for each architecture, and none if this is no binary. Raises `MalformedBinary`."""
    binary_format = format_of(data)
    return binary_format.read(data) if binary_format else ()


def read_outline(head: bytes) -> Slice | None:
    """Return a binary's platform and oldest system, if its first `OUTLINE_SIZE` bytes are enough to tell."""
    binary_format = format_of(head)
    try:
        return binary_format.read_outline(head) if binary_format else None
    except MalformedBinary:
        return None


def is_named_as_extension(name: str) -> bool:
    return any(name.endswith(known.module_ending) and known.abi_in_name(name) for known in FORMATS)


def is_named_as_library(name: str) -> bool:
    return any(known.library_name.search(name) for known in FORMATS)


def matches_library(name: str, pattern: str) -> bool:
    """Return whether a glob matches a library's name, in any case if its loader ignores that."""
    formats = (known for known in FORMATS if known.ignores_case and known.library_name.search(name))
    return fnmatchcase(name.lower(), pattern.lower()) if any(formats) else fnmatchcase(name, pattern)


def is_checked_platform(platform: str) -> bool:
    """Return whether code for a platform, such as `Slice.platform` names, can earn a tag."""
    name, _, arch = platform.partition("-")
    return any(system.name == name and system.has_tags_for(arch) for system in SYSTEMS)


def any_machine(platform: str, libc: str | None = None) -> PlatformTag:
    """Return the target for a platform at whatever version. An unknown system is an error."""
    name, _, arch = platform.partition("-")
    for system in SYSTEMS:
        if system.name == name:
            return system.any_machine(arch, libc)
    raise FelloeError(unchecked_message(platform), "Test the binaries on that platform.")


def unchecked_message(platform: str) -> str:
    *titles, last = (system.title for system in SYSTEMS)
    systems = f"{', '.join(titles)} and {last}"
    return f"felloe checks binaries for the usual CPUs of {systems} only, not for {platform}."


def parse_platform_tag(tag: str) -> tuple[PlatformTag, ...]:
    """Return a target for each CPU that a tag names; none for `any`, or a platform that is not checked."""
    return tuple(target for system in SYSTEMS for target in system.parse_tag(tag))


def systems_named_by(tag: str) -> list[System]:
    """Return the checked systems that a tag is meant for, even with a rare CPU or a misspelling."""
    return [system for system in SYSTEMS if system.tag_start.match(tag)]


def is_known_platform_tag(tag: str) -> bool:
    """Return whether some installer knows the tag."""
    patterns = (_UNCHECKED_TAG, *(system.unchecked_tag for system in SYSTEMS))
    return tag == "any" or bool(parse_platform_tag(tag)) or any(known.fullmatch(tag) for known in patterns)


def is_unchecked_platform_tag(tag: str) -> bool:
    """Return whether a tag names a platform that felloe cannot judge, and is no slip for one that it can."""
    if tag == "any" or parse_platform_tag(tag):
        return False
    return is_known_platform_tag(tag) or not systems_named_by(tag)
