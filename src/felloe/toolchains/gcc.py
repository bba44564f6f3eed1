"""conda-forge's GCC with a glibc 2.17 sysroot, for Linux."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.store.lock_file import Pin
from felloe.store.requests import CondaRequest
from felloe.system.files import remove_matches
from felloe.toolchains.base import ROOT, Commands, Toolchain
from felloe.toolchains.newer_libstdcxx import ARCHIVE, make_archive
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, Pinned, PinnedNeeds, Role
from felloe.tools.pythons import sysroot_in, sysroot_spec
from felloe.wheels.repair.origins import Origin, installed_conda_origin

# The first with -ffile-prefix-map.
_OLDEST_GCC = 8
_BINUTILS = ("ar", "ld", "nm", "objcopy", "objdump", "ranlib", "strip")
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


@dataclass(frozen=True, kw_only=True)
class _NearestGcc(CondaPackages):
    """The GCC asked for, or else the nearest major release: a mirror may hold few that run on Arm."""

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        request = CondaRequest(self.specs, self.platform.conda_subdir)
        return fetcher.pins.get(request, self.describe(), lambda: self._solve(fetcher))

    def _solve(self, fetcher: Fetcher) -> list[Pin]:
        from felloe.tools import conda

        compiler, *others = self.specs
        package, _, wanted = compiler.partition(" ")
        try:
            return conda.solve(self.specs, self.platform, fetcher.cache, fetcher.reporter)
        except conda.NotOnChannel:
            for major in nearest_majors(wanted):
                with suppress(conda.NotOnChannel):
                    specs = [f"{package} {major}.*", *others]
                    pins = conda.solve(specs, self.platform, fetcher.cache, fetcher.reporter)
                    fetcher.reporter.warn(
                        f"conda-forge has no GCC {wanted} for {self.platform}, so GCC {major} is used."
                    )
                    return pins
            raise


def nearest_majors(wanted: str) -> list[int]:
    """Return GCC's major releases around a conda range, nearest first, and of two the older."""
    number = re.search(r"\d+", wanted)
    if not number:
        return []
    major = int(number[0])
    return sorted(range(max(_OLDEST_GCC, major - 6), major + 7), key=lambda other: abs(other - major))


@dataclass(frozen=True)
class Gcc(Toolchain):
    """GCC in the conda range `version`, with libstdc++ linked in (a `static` runtime) or `shared`."""

    version: str
    runtime: str

    @property
    def _need(self) -> Role:
        return Role.GCC if self.platform == self.host else Role.CROSS_GCC

    def describe(self) -> str:
        return f"conda-forge's GCC {self.version}"

    def versions(self, needs: PinnedNeeds) -> str:
        pinned = {pin.name: pin.version for pin in needs.pins[self._need]}
        gcc, linker, glibc = (
            pinned.get(f"{package}_{self.platform.conda_subdir}")
            for package in ("gcc_impl", "ld_impl", "sysroot")
        )
        return f"GCC {gcc}; GNU ld {linker}; sysroot of glibc {glibc}"

    def needs(self) -> list[Need]:
        specs = (f"gxx_impl_{self.platform.conda_subdir} {self.version}", sysroot_spec(self.platform))
        kind = _NearestGcc if self.host.is_arm else CondaPackages
        return [kind(name=self._need, specs=specs, platform=self.host, relocatable=True, finish=_finish)]

    def folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> dict[str, Path]:
        return {"gcc": needs.folder(self._need, fetcher)}

    def linked_packages(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Origin]:
        prefix, subdir = needs.folder(self._need, fetcher), self.platform.conda_subdir
        # The packages of the static libraries have no licence file, and the compiler's has theirs.
        compiler, *libraries = (
            installed_conda_origin(prefix, f"{name}_{subdir}")
            for name in ("gcc_impl", "libgcc-devel", "libstdcxx-devel")
        )
        if self.runtime != "static" or not compiler:
            return []
        found = filter(None, libraries)
        return [replace(library, licences=library.licences or compiler.licences) for library in found]

    def runtime_folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> list[Path]:
        links = needs.folder(self._need, fetcher).glob("lib/gcc/*/*/libgomp.so")
        return [link.resolve().parent for link in links]

    def sysroot(self, root: Path) -> Path:
        return sysroot_in(root / "gcc", self.platform)

    def makes_programs_that_run(self) -> bool:
        # A small container may have no libstdc++ of its own.
        return self.platform == self.host and self.runtime == "static"

    def driver_link_flags(self) -> list[str]:
        # Such a build decides itself which symbols of its own static libraries it exports.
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
                *(f"gcc/{triple}/{script}" for script in _LINKER_SCRIPTS),
            ],
            link_files=[
                *both,
                f"gcc/lib/{ARCHIVE}",
                *(f"gcc/bin/{triple}-{tool}" for tool in _BINUTILS),
                "gcc/lib/bfd-plugins/liblto_plugin.so",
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
    fit_for_wheels(prefix)
    make_archive(next(prefix.glob("bin/*-conda-linux-gnu-gcc")), prefix / "lib" / ARCHIVE)


def fit_for_wheels(prefix: Path) -> None:
    """Slim an installed GCC, and take out of its settings what ties its output to its folder."""
    remove_matches(prefix, _UNUSED)
    # conda's GCC would write its own folder into the RUNPATH of all that it links.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_text(re.sub(r"%\{!static:-rpath [^}]*\}", "", specs.read_text()))
    # "=" is the sysroot. In a sandbox of symlinks, ld cannot tell by itself that these scripts lie in it.
    for script in (path for name in _LINKER_SCRIPTS for path in prefix.glob(f"*/{name}")):
        script.write_text(re.sub(r" (/(usr/)?lib(64)?/)", r" =\1", script.read_text()))
    register_lto_plugin(prefix)


def register_lto_plugin(prefix: Path) -> None:
    """Without it, ar lists no symbol of an object made with -flto, and a module links without them."""
    plugins = prefix / "lib" / "bfd-plugins"
    plugins.mkdir(exist_ok=True)
    for plugin in prefix.glob("libexec/gcc/*/*/liblto_plugin.so"):
        (plugins / plugin.name).unlink(missing_ok=True)
        (plugins / plugin.name).symlink_to(Path("../..", plugin.relative_to(prefix)))
