"""Apple's clang through xcrun, on a Mac. The Command Line Tools are enough."""

import os
import re
import shlex
from dataclasses import dataclass
from functools import cache

from felloe.errors import MissingError
from felloe.execution.executor import Executor
from felloe.host.mac import Mac, probe_mac
from felloe.toolchains.base import Commands, Toolchain
from felloe.versions import version_order

LINK_FLAGS = (
    # Python's symbols, and a framework's, come from the process that loads the library.
    "-Wl,-undefined,dynamic_lookup",
    "-Wl,-headerpad_max_install_names",
    "-Wl,-dead_strip",
    "-Wl,-S",
)
TOOLS_FIX = "xcode-select --install\nWith Xcode, accept its licence: sudo xcodebuild -license"

# Apple's ar reads no @file, and has no D: ZERO_AR_DATE does that one's work.
_AR = """\
case $1 in @*) list=${1#@}; set --; while IFS= read -r word; do set -- "$@" "$word"; done <"$list" ;; esac
mode=$(printf %s "$1" | tr -d D); shift
"""


@dataclass(frozen=True)
class AppleClang(Toolchain):
    """With `runs_here`, its programs start on this Mac even where that is older than `minimum_macos`."""

    minimum_macos: str
    runs_here: bool = False

    def describe(self) -> str:
        return "Apple's clang"

    def commands(self) -> Commands:
        mac = probe_mac()
        if not (mac.clang and mac.sdk):
            raise MissingError("This Mac has no working compiler.", TOOLS_FIX)
        minimum = self.minimum_macos
        if self.runs_here and mac.version:
            minimum = min(minimum, mac.version, key=version_order)
        clang = ("clang", "-target", f"{self.platform.arch}-apple-macos{minimum}", "-isysroot", mac.sdk)
        return Commands(
            family="clang",
            programs={
                "gcc": _script(mac, *clang),
                "ar": _AR + _script(mac, "ar", then='"$mode" '),
                **{tool: _script(mac, tool) for tool in ("ld", "nm", "strip")},
            },
            compile_flags=["-fstack-protector", "-fno-omit-frame-pointer"],
            # The default of the other toolchains. Apple's is C++98 up to Xcode 16.2.
            cxx_flags=["-std=gnu++17"],
            link_flags=["-lc++", *LINK_FLAGS],
            system_includes=_system_includes(mac, clang),
        )


def _script(mac: Mac, *words: str, then: str = "") -> str:
    variables = "ZERO_AR_DATE=1"
    if folder := os.environ.get("DEVELOPER_DIR"):
        variables += f" DEVELOPER_DIR={shlex.quote(folder)}"
    # The versions make the script differ, and so every cached object, once the tools are upgraded.
    versions = f"# {mac.clang}; {mac.linker}; SDK {mac.sdk_version}"
    return f'{versions}\n{variables} exec {shlex.join([mac.xcrun, "--sdk", "macosx", *words])} {then}"$@"'


@cache
def _system_includes(mac: Mac, clang: tuple[str, ...]) -> list[str]:
    """The SDK, and the folders that clang says it searches: they move between releases of the tools."""
    # With nothing on standard output, what is captured is the listing on standard error.
    words = [mac.xcrun, "--sdk", "macosx", *clang, "-v", "-fsyntax-only", "-xc++", os.devnull]
    searched = (Executor().capture(words) or "").partition("<...> search starts here:")[2]
    folders = [mac.sdk, *re.findall(r"^ (/.*?)(?: \(framework directory\))?$", searched, re.MULTILINE)]
    return sorted({spell(folder) for folder in folders for spell in (os.path.normpath, os.path.realpath)})
