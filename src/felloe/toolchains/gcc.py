"""conda-forge's GCC with a glibc 2.17 sysroot, for Linux."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from felloe.system.files import remove_matches
from felloe.toolchains.base import ROOT, Commands, Toolchain
from felloe.toolchains.newer_libstdcxx import ARCHIVE, make_archive
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, PinnedNeeds
from felloe.tools.pythons import sysroot_in, sysroot_spec

if TYPE_CHECKING:
    from felloe.wheels.repair.origins import Origin

_BINUTILS = ("ar", "ld", "nm", "objcopy", "objdump", "strip")
_LINKER_SCRIPTS = ("sysroot/usr/lib64/libc.so", "sysroot/usr/lib64/libpthread.so")
# Half of its size, and of no use to a wheel: Objective-C, plugins' headers, the sanitizers that must be in a
# program from its start, and locales.
_UNUSED = (
    "libexec/gcc/*/*/cc1obj*",
    "lib/gcc/*/*/plugin",
    *(
        f"{folder}/lib{name}san[._]*"
        for folder in ("lib", "*/lib", "lib/gcc/*/*")
        for name in ("a", "hwa", "l", "t")
    ),
    *(f"*/sysroot/usr/{folder}" for folder in ("lib64/locale", "share")),
    *(f"share/{folder}" for folder in ("info", "locale", "man")),
)


@dataclass(frozen=True)
class Gcc(Toolchain):
    """`version` is a conda range. `runtime` says whether libstdc++ is linked in (`static`) or `shared`."""

    version: str
    runtime: str

    @property
    def _need(self) -> str:
        return "gcc" if self.platform == self.host else "cross-gcc"

    def describe(self) -> str:
        return f"conda-forge's GCC {self.version}"

    def needs(self) -> list[Need]:
        specs = (f"gxx_impl_{self.platform.conda_subdir} {self.version}", sysroot_spec(self.platform))
        return [
            CondaPackages(name=self._need, specs=specs, platform=self.host, relocatable=True, finish=_finish)
        ]

    def folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> dict[str, Path]:
        return {"gcc": needs.folder(self._need, fetcher)}

    def linked_packages(self, needs: PinnedNeeds, fetcher: Fetcher) -> list["Origin"]:
        from felloe.wheels.repair.origins import installed_conda_origin  # Every plan loads this module.

        prefix, subdir = needs.folder(self._need, fetcher), self.platform.conda_subdir
        # The packages of the static libraries have no licence file, and the compiler's has theirs.
        compiler, *libraries = (
            installed_conda_origin(prefix, f"{name}_{subdir}")
            for name in ("gcc_impl", "libgcc-devel", "libstdcxx-devel")
        )
        if self.runtime != "static" or not compiler:
            return []
        return [replace(it, licences=it.licences or compiler.licences) for it in libraries if it]

    def runtime_folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Path]:
        links = needs.folder(self._need, fetcher).glob("lib/gcc/*/*/libgomp.so")
        return [link.resolve().parent for link in links]

    def sysroot(self, root: Path) -> Path:
        return sysroot_in(root / "gcc", self.platform)

    def driver_link_flags(self) -> list[str]:
        own = "libstdc++.a:libgcc.a:libgcc_eh.a"
        return [
            flag.replace("--exclude-libs,ALL", f"--exclude-libs,{own}") for flag in self.commands().link_flags
        ]

    def commands(self) -> Commands:
        triple = f"{self.platform.arch}-conda-linux-gnu"
        home = f"gcc/lib/gcc/{triple}/*"
        both = [f"gcc/bin/{triple}-gcc", f"{home}/specs", "gcc/lib/libz*.so.*"]
        if self.runtime == "static":
            libraries = ["-l:libstdc++.a", "-static-libgcc", "-Wl,--exclude-libs,ALL"]
        else:
            libraries = [f"{ROOT}/gcc/lib/{ARCHIVE}", "-lstdc++"]
        # A remote worker gets copies for symlinks, so programs cannot find their libraries by $ORIGIN.
        start = f'LD_LIBRARY_PATH="$root/gcc/lib" exec "$root/gcc/bin/{triple}'
        return Commands(
            family="gcc",
            programs={
                "gcc": f'{start}-gcc" -no-canonical-prefixes "$@"',
                **{tool: f'{start}-{tool}" "$@"' for tool in _BINUTILS},
            },
            compile_flags=["-fno-canonical-system-headers", "-fstack-protector", "-fno-omit-frame-pointer"],
            link_flags=["-Wl,-z,relro,-z,now", "-Wl,--gc-sections", *libraries, "-lm"],
            compile_files=[
                *both,
                *(f"gcc/libexec/gcc/{triple}/*/{program}" for program in ("cc1", "cc1plus")),
                *(f"gcc/{triple}/{path}" for path in ("bin/as", "include/**", "sysroot/usr/include/**")),
                *(f"{home}/{path}" for path in ("include/**", "include-fixed/**")),
            ],
            own_files=[
                f"{home}/specs",
                f"gcc/lib/{ARCHIVE}",
                *(f"gcc/{triple}/{it}" for it in _LINKER_SCRIPTS),
            ],
            link_files=[
                *both,
                f"gcc/lib/{ARCHIVE}",
                *(f"gcc/bin/{triple}-{tool}" for tool in _BINUTILS),
                *(
                    f"gcc/libexec/gcc/{triple}/*/{program}"
                    for program in ("collect2", "ld", "liblto_plugin.so")
                ),
                *(
                    f"{home}/{name}"
                    for name in ("*.o", "libgcc*", "libstdc++.a", "libstdc++.so", "libatomic.*", "libgomp.*")
                ),
                *(
                    f"gcc/{triple}/{path}"
                    for path in ("bin/ld", "lib/libgcc_s.*", "lib/libatomic.*", "lib/libgomp.*")
                ),
                *(
                    f"gcc/{triple}/sysroot/{path}"
                    for path in ("lib/*.o", "lib64/*", "usr/lib/*.o", "usr/lib64/*")
                ),
            ],
        )


def _finish(prefix: Path) -> None:
    remove_matches(prefix, _UNUSED)
    # conda's GCC would write its own folder into the RUNPATH of all that it links.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_text(re.sub(r"%\{!static:-rpath [^}]*\}", "", specs.read_text()))
    # "=" is the sysroot. In a sandbox of symlinks, ld cannot tell by itself that these scripts lie in it.
    for script in (path for name in _LINKER_SCRIPTS for path in prefix.glob(f"*/{name}")):
        script.write_text(re.sub(r" (/(usr/)?lib64/)", r" =\1", script.read_text()))
    make_archive(next(prefix.glob("bin/*-conda-linux-gnu-gcc")), prefix / "lib" / ARCHIVE)
