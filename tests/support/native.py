"""Really compiled libraries: by gcc for this machine, and by zig for every other platform."""

import os
import platform
import struct
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.conftest import TEST_CACHE

IS_LINUX = sys.platform == "linux"
needs_linux = pytest.mark.skipif(not IS_LINUX, reason="It needs GCC and glibc's loader.")

# The Linux of this machine's CPU. On a Mac, zig compiles for it.
HOST = "linux-x86_64" if platform.machine() == "x86_64" else "linux-aarch64"
FOREIGN_LINUX = "linux-aarch64" if HOST == "linux-x86_64" else "linux-x86_64"
MACOS = "macos-arm64"

_ZIG_TARGETS = {
    "linux-x86_64": "x86_64-linux-none",
    "linux-aarch64": "aarch64-linux-none",
    "linux-i686": "x86-linux-none",
    "linux-ppc64": "powerpc64-linux-none",
    "linux-armv7l": "arm-linux-eabihf",
    "macos-arm64": "aarch64-macos.11.0",
    "macos-x86_64": "x86_64-macos.10.15",
}
ZIG = Path(find_spec("ziglang").origin).with_name("zig")
_compiled = {}


def compile_library(path, source, target=HOST, *flags, language="c", macos=None, padded=True, shared=True):
    """Write a shared library to `path`. `macos` is the minimum version; `padded` widens the header.

    Each is compiled once in a run.
    """
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    if target == HOST and IS_LINUX:
        compiler = ["gcc" if language == "c" else "g++"]
    elif language != "c" or not shared:
        pytest.skip("It needs GCC's C++ library, or glibc's start files.")
    else:
        triple = _ZIG_TARGETS[target]
        triple = f"{triple.partition('.')[0]}.{macos}" if macos else triple
        compiler = [ZIG, "cc", "-target", triple, "-nostdlib", *([] if "-g" in flags else ["-g0"])]
    if target.startswith("macos"):
        compiler += ["-Wl,-undefined,dynamic_lookup"]
        compiler += ["-Wl,-headerpad_max_install_names"] if padded else []
    source_file = path.with_name(f"source.{language}")
    kind = ["-shared", "-fPIC"] if shared else []
    command = [*compiler, *kind, "-O1", source_file.name, "-o", path.name, *map(str, flags)]
    key = (source, *map(_content_named_by, command))
    if key not in _compiled:
        source_file.write_text(source)
        cache = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(TEST_CACHE / "zig"))
        subprocess.run(command, check=True, cwd=path.parent, env=os.environ | cache)
        source_file.unlink()
        _compiled[key] = path.read_bytes()
    path.write_bytes(_compiled[key])
    path.chmod(0o755)
    return path


def _content_named_by(word):
    """A word of a command, or the libraries that it points to: each test has its own folder."""
    if str(word).startswith("-L"):
        return tuple((path.name, path.read_bytes()) for path in sorted(Path(word[2:]).glob("lib*.*")))
    return (word, Path(word).read_bytes()) if str(word).startswith("/") and word != ZIG else word


def named(target, name):
    """The flag that sets a library's SONAME or install name."""
    return f"-Wl,-install_name,{name}" if target.startswith("macos") else f"-Wl,-soname,{name}"


def fat(*images):
    """Thin Mach-O files as one universal file, laid out as lipo does."""
    header, body, page = struct.pack(">2L", 0xCAFEBABE, len(images)), b"", 1 << 14
    for image in images:
        header += struct.pack(">5L", *struct.unpack_from("<2L", image, 4), page + len(body), len(image), 14)
        body += image + bytes(-len(image) % page)
    return header.ljust(page, b"\0") + body
