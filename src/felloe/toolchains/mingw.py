"""conda-forge's mingw-w64 GCC, for Windows from Linux. It links UCRT, as Python for Windows does."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.system.files import remove_matches, walk_files
from felloe.toolchains import mingw_limits
from felloe.toolchains.base import ROOT, Commands, Toolchain
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, PinnedNeeds, Role
from felloe.tools.pythons import sysroot_in
from felloe.tools.scripts import script_text
from felloe.wheels.repair.origins import Origin, installed_conda_origin

_BINUTILS = ("ar", "dlltool", "ld", "nm", "objcopy", "objdump", "ranlib", "strip")
_UNUSED = (
    "libexec/gcc/*/*/cc1obj*",
    "lib/gcc/*/*/plugin",
    *(f"share/{folder}" for folder in ("info", "locale", "man")),
    # Without their import libraries these are linked statically. The toolchain has no DLL of winpthreads.
    *(f"lib/gcc/*/*/lib{name}.dll.a" for name in ("atomic", "gomp", "quadmath")),
    "*/sysroot/usr/lib/lib*pthread.dll.a",
)
_COMPILE_FLAGS = (
    # Before Python 3.12, its headers define this for MSVC alone, and without it take a pointer for 4 bytes.
    "-DMS_WIN64=",
    # Code for Windows is written for MSVC, which never assumes that.
    "-fno-strict-aliasing",
    # GCC cannot align the stack to 32 bytes on Windows, and still spills AVX registers as if it had.
    "-Wa,-muse-unaligned-vector-move",
    # C++ with many templates has more sections than a plain object file can count.
    "-Wa,-mbig-obj",
)
# MSVC links these by default, or for a `#pragma comment(lib)`, which GCC ignores. Unused ones leave no trace.
_SYSTEM_LIBRARIES = (
    *("ws2_32", "mswsock", "iphlpapi", "bcrypt", "crypt32", "secur32", "ole32", "oleaut32", "uuid", "rpcrt4"),
    *("shlwapi", "psapi", "userenv", "version", "winmm", "gdi32", "dbghelp"),
)
_BY_CASE = "include-by-case"
# Libraries outside the tree include these too.
_USUAL_SPELLINGS = ("Windows.h", "WinSock2.h", "Winsock2.h", "WS2tcpip.h", "Ws2tcpip.h", "BaseTsd.h")
_NAMES_HEADERS = re.compile(r".*\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inl|in|pyx|pxd|pxi|py|rc)")
_HEADER = re.compile(rb"""[<"']([\w-]+\.[hH])[>"']""")


@dataclass(frozen=True)
class Mingw(Toolchain):
    """GCC in the conda range `version`, with libstdc++ linked in (a `static` runtime) or bundled."""

    version: str
    runtime: str

    def describe(self) -> str:
        return f"conda-forge's mingw-w64 GCC {self.version}"

    def versions(self, needs: PinnedNeeds) -> str:
        pinned = {pin.name: pin.version for pin in needs.pins[Role.CROSS_GCC]}
        gcc, linker, mingw = (
            pinned.get(f"{package}_{self.platform.conda_subdir}")
            for package in ("gcc_impl", "ld_impl", "m2w64-sysroot")
        )
        return f"GCC {gcc}; GNU ld {linker}; mingw-w64 {mingw} for UCRT"

    def needs(self) -> list[Need]:
        specs = (f"gxx_impl_{self.platform.conda_subdir} {self.version}",)
        return [
            CondaPackages(
                name=Role.CROSS_GCC, specs=specs, platform=self.host, relocatable=True, finish=_finish
            )
        ]

    def folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> dict[str, Path]:
        return {"gcc": needs.folder(Role.CROSS_GCC, fetcher)}

    def linked_packages(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Origin]:
        prefix, subdir = needs.folder(Role.CROSS_GCC, fetcher), self.platform.conda_subdir
        compiler = installed_conda_origin(prefix, f"gcc_impl_{subdir}")
        gccs = ("libgcc-devel", "libstdcxx-devel") if self.runtime == "static" else ()
        origins = [installed_conda_origin(prefix, f"{name}_{subdir}") for name in gccs]
        # The packages of GCC's static libraries have no licence file, and the compiler's has theirs.
        licences = compiler.licences if compiler else {}
        origins = [replace(origin, licences=origin.licences or licences) for origin in origins if origin]
        for name in ("crt", "winpthreads"):
            origins.append(installed_conda_origin(prefix, f"mingw-w64-ucrt-{self.platform.arch}-{name}-git"))
        return [origin for origin in origins if origin]

    def runtime_folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Path]:
        return [needs.folder(Role.CROSS_GCC, fetcher) / self.platform.gnu_triple / "lib"]

    def sysroot(self, root: Path) -> Path:
        return sysroot_in(root / "gcc", self.platform)

    def commands(self) -> Commands:
        start = f'LD_LIBRARY_PATH="$root/gcc/lib" exec "$root/gcc/bin/{self.platform.gnu_triple}'
        if self.runtime == "static":
            libraries = ["-l:libstdc++.a", "-static-libgcc"]
        else:
            libraries = ["-lstdc++", "-shared-libgcc"]
        return Commands(
            family="gcc",
            programs={
                "gcc": f'{start}-gcc" -no-canonical-prefixes "$@"',
                "windres": f'{start}-windres" --preprocessor="$root/bin/gcc" '
                + " ".join(f"--preprocessor-arg={flag}" for flag in ("-E", "-xc", "-DRC_INVOKED"))
                + ' "$@"',
                **{tool: f'{start}-{tool}" "$@"' for tool in _BINUTILS},
            },
            compile_flags=[*_COMPILE_FLAGS, f"-idirafter{ROOT}/{_BY_CASE}"],
            # By default a binary has the time of its link, and an address that is a hash of its path.
            link_flags=["-Wl,--no-insert-timestamp,--disable-auto-image-base,--gc-sections", *libraries],
            library_link_flags=["-lwinpthread", *(f"-l{name}" for name in _SYSTEM_LIBRARIES)],
            loader_flags=(),
        )

    def front_script(self, root: Path, driver: Path, python_libraries: Sequence[Path]) -> str:
        return script_text(
            "mingw_front",
            driver=str(driver),
            system_libraries=str(self.sysroot(root) / "usr" / "lib"),
            python_libraries=[*map(str, python_libraries)],
        )

    def python_script(self) -> str:
        return script_text("mingw_cmake")

    def fit_to_source(self, root: Path, tree: Path) -> None:
        """Give the system's headers the names that the source has for them, since Windows ignores case."""
        names = {*_USUAL_SPELLINGS}
        for name, _ in walk_files(tree):
            if _NAMES_HEADERS.fullmatch(name) and not (tree / name).is_symlink():
                names.update(header.decode() for header in _HEADER.findall((tree / name).read_bytes()))
        (root / _BY_CASE).mkdir()
        for name in names:
            if name != name.lower() and (self.sysroot(root) / "usr/include" / name.lower()).is_file():
                (root / _BY_CASE / name).write_text(f"#include <{name.lower()}>\n")

    def refuse_link(self, output: Iterable[str], libraries: Path) -> None:
        mingw_limits.refuse_msvc_libraries(output, libraries)

    def refuse_sources(self, sources: Iterable[Path]) -> None:
        mingw_limits.refuse_long_double(sources)


def _finish(prefix: Path) -> None:
    remove_matches(prefix, _UNUSED)
