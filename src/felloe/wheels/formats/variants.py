"""Tells which binaries a machine uses, where a wheel carries variants for several and picks among them."""

import re
from collections.abc import Collection, Iterable, Sequence

from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.posix import PosixFormat
from felloe.wheels.formats.system import PlatformTag, System

_PLATFORM_WORDS = re.compile(
    r"-[0-9a-f]{8}(?=\.so)"  # The hash in the name of a bundled library.
    r"|x86[_-]64|x86|x64|amd64|aarch64|arm(64|v\d\w?)?|i[36]86|ppc64(le)?|s390x|riscv64|32|64"
    r"|(many|musl)?linux|gnu|glibc|musl|eabi(hf)?|darwin|mac(osx?)?|osx|android|(free|net|open)bsd"
    r"|\.so[.\d]*$|\.dylib$|[\W_]"
)
_WINDOWS_SUFFIXES = (".exe", ".dll")


def _stem(binary: Binary) -> str:
    """Return what the variants of one binary have in common."""
    return _PLATFORM_WORDS.sub("", binary.member.lower())


def without_passengers(systems: Collection[System], binaries: Sequence[Binary]) -> list[Binary]:
    """Return the binaries that bear on a wheel's tags, which name `systems`: none, for `any`.

    Many a wheel carries helpers for Windows to other systems, as pip does its launchers, and some the
    reverse. No Python there would load those.
    """
    # Under `any`, a helper for Linux or macOS is a sign of a forgotten tag. One for Windows seldom is.
    endings = {system.format.module_ending for system in systems} or {PosixFormat.module_ending}
    own = [binary for binary in binaries if binary.format.module_ending in endings]
    others = [binary for binary in binaries if binary.format.module_ending not in endings]
    platforms = {binary.member: binary.slice.platform for binary in others}  # A fat file counts once.
    if systems and not own and len(set(platforms.values())) == 1:
        return others  # They are the wheel's content, and the tag is wrong.
    if own and not systems:
        return own  # It is meant for other systems too, so a module for Windows is an optional one.
    modules = {(binary.folder, binary.module_name) for binary in own}
    return [
        binary
        for binary in binaries
        if binary.format.module_ending in endings
        or (binary.is_extension and (binary.folder, binary.module_name) not in modules)
    ]


def strays(platform: str, binaries: Sequence[Binary]) -> dict[str, bool]:
    """Return the members that have no code for `platform`, each with whether it is needed there."""
    native = {binary.member: binary for binary in binaries if binary.slice.platform == platform}
    foreign = [binary for binary in binaries if binary.member not in native]
    stems = set(map(_stem, native.values())) if foreign else set()
    return {binary.member: binary.is_essential and _stem(binary) not in stems for binary in foreign}


def used_on(target: PlatformTag, binaries: Sequence[Binary]) -> list[Binary]:
    """Return the binaries for the target's platform, less the variants for another C library."""
    native = [binary for binary in binaries if binary.slice.platform == target.platform]
    if not target.libc:
        return native
    other = {binary for binary in native if binary.libc not in (target.libc, None)}
    stems = {_stem(binary) for binary in native if binary not in other} if other else set()
    return [binary for binary in native if binary not in other or _stem(binary) not in stems]


def is_portable(binaries: Sequence[Binary], members: Iterable[str]) -> bool:
    """Return whether the tag `any` is sound: the binaries are test data, or helpers for several platforms."""
    used = [binary for binary in binaries if not binary.is_sample]
    if any(binary.is_extension for binary in used):
        return False
    # The slices of a fat file make one helper, which serves one system.
    platforms = {binary.member: binary.slice.platform for binary in used}
    return len(set(platforms.values())) != 1 or any(name.endswith(_WINDOWS_SUFFIXES) for name in members)
