"""Holds a wheel's tags against its binaries."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from felloe.findings import Finding
from felloe.wheels.contents import EXTENSION_SUFFIX, Binary
from felloe.wheels.faults import FaultId, fault, some_of, warning
from felloe.wheels.names import (
    PlatformTag,
    WheelName,
    dotted,
    is_known_platform_tag,
    is_offered,
    parse_platform_tag,
)
from felloe.wheels.policy import LIBC_OF_FAMILY, libc_of, linked_libc, named_libc, policy_for
from felloe.wheels.variants import is_portable, strays, used_on

USE_AUTO = "felloe retag --platform-tag auto"

_CPYTHON_SUFFIX = re.compile(r"cpython-(\d+)([a-z]*)(?:-(.+))?")
_CPYTHON = re.compile(r"cp(\d)(\d{1,3})")
_UNTAGGED = "any Python"


def check_usable(name: WheelName) -> Iterator[Finding]:
    """Tags that no installer picks, whatever the wheel holds."""

    def unusable(message: str, fix: str) -> Finding:
        return fault("tag-unusable", str(name), message, fix)

    if not any(_is_pair(python, abi) for python, abi in product(name.pythons, name.abis)):
        yield unusable(
            f"No Python is both {some_of(name.pythons)} and of the ABI {some_of(name.abis)}.",
            "Set the two together: felloe retag --python-tag cp312 --abi-tag cp312",
        )
    if name.platforms == ("any",) and "none" not in name.abis:
        yield unusable("Installers take the platform `any` only with the ABI `none`.", USE_AUTO)
    if not any(map(is_known_platform_tag, name.platforms)):
        yield unusable(f"No installer knows the platform {some_of(name.platforms)}.", USE_AUTO)
    elif all(map(parse_platform_tag, name.platforms)) and not any(map(is_offered, name.targets)):
        if name.targets[0].os == "macos":
            message = "From macOS 11 on, and so for arm64, installers take only tags like macosx_12_0."
        else:
            message = f"No installer asks for so old a manylinux on {name.targets[0].arch}."
        yield unusable(message, USE_AUTO)


def _version_of(python: str) -> tuple[int, ...]:
    """Empty unless the tag is one version of CPython."""
    return tuple(map(int, match.groups())) if (match := _CPYTHON.fullmatch(python)) else ()


def _is_pair(python: str, abi: str) -> bool:
    """Whether some interpreter takes this Python tag with this ABI tag."""
    python, abi = python.lower(), abi.lower()
    if python.startswith("py"):
        return abi == "none" and bool(re.fullmatch(r"py[23]\d*", python))
    if not python.startswith("cp"):
        return not abi.startswith(("cp", "abi3"))
    if not (version := _version_of(python)):
        return False
    if abi in ("none", "abi3", "abi3t"):
        return abi == "none" or version >= (3, 2)
    flags = "t?d?" if version >= (3, 13) else "d?" if version >= (3, 8) else "d?mu?"
    return bool(re.fullmatch(python + flags, abi))


def check_python(name: WheelName, binaries: Sequence[Binary]) -> Iterator[Finding]:
    """Python imports an extension module only if the suffix of its file is that Python's own."""
    modules: dict[str, dict[str, Binary]] = {}
    for binary in filter(lambda binary: binary.is_extension, binaries):
        match = EXTENSION_SUFFIX.search(binary.member)
        module = posixpath.join(binary.folder, binary.file_name.partition(".")[0])
        modules.setdefault(module, {})[abi_of_suffix(match[1]) if match else _UNTAGGED] = binary
    for variants in modules.values():
        unserved = [
            f"{python}-{abi}"
            for python, abi in product(name.pythons, name.abis)
            if _is_pair(python, abi) and not _serves(variants.keys(), python, abi)
        ]
        if unserved:
            abi = min(variants)
            binary, oldest = variants[abi], "cp315" if abi == "abi3t" else abi.rstrip("dmut")
            tags = f"--abi-tag {abi}" if abi == "abi3" else f"--python-tag {oldest} --abi-tag {abi}"
            yield fault(
                "wrong-python",
                binary.member,
                f"This extension module is for {some_of(variants)}, but the tag says {some_of(unserved)}.",
                f"Build it for that Python, or retag: {tags}",
                fatal=not binary.is_sample,
            )


def abi_of_suffix(suffix: str) -> str:
    if match := _CPYTHON_SUFFIX.fullmatch(suffix):
        return f"cp{match[1]}{match[2]}"
    return suffix.partition("-")[0] if suffix.startswith("abi3") else suffix


def _serves(variants: Iterable[str], python: str, abi: str) -> bool:
    built_for = set(variants)
    version = _version_of(python)
    if "abi3t" in built_for and (version >= (3, 15) or not version):  # The first to look for that suffix.
        return True
    if "abi3" in built_for and not (abi == "abi3t" or (abi.endswith("t") and version >= (3, 15))):
        return True
    if built_for & {_UNTAGGED, abi}:
        return True
    if not python.startswith(("cp", "py")):  # Another implementation, whose suffixes we do not know.
        return not all(variant.startswith("cp") for variant in built_for)
    if abi == "none" and python.startswith("cp"):
        return python in {variant.rstrip("dmut") for variant in built_for}
    return not abi.startswith("cp") and len(built_for) > 1  # One file for each Python.


