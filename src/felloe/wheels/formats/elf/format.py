"""ELF, behind the interface of all formats."""

import re

from felloe.wheels.formats.elf.dynamic import Elf
from felloe.wheels.formats.elf.policy import MUSL_LIBRARY, glibc_of
from felloe.wheels.formats.posix import PosixFormat
from felloe.wheels.formats.slices import Data, Slice

_LIBC_IN_SUFFIX = re.compile(r"\.cpython-3(\d{1,3})[a-z]*-\w+-linux-(gnu|musl)\w*\.so$")


class ElfFormat(PosixFormat):
    """ELF files, as glibc and musl load them."""

    name = "ELF"
    library_name = re.compile(r"\.so(?:\.\d+)*$")
    origins = ("$ORIGIN", "${ORIGIN}")
    holds_several_cpus = False
    outline_settles_tag = False
    imports_name_their_library = False
    shares_all_symbols = False
    # An inherited path serves only while that one binary loads the library.
    keeps_inherited_paths = False
    has_two_cxx_abis = True

    def recognises(self, head: Data) -> bool:
        return head[:4] == b"\x7fELF"

    def read(self, data: Data) -> tuple[Slice, ...]:
        return (Elf(data).read(),)

    def read_outline(self, head: bytes) -> Slice:
        return Elf(head).outline()

    def likely_tables(self, head: bytes, size: int) -> list[range]:
        return Elf(head).likely_tables(size)

    def linked_libc(self, code: Slice) -> str | None:
        if code.os != "linux":
            return None
        if any(map(MUSL_LIBRARY.fullmatch, code.needed)) or "ld-musl" in code.interpreter:
            return "musl"
        has_versions = any(glibc_of(version) for version in code.versions.get("libm.so.6", ()))
        return "glibc" if "libc.so.6" in code.needed or has_versions else None

    def libc_in_name(self, member: str) -> str | None:
        suffix = _LIBC_IN_SUFFIX.search(member)
        if not suffix:
            return None
        if suffix[2] == "musl":
            return "musl"
        return "glibc" if int(suffix[1]) >= 11 else None  # Until then, Python on musl said `gnu` too.
