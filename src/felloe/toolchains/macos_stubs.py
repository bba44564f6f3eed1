"""The little of Apple's SDK that common libraries need and zig lacks, as headers and link stubs."""

import re
from collections.abc import Iterable
from pathlib import Path

from felloe.store.lock_file import Pin
from felloe.system.files import copy_file, write_atomically
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher
from felloe.wheels.formats.registry import read_binary

_TIME_ZONE = Path(__file__).with_name("macos_time_zone.h")
_HEADERS = {"CoreFoundation/CFTimeZone.h": _TIME_ZONE, "tzfile.h": _TIME_ZONE.with_name("macos_tzfile.h")}
# With their versions. Older Abseil links Foundation, which on a Mac re-exports CoreFoundation.
_FRAMEWORKS = {"CoreFoundation": "A", "Foundation": "C"}


def install_stubs(libcxx_pin: Pin, libcxx: Path, platform: Target, fetcher: Fetcher) -> Path:
    """Return a folder with `include`, `lib`, `frameworks` and `system-cxx.tbd`."""

    def make(folder: Path) -> None:
        # zig would link a private libc++, whose objects no framework can share.
        exports = read_binary((libcxx / "lib" / "libc++.1.0.dylib").read_bytes())[0].exports
        write_atomically(folder / "system-cxx.tbd", _stub("/usr/lib/libc++.1.dylib", exports, platform))
        # Rust's standard library links it.
        iconv = _stub("/usr/lib/libiconv.2.dylib", ("iconv", "iconv_open", "iconv_close"), platform)
        write_atomically(folder / "lib" / "libiconv.tbd", iconv)
        for name, header in _HEADERS.items():
            copy_file(header, folder / "include" / name)
        functions = re.findall(r"(\w+)\(.*\);", _TIME_ZONE.read_text())
        for name, version in _FRAMEWORKS.items():
            library = f"/System/Library/Frameworks/{name}.framework/Versions/{version}/{name}"
            path = folder / "frameworks" / f"{name}.framework" / f"{name}.tbd"
            write_atomically(path, _stub(library, functions, platform))

    return fetcher.install_tool("macos-stubs", [libcxx_pin, platform], make).path


def _stub(library: str, symbols: Iterable[str], platform: Target) -> str:
    """Return a text stub: what the linker needs to know of a library that every Mac has."""
    targets = f"[ {platform.arch}-macos ]"
    lines = ["--- !tapi-tbd", "tbd-version: 4", f"targets: {targets}", f"install-name: '{library}'"]
    names = ", ".join(f"_{name}" for name in sorted(symbols))
    return "\n".join([*lines, "exports:", f"  - targets: {targets}", f"    symbols: [ {names} ]", "...", ""])