def check_platforms(
    name: WheelName, binaries: Sequence[Binary], members: Iterable[str] = ()
) -> Iterator[Finding]:
    """`members` are the names of all the wheel's files."""
    if "any" in name.platforms:
        is_sound = is_portable(binaries, members)
        for binary in binaries:
            yield fault(
                "native-in-pure-wheel",
                binary.member,
                f"It is {binary.slice.platform} code, but the tag says that the wheel runs anywhere.",
                "Give each platform a wheel, or let the package work without it." if is_sound else USE_AUTO,
                fatal=not (is_sound or binary.is_sample),
            )
    for tag in name.platforms:
        if tag != "any" and not parse_platform_tag(tag):
            yield from _check_other_system(name, tag, binaries)
    for target in strictest(name.targets):
        yield from _check_architecture(target, binaries)
        for binary in used_on(target, binaries):
            for found in (_check_linux if target.os == "linux" else check_macos)(target, binary):
                yield replace(found, severity="warning") if binary.is_sample else found


def strictest(targets: Sequence[PlatformTag]) -> list[PlatformTag]:
    """Of each kind of machine, the oldest: what works there works on the rest."""
    newest_first = sorted(targets, key=lambda target: target.version, reverse=True)
    return list({(target.family, target.arch): target for target in newest_first}.values())


def _check_other_system(name: WheelName, tag: str, binaries: Sequence[Binary]) -> Iterator[Finding]:
    message = f"felloe checks binaries for the usual CPUs of Linux and macOS only, not for {tag}."
    yield warning("tag-unchecked", str(name), message, "Test the wheel on that platform.")
    for binary in binaries if tag.startswith("win") else ():
        message = f"It is built for {binary.slice.platform}, but the tag says {tag}."
        yield fault(
            "wrong-architecture", binary.member, message, "Build it for Windows.", fatal=binary.is_extension
        )


def _check_architecture(target: PlatformTag, binaries: Sequence[Binary]) -> Iterator[Finding]:
    foreign = strays(target.platform, binaries)
    all_foreign = all(binary.member in foreign for binary in binaries)
    fix = f"Build it for {target.platform}" + (f", or correct the tag: {USE_AUTO}" if all_foreign else ".")
    for member, is_needed in foreign.items():
        built_for = some_of(binary.slice.platform for binary in binaries if binary.member == member)
        message = f"It is built for {built_for}, but the tag {target.tag} needs {target.platform}."
        is_termux = target.family == "linux" and built_for == f"android-{target.arch}"
        yield fault("wrong-architecture", member, message, fix, fatal=is_needed and not is_termux)
    for binary in used_on(target, binaries):
        suffix = EXTENSION_SUFFIX.search(binary.member)
        named = _CPYTHON_SUFFIX.fullmatch(suffix[1]) if suffix else None
        expected = "darwin" if target.os == "macos" else f"{target.arch}-linux"
        if (
            named
            and named[3]
            and target.arch in ("x86_64", "aarch64", "arm64")
            and not named[3].startswith(expected)
        ):
            yield fault(
                "wrong-architecture",
                binary.member,
                f"Its name says {named[3]}, so Python on {target.platform} will not look for it.",
                "When cross-compiling, set SETUPTOOLS_EXT_SUFFIX to the target's suffix.",
            )


def _check_linux(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    if target.family == "linux":
        return
    libc = LIBC_OF_FAMILY[target.family]
    if linked_libc(binary.slice) not in (libc, None):
        message = f"It is linked against {libc_of(binary)}, but the tag says {target.tag}."
        yield fault("glibc-version", binary.member, message, USE_AUTO)
        return
    if named_libc(binary) not in (libc, None):
        message = f"Its name is for {named_libc(binary)}, so Python under {target.tag} will not look for it."
        yield fault("wrong-architecture", binary.member, message, f"Build it with a Python for {libc}.")
    if binary.slice.is_soft_float and binary.slice.needed:
        message = f"It has the soft-float ABI, but {target.tag} is for hard-float systems."
        yield fault("wrong-architecture", binary.member, message, USE_AUTO)
    newest = {
        version.partition("_")[0]: version
        for version in sorted(policy_for(target).too_new(binary.slice), key=_numbers)
    }
    glibc = [newest.pop("GLIBC")] if "GLIBC" in newest else []
    kinds: dict[FaultId, list[str]] = {"glibc-version": glibc, "libstdcxx-version": list(newest.values())}
    for id, versions in kinds.items():
        if versions:
            message = f"It needs {some_of(versions)}, which is newer than {target.tag} allows."
            yield fault(
                id, binary.member, message, f"Build with an older toolchain, or raise the tag: {USE_AUTO}"
            )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


def check_macos(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    needs, promised = binary.slice.minimum_macos, dotted(target.version)
    if needs is None or needs <= target.version:
        return
    message = f"It needs macOS {dotted(needs)}, but {target.tag} promises {promised} on {target.arch}."
    rebuild = f"Build with MACOSX_DEPLOYMENT_TARGET={promised}"
    if needs[0] == target.version[0] >= 11:
        yield warning(
            "macos-minor-version", binary.member, message, f"{rebuild}: a tag cannot name a minor version."
        )
        return
    # dyld does not compare versions; it fails on a symbol that the older system lacks. Published wheels
    # rely on that, and work, where the gap is in the distant past or the code is plain C.
    is_plain_c = set(binary.slice.bound_to.values()) <= {"/usr/lib/libSystem.B.dylib"}
    is_tolerated = needs < (11, 0) or (is_plain_c and needs <= (12, 0))
    fix = f"{rebuild}, or raise the tag: {USE_AUTO}"
    yield fault("macos-version", binary.member, message, fix, fatal=not is_tolerated)
