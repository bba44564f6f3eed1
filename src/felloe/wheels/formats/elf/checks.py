"""What Linux's loaders refuse in an ELF file, and what a manylinux or musllinux tag does not allow."""

import re
from collections.abc import Callable, Iterator

from felloe.findings import Finding
from felloe.wheels.faults import FaultId, fault, some_of
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.elf.layout import SMALLEST_PAGE
from felloe.wheels.formats.elf.policy import CXX_LIBRARY, policy_for
from felloe.wheels.formats.slices import Slice
from felloe.wheels.formats.system import USE_AUTO, PlatformTag

# The page size of nearly every kernel for a CPU, and the largest in common use.
_PAGES = {
    "aarch64": (4 << 10, 64 << 10),
    "ppc64": (64 << 10, 64 << 10),
    "ppc64le": (64 << 10, 64 << 10),
    "loongarch64": (16 << 10, 16 << 10),
}
_CPU_VARIANT = re.compile(r"avx|sse\d|fma|haswell|skylake|x86[-_]64[-_]v\d|[-_.]v[234]\b", re.IGNORECASE)
_FAULT_BY_LIBRARY: dict[str, FaultId] = {
    "libc.so.6": "glibc-version",
    "libm.so.6": "glibc-version",
    CXX_LIBRARY: "libstdcxx-version",
}
# A library that exports none of these hides all of its versions.
_OLD_VERSIONS = ("GLIBC_2.17", "GLIBC_2.18", "GLIBC_2.27", "GLIBCXX_3.4")


def check_policy(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    """Report a binary that needs another C library than the tag's, or newer versions than it allows."""
    if target.is_local:
        return
    linked, named = binary.format.linked_libc(binary.slice), binary.format.libc_in_name(binary.member)
    if linked not in (target.libc, None):
        message = f"It is linked against {linked}, but the tag says {target.tag}."
        yield fault("glibc-version", binary.member, message, USE_AUTO)
        return
    if named not in (target.libc, None):
        message = f"Its name is for {named}, so Python under {target.tag} will not look for it."
        yield fault(
            "wrong-architecture", binary.member, message, f"Build it with a Python for {target.libc}."
        )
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
            fix = f"Build with an older toolchain, or raise the tag: {USE_AUTO}"
            yield fault(id, binary.member, message, fix)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


def check_segments(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    code = binary.slice
    usual, largest = _PAGES.get(target.arch, (SMALLEST_PAGE, SMALLEST_PAGE))
    # Until 2.35, glibc also held a library's segments to the alignment that they declare.
    is_strict = code.kind == "library" and target.libc != "musl" and target.version < (2, 35)
    if code.largest_page < SMALLEST_PAGE or (code.breaks_its_alignment and is_strict):
        yield fault(
            "segment-misaligned",
            binary.member,
            "A segment's address and its offset in the file are not aligned alike, so it cannot be mapped.",
            "Build it again. If it is both stripped and patched, strip it first.",
            fatal=not binary.is_sample and (code.largest_page < SMALLEST_PAGE or not target.is_local),
        )
    elif code.largest_page < largest:
        yield fault(
            "page-size",
            binary.member,
            f"Its segments are aligned to {code.largest_page >> 10} KiB, so it does not load on "
            f"{target.arch} kernels whose pages are larger, up to {largest >> 10} KiB.",
            f"Link it with -Wl,-z,max-page-size={largest}.",
            fatal=code.largest_page < usual and not binary.is_sample,
        )


def check_cpu_level(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    level = binary.slice.x86_level
    if level == 1:
        return
    # Nearly every machine has v2, and a wheel may pick among variants by the CPU.
    is_tolerated = level == 2 or target.is_local or binary.is_sample or _CPU_VARIANT.search(binary.member)
    yield fault(
        "cpu-level",
        binary.member,
        f"It needs a CPU of level x86-64-v{level}, but {target.tag} is installed on any x86-64.",
        "Compile it, and all that it links, with -march=x86-64.",
        fatal=not is_tolerated,
    )


def check_stack(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    """Report a request for an executable stack, in a library that `dlopen` may load."""
    if binary.slice.has_executable_stack and target.libc != "musl":
        yield fault(
            "executable-stack",
            binary.member,
            "It asks for an executable stack, so glibc 2.41 and later refuse to load it into Python.",
            "Link it with -Wl,-z,noexecstack. felloe repair clears the request.",
            fatal=not binary.is_sample,
        )


def check_versions(binary: Binary, copies: Callable[[str], list[Slice]]) -> Iterator[Finding]:
    """Report the symbol versions that a machine's libraries lack. Each exports its versions as symbols."""
    for library, versions in binary.slice.versions.items():
        if library not in _FAULT_BY_LIBRARY:
            continue
        offered = [copy.exports for copy in copies(library)]
        absent = {version for version in versions if not any(version in exports for exports in offered)}
        if absent and any(name in exports for name in _OLD_VERSIONS for exports in offered):
            message = f"It needs {some_of(absent)}, which this machine's {library} is too old to have."
            yield fault(_FAULT_BY_LIBRARY[library], binary.member, message, "")
