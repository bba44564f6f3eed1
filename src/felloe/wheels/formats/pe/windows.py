"""Windows: its tags, the DLLs that it has, and the file names that it can hold."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from felloe.findings import Finding
from felloe.wheels.faults import fault
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.pe.format import MODULE_SUFFIX, PeFormat
from felloe.wheels.formats.pe.image import SYSTEM
from felloe.wheels.formats.system import Evidence, PlatformTag, System

_TAGS = {"x86_64": "win_amd64", "arm64": "win_arm64", "i686": "win32"}

# delvewheel lists the DLLs of Windows 7. These came by Windows 10, which today's Pythons need.
_SINCE_WINDOWS_10 = re.compile(
    r"(api|ext)-ms-.+|(ucrtbase|combase|shcore|d3d12|d3dcompiler_47|dcomp|dxcore)\.dll"
)
# Python's installer brings the C part of Visual C++'s runtime. Older Pythons brought the last two.
_WITH_PYTHON = re.compile(r"(vcruntime140|vcruntime140_1|msvcr90|msvcr100)\.dll")
# The rest of that runtime. A name with a `d` after the number is a debug build, which is not handed out.
_REDISTRIBUTABLE = re.compile(
    r"(msvc[pr]|vcruntime|concrt|vcomp|vcamp|vccorlib|mfcm?)\d+(u|_\w+)?(?<!_d)\.dll"
)

_FORBIDDEN = re.compile(r'[<>:"|?*\\\x00-\x1f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 255


class Windows(System):
    """The system of the tags win_amd64, win_arm64 and win32, none of which names a version."""

    name = SYSTEM
    title = "Windows"
    format = PeFormat()
    example_tag = "win_amd64"
    tag_start = re.compile(r"win")
    unchecked_tag = re.compile(r"win_(ia64|arm32)")
    search_variables = ()  # Since 3.8, Python does not search PATH for what a module needs.

    def parse_tag(self, tag: str) -> tuple[PlatformTag, ...]:
        return tuple(self.any_machine(arch) for arch, known in _TAGS.items() if known == tag)

    def any_machine(self, arch: str, libc: str | None = None) -> PlatformTag:
        return PlatformTag(_TAGS.get(arch, f"win_{arch}"), self, arch, "win")

    def has_tags_for(self, arch: str) -> bool:
        return arch in _TAGS

    def why_not_offered(self, target: PlatformTag) -> str:
        return ""

    def earned_tags(self, archs: Sequence[str], evidence: Evidence) -> list[str]:
        return [_TAGS[arch] for arch in archs]

    def obstacles(self, target: PlatformTag, binary: Binary, evidence: Evidence) -> Iterator[str]:
        return iter(())

    def has_library(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        patterns = (_SINCE_WINDOWS_10, _WITH_PYTHON, self.format.python_library)
        return any(known.fullmatch(needed) for known in patterns) or needed in _system_dlls(target.tag)

    def usual_supplier(self, needed: str) -> str:
        return "Microsoft's Visual C++ Redistributable" if _REDISTRIBUTABLE.fullmatch(needed) else ""

    def has_symbol(self, target: PlatformTag, symbol: str, libraries: Collection[str]) -> bool:
        return False  # Every import names its DLL.

    def may_run(self, target: PlatformTag, binary: Binary) -> bool:
        """Return whether it is a program that Windows runs in a process of its own, emulated if need be."""
        emulated = {"x86_64": ["i686"], "arm64": ["i686", "x86_64"]}.get(target.arch, [])
        return (
            binary.format is self.format and binary.slice.kind == "program" and binary.slice.arch in emulated
        )

    def may_bundle(self, needed: str, *, with_cxx_runtime: bool) -> bool:
        return False

    def check_tag(self, target: PlatformTag, binary: Binary) -> Iterator[Finding]:
        return iter(())

    def check_module_name(self, target: PlatformTag, binary: Binary) -> Iterator[Finding]:
        match = MODULE_SUFFIX.search(binary.member)
        if match and match[1].startswith("cp") and match[2] != target.tag:
            message = f"Its name says {match[2]}, so Python on {target.platform} will not look for it."
        elif binary.has_init_function and binary.member.endswith(".so"):
            message = "Its name ends in .so, and Python on Windows looks only for .pyd."
        else:
            return
        fix = "When cross-compiling, set SETUPTOOLS_EXT_SUFFIX to the target's suffix."
        yield fault("wrong-architecture", binary.member, message, fix)

    def check_loading(self, target: PlatformTag, binary: Binary, *, is_opened: bool) -> Iterator[Finding]:
        return iter(())

    def check_file_names(self, members: Iterable[str]) -> Iterator[Finding]:
        folded: dict[str, str] = {}
        for member in members:
            other = folded.setdefault(member.lower(), member)
            if other != member:
                message = f"It differs from {other} only in case, so on Windows one overwrites the other."
                yield fault("member-case", member, message, "Rename one of them.")
            if reason := next(filter(None, map(_why_not_a_name, member.split("/"))), ""):
                message = f"Windows cannot hold this name: {reason}."
                yield fault("member-name", member, message, "Rename it, or leave it out of the wheel.")

    def is_built_in(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        return self.has_library(target, binary, needed)

    def first_refused_in(self, fault_id: str) -> tuple[int, ...]:
        return ()


@cache
def _system_dlls(tag: str) -> Collection[str]:
    from delvewheel._dll_list import MachineType, ignore_names  # Only a Windows wheel is worth its import.

    names: Collection[str] = ignore_names.get(MachineType.platform_tag_to_type(tag), ())
    return names


def _why_not_a_name(part: str) -> str:
    """Return why Windows cannot hold one part of a path; empty if it can."""
    if forbidden := _FORBIDDEN.search(part):
        return f"it has the character {forbidden[0]!r}"
    if _DEVICE.fullmatch(part):
        return f"{part.partition('.')[0].strip()} is a device, with any ending"
    if part.endswith((".", " ")) and part not in (".", ".."):
        return f"the last character of {part!r} is dropped"
    if len(part) > _LONGEST_NAME:
        return f"a part of it is longer than {_LONGEST_NAME} characters"
    return ""
