"""Tells which binaries a machine uses, where a wheel carries variants for several and picks among them."""

import re
from collections.abc import Iterable, Sequence

from felloe.wheels.contents import Binary
from felloe.wheels.names import PlatformTag
from felloe.wheels.policy import LIBC_OF_FAMILY, libc_of

_PLATFORM_WORDS = re.compile(
    r"-[0-9a-f]{8}(?=\.so)"  # The hash in the name of a bundled library.
    r"|x86[_-]64|x86|x64|amd64|aarch64|arm(64|v\d\w?)?|i[36]86|ppc64(le)?|s390x|riscv64|32|64"
    r"|(many|musl)?linux|gnu|glibc|musl|eabi(hf)?|darwin|mac(osx?)?|osx|android|(free|net|open)bsd"
    r"|\.so[.\d]*$|\.dylib$|[\W_]"
)
_WINDOWS_SUFFIXES = (".exe", ".dll")


def _stem(binary: Binary) -> str:
    """What the variants of one binary have in common."""
    return _PLATFORM_WORDS.sub("", binary.member.lower())


def strays(platform: str, binaries: Sequence[Binary]) -> dict[str, bool]:
    """The members that have no code for `platform`, each with whether it is needed there."""
    native = {binary.member: binary for binary in binaries if binary.slice.platform == platform}
    foreign = [binary for binary in binaries if binary.member not in native]
    stems = set(map(_stem, native.values())) if foreign else set()
    return {
        binary.member: (binary.is_extension or not binary.is_sample) and _stem(binary) not in stems
        for binary in foreign
    }


def used_on(target: PlatformTag, binaries: Sequence[Binary]) -> list[Binary]:
    """The binaries for the target's platform, less those for the other C library that have a variant."""
    native = [binary for binary in binaries if binary.slice.platform == target.platform]
    if not (libc := LIBC_OF_FAMILY.get(target.family)):
        return native
    other = {binary for binary in native if libc_of(binary) not in (libc, None)}
    stems = {_stem(binary) for binary in native if binary not in other} if other else set()
    return [binary for binary in native if binary not in other or _stem(binary) not in stems]


def is_portable(binaries: Sequence[Binary], members: Iterable[str]) -> bool:
    """Whether the tag `any` is sound: the binaries are test data, or helpers for several platforms."""
    used = [binary for binary in binaries if not binary.is_sample]
    if any(binary.is_extension for binary in used):
        return False
    # The slices of a fat file make one helper, which serves one system.
    platforms = {binary.member: binary.slice.platform for binary in used}
    return len(set(platforms.values())) != 1 or any(name.endswith(_WINDOWS_SUFFIXES) for name in members)
