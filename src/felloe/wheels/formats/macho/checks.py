"""What macOS refuses in a Mach-O file, and what a macosx tag does not allow."""

from collections import Counter
from collections.abc import Iterable, Iterator

from felloe.findings import Finding
from felloe.wheels.faults import fault, some_of, warning
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.macho.image import images
from felloe.wheels.formats.macho.signature import signature_state
from felloe.wheels.formats.slices import Data, Slice
from felloe.wheels.formats.system import USE_AUTO, PlatformTag, dotted

LIBSYSTEM = "/usr/lib/libSystem.B.dylib"
# The portable functions that libSystem has gained since macOS 11, by the SDK's headers.
ADDED_IN = {
    **dict.fromkeys(("freadlink", "mkfifoat", "mknodat"), (13, 0)),
    "strchrnul": (15, 4),
    **dict.fromkeys(("posix_spawn_file_actions_addchdir", "posix_spawn_file_actions_addfchdir"), (26, 0)),
    **dict.fromkeys(("fdclosedir", "fdscandir", "scandirat"), (26, 4)),
    **dict.fromkeys(("dup3", "getumask", "pipe2"), (27, 0)),
}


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


def has_strict_layout(code: Slice) -> bool:
    """Return whether macOS 27 holds the code to its new rules, as it does for its own SDK and later ones.

    dyld turns the SDK's version into a year. The numbers 17 to 25, which Apple skipped but some toolchains
    write, come out as later years than 26 does, and so does a zero.
    """
    major = code.macos_sdk[0] if code.macos_sdk else None
    return major is not None and (major == 0 or (major > 16 and major != 26))


def check_layout(binary: Binary) -> Iterator[Finding]:
    code = binary.slice
    if not has_strict_layout(code):
        return
    if code.zero_fill_with_offset:
        yield fault(
            "zero-fill-offset",
            binary.member,
            f"Its zero-fill section {some_of(code.zero_fill_with_offset)} has an offset in the file, "
            "so macOS 27 and later refuse to load it.",
            "felloe repair clears the offset.",
            fatal=not binary.is_sample,
        )
    if code.has_misaligned_strings:
        yield fault(
            "strings-misaligned",
            binary.member,
            "Its string table is not aligned to 8 bytes, so macOS 27 and later refuse to load it.",
            "felloe repair moves the table if there is room. Otherwise link it again, and do not strip it.",
            fatal=not binary.is_sample,
        )


def check_recent_functions(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    """Report what the binary must have of libSystem, where only its SDK has that and not the tag's macOS."""
    code = binary.slice
    oldest = max(target.version, code.minimum_macos or ())
    recent = {
        name: version
        for name, version in ADDED_IN.items()
        if version > oldest and name in code.imports and code.bound_to.get(name) == LIBSYSTEM
    }
    if recent and target.oldest_system:
        yield fault(
            "symbol-missing",
            binary.member,
            f"It needs {some_of(recent)}, and so macOS {dotted(max(recent.values()))}, "
            f"but {target.tag} promises {dotted(target.version)} on {target.arch}.",
            "Make the project do without: a configure probe finds what the SDK has, whatever the target.",
            fatal=not binary.is_sample,
        )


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
