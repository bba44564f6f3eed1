"""zig's clang and linker, for macOS from Linux."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from felloe.store.lock_file import Pin
from felloe.system.archives import unpack
from felloe.toolchains.apple import DYNAMIC_LOOKUP, LINK_FLAGS, functions_newer_than
from felloe.toolchains.base import ROOT, Commands, Toolchain
from felloe.toolchains.macos_stubs import install_stubs
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, PinnedNeeds, PythonPackages, Role
from felloe.tools.pythons import native_target

_ZIG = "ziglang==0.17.1"
# Its headers, unlike zig's own, keep to what the libc++ of the oldest macOS that we build for exports.
_LIBCXX = "libcxx 16.*"
# Leaves out the options of Apple's ranlib, none of which LLVM's has or needs.
_RANLIB = 'for word; do shift; case $word in -*) ;; *) set -- "$@" "$word" ;; esac; done\n'
# zig has no strip, and GNU's cannot read Mach-O. This one only copies, if asked to: a repair strips anyway.
_STRIP = """\
output=
while [ $# -gt 0 ]; do
  case $1 in -o) output=$2; shift ;; -[sRd] | -arch) shift ;; -*) ;; *) input=$1 ;; esac
  shift
done
[ -z "$output" ] || exec cp "$input" "$output\""""


@dataclass(frozen=True)
class Zig(Toolchain):
    """A cross compiler with the headers and the stub of libSystem, and almost none of Apple's frameworks."""

    minimum_macos: str

    def describe(self) -> str:
        return f"zig {_ZIG.partition('==')[2]}"

    def versions(self, needs: PinnedNeeds) -> str:
        (libcxx,) = needs.pins[Role.LIBCXX]
        return f"{self.describe()}, with its own linker and libSystem; libc++ {libcxx.version}"

    def functions_to_hide(self) -> list[str]:
        return functions_newer_than(self.minimum_macos)

    def needs(self) -> list[Need]:
        return [
            PythonPackages(
                name=Role.ZIG, requirements=(_ZIG,), target=native_target("3.11", self.host), no_deps=True
            ),
            CondaPackages(name=Role.LIBCXX, specs=(_LIBCXX,), platform=self.platform, only="libcxx"),
        ]

    def folders(self, needs: PinnedNeeds, fetcher: Fetcher) -> dict[str, Path]:
        libcxx = needs.folder(Role.LIBCXX, fetcher)
        return {
            "zig": _install_zig(needs.pins[Role.ZIG][0], fetcher),
            "libcxx": libcxx,
            "stubs": install_stubs(needs.pins[Role.LIBCXX][0], libcxx, self.platform, fetcher),
        }

    def driver_link_flags(self) -> list[str]:
        return [*self.commands().link_flags, f"-L{ROOT}/stubs/lib"]

    def commands(self) -> Commands:
        caches = " ".join(f'ZIG_{kind}_CACHE_DIR="${{TMPDIR:-/tmp}}/zig"' for kind in ("GLOBAL", "LOCAL"))
        start = f'ZIG_LIB_DIR="$root/zig/lib" {caches} exec "$root/zig/zig"'
        target = shlex.quote(f"{self.platform.gnu_arch}-macos.{self.minimum_macos}")
        return Commands(
            family="clang",
            is_zig=True,
            programs={
                "gcc": f'{start} cc -target {target} "$@"',
                "ar": f'{start} ar "$@"',
                "ranlib": f'{_RANLIB}{start} ranlib "$@"',
                "strip": _STRIP,
            },
            compile_flags=["-fno-sanitize=undefined", "-fno-omit-frame-pointer", f"-I{ROOT}/stubs/include"],
            cxx_flags=["-nostdinc++", f"-I{ROOT}/libcxx/include/c++/v1"],
            # Joined to a relative path, -F would be read as one of MSVC's flags, such as -Fe.
            link_flags=[f"{ROOT}/stubs/system-cxx.tbd", "-F", f"{ROOT}/stubs/frameworks", *LINK_FLAGS],
            library_link_flags=[DYNAMIC_LOOKUP],
            compile_files=[
                "zig/zig",
                "zig/lib/std/std.zig",
                "zig/lib/include/**",
                "zig/lib/libc/include/any-darwin-any/**",
                "libcxx/include/**",
                "stubs/include/**",
            ],
            own_files=["stubs/**/*"],
            link_files=[
                "zig/zig",
                "zig/lib/*.zig",
                "zig/lib/std/**",
                "zig/lib/compiler_rt/**",
                "zig/lib/libc/darwin/*",
                "stubs/**/*.tbd",
            ],
        )


def _install_zig(pin: Pin, fetcher: Fetcher) -> Path:
    def make(folder: Path) -> None:
        unpack(fetcher.package_file(pin), folder, pin.file, strip_top=False)

    return fetcher.install_tool("zig", pin, make).path / "ziglang"
