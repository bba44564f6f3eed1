"""macOS: its tags, and the libraries and symbols that it has."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from felloe.findings import Finding
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.macho import checks
from felloe.wheels.formats.macho.format import MachOFormat
from felloe.wheels.formats.posix import check_platform_in_name
from felloe.wheels.formats.slices import Data
from felloe.wheels.formats.symbols import CXX_RUNTIME, PYTHON_SYMBOL, listed_symbols
from felloe.wheels.formats.system import Evidence, PlatformTag, System, dotted, not_covered

_TAG = re.compile(r"macosx_(\d{1,3})_(\d{1,3})_(x86_64|arm64|universal2|intel|universal|fat64|fat32|fat3)")
# The oldest version that a tag is earned for, by CPU.
_OLDEST = {"arm64": (11, 0), "x86_64": (10, 9)}
_FIRST_REFUSED_IN = {"rpath-duplicate": (15, 4), "zero-fill-offset": (27,), "strings-misaligned": (27,)}

# The system's libraries that binaries name by a search path.
_BY_SEARCH_PATH = re.compile(r"@rpath/lib(?:c\+\+|swift|z\.|System\.)")
_LIBSYSTEM_SYMBOLS = Path(__file__).with_name("libsystem_symbols.txt")
# The parts of libSystem that the list leaves out; and what Python has loaded: CoreFoundation and Objective-C.
_ALWAYS_LOADED = r"_?(os|xpc)_|(bootstrap|launch|sandbox)_|DNSService|_*k?CF[A-Z]|_*objc_|OBJC_"
_LOADED_BY_FOUNDATION = r"_?k?(NS|AE|DA|FS|IO|LS|MD|SC|Sec|UT)[A-Z]"
_APPLE_STYLE = r"_?k?[A-Z][A-Za-z0-9]+"
_ONLY_IN_GCC = r"St7__cxx11|9__gnu_cxx|^__once_proxy"


class MacOS(System):
    """The system of the macosx tags, on Intel and Apple Silicon."""

    name = "macos"
    title = "macOS"
    format = MachOFormat()
    example_tag = "macosx_11_0_arm64"
    tag_start = re.compile(r"mac|osx|darwin")
    unchecked_tag = re.compile(r"macosx_10_\d+_(i386|ppc|ppc64|fat)")
    search_variables = ("DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")

    def parse_tag(self, tag: str) -> tuple[PlatformTag, ...]:
        match = _TAG.fullmatch(tag)
        if not match:
            return ()
        version = (int(match[1]), int(match[2]))
        intel = PlatformTag(tag, self, "x86_64", "macosx", version, self.title)
        arm = PlatformTag(tag, self, "arm64", "macosx", max(version, _OLDEST["arm64"]), self.title)
        return {"arm64": (arm,), "universal2": (intel, arm)}.get(match[3], (intel,))

    def any_machine(self, arch: str, libc: str | None = None) -> PlatformTag:
        return PlatformTag(f"macosx_11_0_{arch}", self, arch, "macosx")

    def has_tags_for(self, arch: str) -> bool:
        return arch in _OLDEST

    def why_not_offered(self, target: PlatformTag) -> str:
        _, major, minor, arch = target.tag.split("_", 3)
        if minor == "0" if int(major) >= 11 else arch != "arm64" and int(minor) <= 16:
            return ""
        return "From macOS 11 on, and so for arm64, installers take only tags like macosx_12_0."

    def earned_tags(self, archs: Sequence[str], evidence: Evidence) -> list[str]:
        earned = _tag_for(archs, evidence.binaries)
        targets = self.parse_tag(earned)

        def is_sound(target: PlatformTag) -> bool:
            return target.arch in archs and target.is_offered and not evidence.obstacles(target)

        # A sound tag stays if it reaches an older macOS, or CPUs such as i386 that the earned one does not.
        kept = []
        for tag in dict.fromkeys(claim.tag for claim in evidence.claims if claim.system is self):
            claimed = self.parse_tag(tag)
            has_old_cpus = not tag.endswith(("x86_64", "arm64", "universal2"))
            if all(map(is_sound, claimed)) and (has_old_cpus or not_covered(claimed, targets)):
                kept.append(tag)
        still_served = [target for tag in kept for target in self.parse_tag(tag)]
        return [*kept, earned] if not_covered(targets, still_served) else kept

    def obstacles(self, target: PlatformTag, binary: Binary, evidence: Evidence) -> Iterator[str]:
        if any(finding.id == "macos-version" for finding in self.check_tag(target, binary)):
            yield f"needs macOS {dotted(binary.slice.minimum_macos or ())}"

    def has_library(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        if _BY_SEARCH_PATH.match(needed):
            return any(map(self.format.is_system_path, binary.slice.rpaths))
        return self.format.is_system_path(needed)

    def has_symbol(self, target: PlatformTag, symbol: str, libraries: Collection[str]) -> bool:
        if symbol.partition("$")[0] in listed_symbols(_LIBSYSTEM_SYMBOLS):
            return not target.oldest_system or checks.ADDED_IN.get(symbol, ()) <= target.version
        if PYTHON_SYMBOL.match(symbol) or re.match(_ALWAYS_LOADED, symbol):
            return True
        if re.match(CXX_RUNTIME, symbol):
            return not re.search(_ONLY_IN_GCC, symbol) or any("libstdc++" in name for name in libraries)
        # dyld looks in all that a framework loads in turn, which no wheel tells.
        frameworks = {posixpath.basename(name) for name in libraries if ".framework/" in name}
        if frameworks - {"CoreFoundation", "Foundation"}:
            return bool(re.fullmatch(_APPLE_STYLE, symbol))
        return "Foundation" in frameworks and bool(re.match(_LOADED_BY_FOUNDATION, symbol))

    def knows_symbols_of(self, library: str) -> bool:
        return posixpath.basename(library).startswith(("libSystem.", "libc++."))

    def check_tag(self, target: PlatformTag, binary: Binary) -> Iterator[Finding]:
        return checks.check_minimum_version(target, binary)

    def check_module_name(self, target: PlatformTag, binary: Binary) -> Iterator[Finding]:
        return check_platform_in_name(target, binary, "darwin")

    def check_loading(self, target: PlatformTag, binary: Binary, *, is_opened: bool) -> Iterator[Finding]:
        yield from checks.check_rpaths(binary)
        yield from checks.check_layout(binary)
        yield from checks.check_recent_functions(target, binary)

    def needs_whole_files(self, target: PlatformTag) -> bool:
        return target.arch == "arm64"

    def check_content(self, member: str, data: Data) -> Iterator[Finding]:
        return checks.check_signature(member, data)

    def check_file_names(self, members: Iterable[str]) -> Iterator[Finding]:
        return checks.check_letter_case(members)

    def machine_folders(self) -> list[str]:
        return ["/usr/lib", "/usr/local/lib"]

    def is_built_in(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        return self.has_library(target, binary, needed)  # They are all in dyld's shared cache.

    def first_refused_in(self, fault_id: str) -> tuple[int, ...]:
        return _FIRST_REFUSED_IN.get(fault_id, ())


def _tag_for(archs: Sequence[str], binaries: Iterable[Binary]) -> str:
    """Return the one tag for these CPUs, at the highest minimum version among the binaries."""
    needs = {arch: _OLDEST[arch] for arch in archs}
    for binary in binaries:
        code = binary.slice
        if code.minimum_macos and code.arch in needs and binary.is_essential:
            needs[code.arch] = max(needs[code.arch], code.minimum_macos)
    major, minor = max(needs.values())
    if len(needs) > 1 and needs["arm64"][0] == 11:  # No arm64 Mac is older, so the tag speaks for Intel.
        major, minor = needs["x86_64"]
    return f"macosx_{major}_{minor if major < 11 else 0}_{'universal2' if len(needs) > 1 else archs[0]}"
