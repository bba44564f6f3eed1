"""Holds a wheel's tags against its binaries."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from felloe.findings import Finding
from felloe.wheels.faults import fault, some_of, warning
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import (
    is_known_platform_tag,
    parse_platform_tag,
    unchecked_message,
)
from felloe.wheels.formats.system import USE_AUTO, PlatformTag
from felloe.wheels.formats.variants import is_portable, strays, used_on, without_passengers
from felloe.wheels.names import WheelName

_CPYTHON = re.compile(r"cp(\d)(\d{1,3})")
_UNTAGGED = "any Python"


def check_usable(name: WheelName) -> Iterator[Finding]:
    """Report tags that no installer picks, whatever the wheel holds."""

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
    elif all(map(parse_platform_tag, name.platforms)):
        reasons = [target.system.why_not_offered(target) for target in name.targets]
        if all(reasons):
            yield unusable(reasons[0], USE_AUTO)


def _version_of(python: str) -> tuple[int, ...]:
    """Return the version that a Python tag names; empty unless it is one version of CPython."""
    match = _CPYTHON.fullmatch(python)
    return tuple(map(int, match.groups())) if match else ()


def _is_pair(python: str, abi: str) -> bool:
    """Return whether some interpreter takes this Python tag with this ABI tag."""
    python, abi = python.lower(), abi.lower()
    if python.startswith("py"):
        return abi == "none" and bool(re.fullmatch(r"py[23]\d*", python))
    if not python.startswith("cp"):
        return not abi.startswith(("cp", "abi3"))
    version = _version_of(python)
    if not version:
        return False
    if abi in ("none", "abi3", "abi3t"):
        return abi == "none" or version >= (3, 2)
    flags = "t?d?" if version >= (3, 13) else "d?" if version >= (3, 8) else "d?mu?"
    return bool(re.fullmatch(python + flags, abi))


def check_python(name: WheelName, binaries: Sequence[Binary]) -> Iterator[Finding]:
    """Report modules whose suffix the tag's Python does not look for, and links to another Python."""
    binaries = without_passengers(name.systems, binaries)
    yield from _check_linked_python(name, binaries)
    modules: dict[str, dict[str, Binary]] = {}
    for binary in filter(lambda binary: binary.is_extension, binaries):
        module = posixpath.join(binary.folder, binary.file_name.partition(".")[0])
        modules.setdefault(module, {})[binary.abi or _UNTAGGED] = binary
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


def _check_linked_python(name: WheelName, binaries: Sequence[Binary]) -> Iterator[Finding]:
    pairs = [(python, abi) for python, abi in product(name.pythons, name.abis) if _is_pair(python, abi)]
    needed = {library for binary in binaries for library in binary.slice.needed}
    for binary in binaries:
        linked = binary.format.linked_python(binary.slice)
        if not linked:
            continue
        library, built_for = linked
        # A module whose name states an ABI is loaded by that Python alone, and its name is held to the tag.
        loaded_by = [(binary.abi.rstrip("dmut"), binary.abi)] if binary.abi else pairs
        unserved = [
            f"{python}-{abi}" for python, abi in loaded_by if not _has_library(python, abi, built_for)
        ]
        if unserved:
            claim = f"its name says {binary.abi}" if binary.abi else f"the tag says {some_of(unserved)}"
            is_loaded = binary.is_extension or binary.format.fold(binary.file_name) in needed
            yield fault(
                "wrong-python",
                binary.member,
                f"It links against {library}, which is for {built_for}, but {claim}.",
                "Link it against the library of the Python that it is for, or correct the tag.",
                fatal=is_loaded and not binary.is_sample,
            )


def _has_library(python: str, abi: str, built_for: str) -> bool:
    """Return whether every Python that takes these two tags has the library of the ABI `built_for`."""
    if not python.startswith(("cp", "py")):
        return False
    if built_for == "abi3":  # The stable ABI's library passes its calls on to a Python that has the GIL.
        return not abi.rstrip("d").endswith("t")
    if built_for == "abi3t":
        return _version_of(python) >= (3, 15)
    return abi == built_for or (abi == "none" and python == built_for.rstrip("dmut"))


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
    """Report binaries that contradict the platform tags. `members` are the names of all the wheel's files."""
    binaries = without_passengers(name.systems, binaries)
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
            message = unchecked_message(tag)
            yield warning("tag-unchecked", str(name), message, "Test the wheel on that platform.")
    for target in strictest(name.targets):
        yield from _check_architecture(target, binaries)
        for binary in used_on(target, binaries):
            yield from target.system.check_module_name(target, binary)
            for found in target.system.check_tag(target, binary):
                yield replace(found, severity="warning") if binary.is_sample else found


def strictest(targets: Sequence[PlatformTag]) -> list[PlatformTag]:
    """Return the oldest of each kind of machine: what works there works on the rest."""
    newest_first = sorted(targets, key=lambda target: target.version, reverse=True)
    return list({(target.family, target.arch): target for target in newest_first}.values())


def _check_architecture(target: PlatformTag, binaries: Sequence[Binary]) -> Iterator[Finding]:
    foreign = strays(target.platform, binaries)
    all_foreign = all(binary.member in foreign for binary in binaries)
    fix = f"Build it for {target.platform}" + (f", or correct the tag: {USE_AUTO}" if all_foreign else ".")
    for member, is_needed in foreign.items():
        slices = [binary for binary in binaries if binary.member == member]
        built_for = some_of(binary.slice.platform for binary in slices)
        message = f"It is built for {built_for}, but the tag {target.tag} needs {target.platform}."
        fatal = is_needed and not target.system.may_run(target, slices[0])
        yield fault("wrong-architecture", member, message, fix, fatal=fatal)
