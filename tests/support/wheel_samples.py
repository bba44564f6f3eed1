"""An extension module and a library that it calls, for each platform."""

import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from felloe.frameworks.registry import TWINS
from felloe.wheels.check.wheel import check_wheel
from tests.support.native import FOREIGN_LINUX, HOST, IS_LINUX, MACOS, compile_library, named
from tests.support.packed import pack_wheel

ARCH = HOST.partition("-")[2]
TAGS = {
    "linux-x86_64": "manylinux2014_x86_64",
    "linux-aarch64": "manylinux2014_aarch64",
    "macos-arm64": "macosx_11_0_arm64",
    "macos-x86_64": "macosx_10_15_x86_64",
}
MODULE = "demo/_core.so"
PLAIN = "void *PyModuleDef_Init(void *); void *PyInit__core(void) { return PyModuleDef_Init(0); }"
CALLS_HELPER = (
    "int helper(void); int answer(void) { return helper(); } void *PyInit__core(void) { return 0; }"
)
HELPER = "int helper(void) { return 42; }"
THREAD_LOCAL = "__thread int count; int Py_Get(void); int PyInit__core(void) { return ++count + Py_Get(); }"

both_formats = pytest.mark.parametrize("target", [HOST, MACOS])
three_platforms = pytest.mark.parametrize("target", [HOST, FOREIGN_LINUX, MACOS])


def origin(target):
    return "@loader_path" if target.startswith("macos") else "$ORIGIN"


def module(target, source=PLAIN, *flags, **options):
    return compile_library(f"build/{target}/_core.so", source, target, *flags, **options).read_bytes()


def library(target, stem="helper", source=HELPER, *flags, **options):
    name = f"lib{stem}.dylib" if target.startswith("macos") else f"lib{stem}.so"
    own_name = named(target, f"@rpath/{name}" if target.startswith("macos") else name)
    return compile_library(f"libs/{target}/{name}", source, target, own_name, *flags, **options)


def linked_to(path):
    return f"-L{path.parent}", f"-l{path.stem.removeprefix('lib')}"


def wheel_for(target, files, tag=None, python="cp311-cp311", folder="in", **options):
    return pack_wheel(folder, {"demo/__init__.py": "", **files}, f"{python}-{tag or TAGS[target]}", **options)


def faults(wheel, *against, **options):
    """The ids found, with a ? after a warning's."""
    findings = check_wheel(wheel, against, twins=TWINS, **options)
    assert all(finding.path and finding.message and finding.fix for finding in findings)
    return {f"{finding.id}?" if finding.severity == "warning" else finding.id for finding in findings}


def load(wheel):
    """What this machine's real loader makes of the module: its answer, or the error."""
    if not IS_LINUX:
        pytest.skip("The rest needs glibc's loader.")
    site = Path("site", wheel.parent.name).absolute()
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    code = f"import ctypes; print(ctypes.CDLL({str(site / MODULE)!r}).answer())"
    done = subprocess.run([sys.executable, "-SI", "-c", code], capture_output=True, text=True)
    return (done.stdout + done.stderr).strip().splitlines()[-1]


def unsigned(image):
    """A thin Mach-O file as it was before the linker signed it."""
    data = bytearray(image)
    count, size = struct.unpack_from("<2L", data, 16)
    assert data[16 + size] == 0x1D, "The signature is the last load command."
    data[16 + size : 32 + size] = bytes(16)
    struct.pack_into("<2L", data, 16, count - 1, size - 16)
    symbols_at = data.index(struct.pack("<2L", 2, 24))
    end = sum(struct.unpack_from("<2L", data, symbols_at + 16))
    offset_at = data.index(b"__LINKEDIT") + 32
    struct.pack_into("<Q", data, offset_at + 8, end - struct.unpack_from("<Q", data, offset_at)[0])
    return bytes(data[:end])


def provider_wheel(target, helper, name="provider"):
    return pack_wheel(
        "providers", {f"{name}/{helper.name}": helper}, f"cp311-cp311-{TAGS[target]}", name=name
    )


def program(path, source="int helper(void); int main(void) { return helper(); }", *flags):
    return compile_library(path, source, HOST, *flags, shared=False)


def with_program_header(data, kind, change, which=0):
    """A 64-bit ELF file with one program header changed. `change` gives new values by field number."""
    data, layout = bytearray(data), struct.Struct("<2L6Q")
    table, count = struct.unpack_from("<Q", data, 32)[0], struct.unpack_from("<H", data, 56)[0]
    places = [table + layout.size * index for index in range(count)]
    at = [place for place in places if layout.unpack_from(data, place)[0] == kind][which]
    fields = list(layout.unpack_from(data, at))
    for index, value in change(fields).items():
        fields[index] = value
    layout.pack_into(data, at, *fields)
    return bytes(data)


def without_stack_header(data):
    return with_program_header(data, 0x6474E551, lambda fields: {0: 0})


def with_repeated_rpath(target=MACOS):
    paths = (f"-Wl,-rpath,@loader_path/{name}" for name in ("aa", "cc", "bb"))
    return module(target, PLAIN, *paths).replace(b"@loader_path/bb", b"@loader_path/aa")


def with_sdk(image, major):
    """A thin Mach-O file that says that it was linked against this SDK."""
    data = bytearray(image)
    at = data.index(struct.pack("<3L", 0x32, 32, 1))
    struct.pack_into("<L", data, at + 16, major << 16)
    return bytes(data)


def with_zero_fill_offset(image):
    """A Mach-O file from THREAD_LOCAL, as SciPy 1.15.3's Fortran modules are."""
    data = bytearray(image)
    struct.pack_into("<L", data, data.index(b"__thread_bss") + 48, 4096)
    return bytes(data)


def with_misaligned_strings(image):
    """A thin Mach-O file whose names start 4 bytes early, as llvm-strip leaves them."""
    data = bytearray(image)
    at = data.index(struct.pack("<2L", 2, 24)) + 16
    offset, size = struct.unpack_from("<2L", data, at)
    assert data[offset - 4 : offset] == bytes(4), "It needs an odd number of indirect symbols."
    data[offset - 4 : offset + size] = data[offset : offset + size] + bytes(4)
    struct.pack_into("<L", data, at, offset - 4)
    return bytes(data)
