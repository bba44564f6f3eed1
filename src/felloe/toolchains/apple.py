"""Apple's clang through xcrun, on a Mac. The Command Line Tools are enough."""

import os
import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from felloe.errors import MissingError
from felloe.execution.executor import Executor
from felloe.host.mac import Mac, probe_mac
from felloe.targets import host_platform
from felloe.toolchains.base import Commands, Toolchain
from felloe.tools.needs import PinnedNeeds
from felloe.versions import version_order
from felloe.wheels.formats.macho.checks import ADDED_IN

# No -dead_strip: it only saves space, and TensorFlow's export lists are not known to work with it.
LINK_FLAGS = ("-Wl,-headerpad_max_install_names", "-Wl,-S")
# Python's symbols, and a framework's, come from the process that loads the library.
DYNAMIC_LOOKUP = "-Wl,-undefined,dynamic_lookup"
_TOOLS_FOLDER = "/Library/Developer/CommandLineTools"
TOOLS_FIX = "xcode-select --install\nWith Xcode, accept its licence: sudo xcodebuild -license"

# Apple's ar reads no @file, and has no D: ZERO_AR_DATE does that one's work.
_AR = """\
case $1 in @*) list=${1#@}; set --; while IFS= read -r word; do set -- "$@" "$word"; done <"$list" ;; esac
mode=$(printf %s "$1" | tr -d D); shift
"""


@dataclass(frozen=True)
class AppleClang(Toolchain):
    """The compiler of the Command Line Tools or of Xcode.

    With `runs_here` it is for a build's own tools, which must start on a Mac older than `minimum_macos` too.
    """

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
                **{tool: _script(mac, tool) for tool in ("ld", "nm", "ranlib", "strip")},
            },
            compile_flags=["-fstack-protector", "-fno-omit-frame-pointer"],
            # The default of the other toolchains. Apple's is C++98 up to Xcode 16.2.
            cxx_flags=["-std=gnu++17"],
            # BUILD files count on Bazel's own toolchain, which lets a tool leave symbols undefined too.
            link_flags=["-lc++", *LINK_FLAGS, *([DYNAMIC_LOOKUP] if self.runs_here else [])],
            library_link_flags=[] if self.runs_here else [DYNAMIC_LOOKUP],
            system_includes=_system_includes(mac, clang),
        )

    def versions(self, needs: PinnedNeeds) -> str:
        return versions_of(probe_mac())

    def functions_to_hide(self) -> list[str]:
        return functions_newer_than(self.minimum_macos)

    def driver_link_flags(self) -> list[str]:
        # By its path, since -lc++ would find conda's among the recipe's libraries first.
        return [f"{probe_mac().sdk}/usr/lib/libc++.tbd", *LINK_FLAGS]

    def makes_programs_that_run(self) -> bool:
        is_new_enough = version_order(probe_mac().version) >= version_order(self.minimum_macos)
        return self.platform == host_platform() and (self.runs_here or is_new_enough)

    def reinstall_fix(self) -> str:
        folder = Path(probe_mac().developer_folder)
        if folder.name != "CommandLineTools":
            return (
                "Finish Xcode's installation: sudo xcodebuild -runFirstLaunch\n"
                f"Or do without it: xcode-select --install; export DEVELOPER_DIR={_TOOLS_FOLDER}"
            )
        # xcode-select --install alone answers that they are installed.
        afresh = f"sudo rm -rf {shlex.quote(str(folder))} && xcode-select --install"
        headers = folder / "usr/include/c++"
        if headers.is_dir() and not (headers / "v1/cstdint").exists():
            return (
                "An update of the Command Line Tools left a folder that hides the SDK's C++ headers. "
                f"Remove it:\nsudo rm -rf {shlex.quote(str(headers))}"
            )
        return f"The Command Line Tools are damaged. Install them afresh:\n{afresh}"


def functions_newer_than(macos: str) -> list[str]:
    oldest = (*version_order(macos), 0)
    return sorted(name for name, added in ADDED_IN.items() if added > oldest[:2])


def versions_of(mac: Mac) -> str:
    return f"{mac.clang}; {mac.linker}; SDK {mac.sdk_version}"


def _script(mac: Mac, *words: str, then: str = "") -> str:
    variables = "ZERO_AR_DATE=1"
    folder = os.environ.get("DEVELOPER_DIR")
    if folder:
        variables += f" DEVELOPER_DIR={shlex.quote(folder)}"
    command = shlex.join([mac.xcrun, "--sdk", "macosx", *words])
    # The versions make the script differ, and so every cached object, once the tools are upgraded.
    return f'# {versions_of(mac)}\n{variables} exec {command} {then}"$@"'


@cache
def _system_includes(mac: Mac, clang: tuple[str, ...]) -> list[str]:
    """Return the SDK and the folders that clang searches, which move between releases of the tools."""
    # With nothing on standard output, what is captured is the listing on standard error.
    words = [mac.xcrun, "--sdk", "macosx", *clang, "-v", "-fsyntax-only", "-xc++", os.devnull]
    searched = (Executor().capture(words) or "").partition("<...> search starts here:")[2]
    folders = [mac.sdk, *re.findall(r"^ (/.*?)(?: \(framework directory\))?$", searched, re.MULTILINE)]
    return sorted({spell(folder) for folder in folders for spell in (os.path.normpath, os.path.realpath)})
