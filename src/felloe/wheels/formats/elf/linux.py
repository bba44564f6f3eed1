"""Linux, with glibc or musl: its tags, and the libraries and symbols that they promise."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from felloe.findings import Finding
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.elf import checks, earned_tags
from felloe.wheels.formats.elf.format import ElfFormat
from felloe.wheels.formats.elf.policy import (
    CXX_LIBRARY,
    LEGACY_MANYLINUX,
    LIBC_OF_FAMILY,
    OLDEST_EARNED,
    policy_for,
)
from felloe.wheels.formats.posix import check_platform_in_name
from felloe.wheels.formats.slices import Slice
from felloe.wheels.formats.symbols import CXX_RUNTIME, PYTHON_SYMBOL, listed_symbols
from felloe.wheels.formats.system import Evidence, PlatformTag, System

_CPUS = ("x86_64", "aarch64", "i686", "armv7l", "ppc64le", "ppc64", "s390x", "riscv64", "loongarch64")
_TAG = re.compile(
    r"(?:(linux|manylinux(?:1|2010|2014))|(manylinux|musllinux)_(\d{1,3})_(\d{1,3}))"
    + f"_({'|'.join(_CPUS)})"
)

_GLIBC_SYMBOLS = Path(__file__).with_name("glibc_symbols.txt")
_MUSL_SYMBOLS = Path(__file__).with_name("musl_symbols.txt")
# The unwinder and the compiler's helpers, which Python itself has loaded.
_COMPILER_RUNTIME = r"_Unwind_|__aeabi_|__gcc_personality|__[a-z]+[sdtxh][ifc][234]?$|__tls_get_addr"
# System libraries that have symbols without a version, which the binary therefore cannot tie to them.
_SYMBOL_PREFIXES = {
    "libz.so.1": r"(in|de)flate|crc32|adler32|gz|(un)?compress|zlib|zError|get_crc_table",
    "libexpat.so.1": "XML_",
    "libGL.so.1": "gl",
    "libICE.so.6": "_?Ice",
    "libSM.so.6": "_?Sm",
    "libatomic.so.1": "_*atomic_",
    "libmvec.so.1": "_ZGV",
    **dict.fromkeys(("libX11.so.6", "libXext.so.6", "libXrender.so.1"), "_?X|DPMS"),
    **dict.fromkeys(("libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0"), "_?g(lib)?_"),
}
# The unwinder, and the way to a graphics driver.
_ONE_PER_MACHINE = re.compile(r"libgcc_s\.|libGL\.")

_DEFAULT_FOLDERS = ("/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib")
_LOADER_CACHE = Path("/etc/ld.so.cache")


class Linux(System):
    """The systems of the tags manylinux, musllinux and plain linux."""

    name = "linux"
    title = "Linux"
    format = ElfFormat()
    example_tag = "manylinux2014_aarch64"
    tag_start = re.compile(r"(many|musl)?linux")
    # Installers take whatever `uname -m` prints. It never prints the names that are ruled out here.
    unchecked_tag = re.compile(
        r"manylinux(2014|_\d+_\d+)_armv8l"
        r"|(linux|musllinux_\d+_\d+)_(?!(amd64|arm64|x64|x86|x86_64\w+|universal2|any)$)[a-z]\w*"
    )
    search_variables = ("LD_LIBRARY_PATH",)

    def parse_tag(self, tag: str) -> tuple[PlatformTag, ...]:
        match = _TAG.fullmatch(tag)
        if not match:
            return ()
        plain, family, major, minor, arch = match.groups()
        if plain == "linux":
            return (self.any_machine(arch),)
        family, version = (
            ("manylinux", LEGACY_MANYLINUX[plain]) if plain else (family, (int(major), int(minor)))
        )
        libc = LIBC_OF_FAMILY[family]
        return (PlatformTag(tag, self, arch, family, version, versioned_by=libc, libc=libc),)

    def any_machine(self, arch: str, libc: str | None = None) -> PlatformTag:
        if libc == "musl":
            return self.parse_tag(f"musllinux_1_2_{arch}")[0]
        return PlatformTag(f"linux_{arch}", self, arch, "linux", is_local=True)

    def has_tags_for(self, arch: str) -> bool:
        return arch in _CPUS

    def why_not_offered(self, target: PlatformTag) -> str:
        oldest = (2, 5) if target.arch in ("x86_64", "i686") else (2, 17)
        is_too_old = target.family == "manylinux" and target.version < oldest
        return f"No installer asks for so old a manylinux on {target.arch}." if is_too_old else ""

    def earned_tags(self, archs: Sequence[str], evidence: Evidence) -> list[str]:
        return [tag for arch in archs for tag in earned_tags.LinuxTags(self, evidence).earned(arch)]

    def obstacles(self, target: PlatformTag, binary: Binary, evidence: Evidence) -> Iterator[str]:
        return earned_tags.obstacles(target, binary, evidence)

    def remarks(self, earned: Sequence[str], evidence: Evidence) -> Iterator[tuple[str, str]]:
        return earned_tags.LinuxTags(self, evidence).remarks(earned)

    def what_raised(self, targets: Sequence[PlatformTag], evidence: Evidence) -> list[str]:
        return earned_tags.beyond_manylinux2014(targets, evidence)

    def has_library(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        return policy_for(target).allows(needed)

    def has_symbol(self, target: PlatformTag, symbol: str, libraries: Collection[str]) -> bool:
        if PYTHON_SYMBOL.match(symbol) or re.match(_COMPILER_RUNTIME, symbol):
            return True
        if target.libc != "musl" and symbol in listed_symbols(_GLIBC_SYMBOLS):
            return True
        if target.libc != "glibc" and _is_in_musl(symbol):
            return True
        if re.match(CXX_RUNTIME, symbol):
            return CXX_LIBRARY in libraries and "St3__1" not in symbol  # That namespace is libc++'s.
        return any(re.match(prefix, symbol) for name, prefix in _SYMBOL_PREFIXES.items() if name in libraries)

    def is_portability_trap(self, symbol: str) -> bool:
        return symbol in listed_symbols(_GLIBC_SYMBOLS) or symbol in listed_symbols(_MUSL_SYMBOLS)

    def may_run(self, target: PlatformTag, binary: Binary) -> bool:
        # Termux tags its wheels so.
        return target.is_local and binary.slice.platform == f"android-{target.arch}"

    def outgrows_cxx_runtime(self, code: Slice) -> bool:
        (oldest,) = self.parse_tag(f"manylinux_{OLDEST_EARNED[0]}_{OLDEST_EARNED[1]}_{code.arch}")
        return not code.versions.get(CXX_LIBRARY, frozenset()).isdisjoint(policy_for(oldest).too_new(code))

    def may_bundle(self, needed: str, *, with_cxx_runtime: bool) -> bool:
        return with_cxx_runtime if needed == CXX_LIBRARY else not _ONE_PER_MACHINE.match(needed)

    def check_tag(self, target: PlatformTag, binary: Binary) -> Iterator[Finding]:
        return checks.check_policy(target, binary)

    def check_module_name(self, target: PlatformTag, binary: Binary) -> Iterator[Finding]:
        if target.arch in ("x86_64", "aarch64"):  # Python spells the other CPUs differently from tags.
            yield from check_platform_in_name(target, binary, f"{target.arch}-linux")

    def check_loading(self, target: PlatformTag, binary: Binary, *, is_opened: bool) -> Iterator[Finding]:
        yield from checks.check_segments(target, binary)
        yield from checks.check_cpu_level(target, binary)
        if is_opened:
            yield from checks.check_stack(target, binary)

    def machine_folders(self) -> list[str]:
        """Return the folders that glibc's cache has a library in, those of musl, and the defaults."""
        folders: list[str] = []
        with suppress(OSError):
            folders += map(os.fsdecode, re.findall(rb"(/[!-~]+)/[^/\0]+\0", _LOADER_CACHE.read_bytes()))
        for file in glob.glob("/etc/ld-musl-*.path"):
            with suppress(OSError):
                folders += os.fsdecode(Path(file).read_bytes()).replace(":", "\n").split()
        return list(dict.fromkeys([*folders, *_DEFAULT_FOLDERS, *glob.glob("/usr/lib/*-linux-*")]))

    def is_built_in(self, target: PlatformTag, binary: Binary, needed: str) -> bool:
        return needed == "libc.so"  # musl answers to that name itself.

    def first_refused_in(self, fault_id: str) -> tuple[int, ...]:
        return (2, 41) if fault_id == "executable-stack" else ()

    def check_versions(self, binary: Binary, copies: Callable[[str], list[Slice]]) -> Iterator[Finding]:
        return checks.check_versions(binary, copies)


def _is_in_musl(symbol: str) -> bool:
    """Return whether musl has a symbol. Its loader takes a name such as stat64 for the plain one."""
    names = listed_symbols(_MUSL_SYMBOLS)
    return symbol in names or re.sub(r"64(_r)?$", r"\1", symbol) in names
