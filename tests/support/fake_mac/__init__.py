"""A fake Apple Silicon Mac with the Command Line Tools alone, for felloe's native Mac path.

Real: Bazel, conda-forge's clang 21, Apple's ld64 and ar built for Linux, the macOS headers that zig carries,
libc++'s headers, and the Mac's Python headers and TensorFlow. Fake: xcrun, the programs that describe the
machine, and CoreFoundation, for which felloe's stubs stand.
Nothing here can run a Mach-O file; as_mac.py and xcrun.py say what stands in where one would run.
"""

import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from felloe.system.files import write_script
from felloe.targets import LINUX_X86_64, MACOS_ARM64
from felloe.toolchains.zig import Zig
from felloe.tools.fetcher import Fetcher
from tests.conftest import TEST_CACHE
from tests.support.cli import felloe
from tests.support.isolation import forget_results
from tests.support.services import conda_prefix
from tests.support.toolchains import pinned_needs

HERE = Path(__file__).parent
_APPLES_TOOLS = ("clang-21", "ld64_osx-arm64", "cctools_osx-arm64")


@dataclass
class FakeMac:
    folder: Path
    cache: Path

    @property
    def path(self):
        return f"{self.folder}/bin:/usr/bin:/bin"

    @property
    def developer_folder(self):
        return self.folder / "CommandLineTools"

    @property
    def host_programs(self):
        """The Mach-O programs that builds have linked in order to run them."""
        return sorted((self.folder / "host-programs").glob("*"))

    def felloe(self, *words, **options):
        env = {"PATH": self.path, "FELLOE_CACHE": self.cache}
        # The prefix is given the usual command, of which as_mac.py reads the words after `felloe`.
        return felloe(*words, env=env, prefix=[sys.executable, HERE / "as_mac.py"], **options)


def make_fake_mac(folder, macos="26.0.1"):
    fetcher = Fetcher.standalone()
    tools = conda_prefix("apples-tools", _APPLES_TOOLS) / "bin"
    developer = folder / "CommandLineTools"
    _make_sdk(developer / "SDKs/MacOSX26.0.sdk", fetcher)
    (developer / "SDKs/MacOSX.sdk").symlink_to("MacOSX26.0.sdk")
    (developer / "usr/bin").mkdir(parents=True)
    (developer / "usr/bin/clang").symlink_to(tools / "clang-21")
    for name in ("ar", "ld", "nm", "ranlib", "strip"):
        write_script(
            developer / "usr/bin" / name, f'#!/bin/sh\nexec {next(tools.glob(f"arm64-*-{name}"))} "$@"\n'
        )
    answers = {
        "sw_vers": f"echo {macos}",
        "sysctl": "echo 0",
        "xcode-select": f"echo {developer}",
        "xcodebuild": "echo 'xcodebuild requires Xcode' >&2; exit 1",
        "xcrun": f'exec {sys.executable} -I -S {HERE / "xcrun.py"} {folder} "$@"',
    }
    for name, answer in answers.items():
        write_script(folder / "bin" / name, f"#!/bin/sh\n{answer}\n")
    # A cache of its own, since its pins of a Mac's tools name Linux's.
    cache = TEST_CACHE / "fake-mac"
    if not cache.exists():
        cache.mkdir()
        for shared in ("downloads", "indexes"):
            (cache / shared).symlink_to(fetcher.cache.area(shared))
    forget_results(cache)
    return FakeMac(folder, cache)


def _make_sdk(sdk, fetcher):
    zig = Zig(MACOS_ARM64, LINUX_X86_64, "11.0")
    parts = zig.folders(pinned_needs(zig, fetcher), fetcher)
    libc = parts["zig"] / "lib/libc"
    shutil.copytree(libc / "include/any-darwin-any", sdk / "usr/include")
    shutil.copytree(parts["libcxx"] / "include/c++", sdk / "usr/include/c++")
    shutil.copytree(parts["stubs"] / "include", sdk / "usr/include", dirs_exist_ok=True)
    shutil.copytree(parts["stubs"] / "frameworks", sdk / "System/Library/Frameworks")
    (sdk / "usr/lib").mkdir()
    # This ld64 ignores a stub that lists an architecture newer than itself.
    system = re.sub(r",\s+arm64e\.\w+-\w+", "", (libc / "darwin/libSystem.tbd").read_text())
    (sdk / "usr/lib/libSystem.tbd").write_text(system)
    shutil.copy(parts["stubs"] / "system-cxx.tbd", sdk / "usr/lib/libc++.tbd")
    for part in ("m", "pthread", "dl"):
        (sdk / f"usr/lib/lib{part}.tbd").symlink_to("libSystem.tbd")
