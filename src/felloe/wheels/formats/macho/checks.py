"""What macOS refuses in a Mach-O file, and what a macosx tag does not allow."""

from collections import Counter
from collections.abc import Iterable, Iterator

from felloe.findings import Finding
from felloe.wheels.faults import fault, some_of, warning
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.macho.image import images
from felloe.wheels.formats.macho.signature import signature_state
from felloe.wheels.formats.slices import Data
from felloe.wheels.formats.system import USE_AUTO, PlatformTag, dotted

LIBSYSTEM = "/usr/lib/libSystem.B.dylib"


def check_minimum_version(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    needs, promised = binary.slice.minimum_macos, dotted(target.version)
    if needs is None or needs <= target.version:
        return
    message = f"It needs macOS {dotted(needs)}, but {target.tag} promises {promised} on {target.arch}."
    rebuild = f"Build with MACOSX_DEPLOYMENT_TARGET={promised}"
    if needs[0] == target.version[0] >= 11:
        fix = f"{rebuild}: a tag cannot name a minor version."
        yield warning("macos-minor-version", binary.member, message, fix)
        return
    # dyld does not compare versions; it fails on a symbol that the older system lacks. Published wheels
    # rely on that, and work, where the gap is in the distant past or the code is plain C.
    is_plain_c = set(binary.slice.bound_to.values()) <= {LIBSYSTEM}
    is_tolerated = needs < (11, 0) or (is_plain_c and needs <= (12, 0))
    fix = f"{rebuild}, or raise the tag: {USE_AUTO}"
    yield fault("macos-version", binary.member, message, fix, fatal=not is_tolerated)


def check_rpaths(binary: Binary) -> Iterator[Finding]:
    if repeated := [entry for entry, count in Counter(binary.slice.rpaths).items() if count > 1]:
        message = f"It lists the search path {some_of(repeated)} twice, which macOS 15.4 and later refuse."
        fix = "felloe repair removes the repeats."
        yield fault("rpath-duplicate", binary.member, message, fix, fatal=not binary.is_sample)


def check_signature(member: str, data: Data) -> Iterator[Finding]:
    for image in images(data):
        if image.arch != "arm64" or image.outline().kind == "other":
            continue
        state, fix = signature_state(image), "felloe repair signs it again."
        if state == "missing":
            message = "It is not signed, and Apple Silicon loads only signed code."
            yield fault("signature-missing", member, message, fix)
        elif state == "stale":
            message = "It was changed after it was signed, so macOS kills the process that loads it."
            yield fault("signature-stale", member, message, fix)


def check_letter_case(members: Iterable[str]) -> Iterator[Finding]:
    folded: dict[str, str] = {}
    for member in members:
        other = folded.setdefault(member.casefold(), member)
        if other != member:
            message = f"It differs from {other} only in case, so on macOS one overwrites the other."
            yield warning("member-case", member, message, "Rename one of them.")
