"""`retag --platform-tag auto` and `repair` change a tag only on evidence, and say what that costs."""

from pathlib import Path

import pytest

from felloe.wheels.formats.elf import earned_tags
from felloe.wheels.repair.retag import retag_wheel
from tests.support.native import FOREIGN_LINUX, HOST, MACOS, fat, needs_linux
from tests.support.packed import members_of
from tests.support.repairing import repair, warnings_of
from tests.support.wheel_samples import (
    ARCH,
    MODULE,
    PLAIN,
    TAGS,
    library,
    linked_to,
    module,
    program,
    wheel_for,
)

INTEL = "macos-x86_64"
OLDEST = f"manylinux2014_{ARCH}.manylinux_2_17_{ARCH}"
ANDROID_NOTE = r"""
__asm__(".section .note.android.ident,\"a\",%note\n"
        ".balign 4\n.long 8,4,1\n.asciz \"Android\"\n.long 24\n.text");
"""


def earned(files, tag, python="py3-none"):
    """The platform tag and the warnings, on which both commands must agree."""
    wheel = wheel_for(HOST, files, tag, python)
    retagged, said = warnings_of(retag_wheel, wheel, Path("retagged"), platform_tag="auto")
    repaired, said_too = warnings_of(repair, wheel)
    assert (retagged.name, said) == (repaired.path.name, said_too)
    return retagged.stem.rpartition("-")[2], said


@pytest.mark.parametrize(
    "tag",
    [
        "linux_armv6l",
        "android_24_arm64_v8a",
        "ios_13_0_arm64_iphoneos",
        "win_ia64",
        "freebsd_14_1_release_amd64",
    ],
)
def test_an_unknown_platform_keeps_its_tag_and_its_binaries(tag):
    helper = library(HOST, "helper", "int helper;", "-Wl,-rpath,/home/builder").read_bytes()
    assert earned({"demo/libhelper.so": helper}, tag) == (tag, "")
    assert members_of(next(Path("out").iterdir()))["demo/libhelper.so"] == helper


def test_an_unknown_platform_stays_beside_a_known_one():
    tag, said = earned({MODULE: module("linux-armv7l")}, "linux_armv6l.linux_armv7l")
    assert (tag, said) == ("linux_armv6l.manylinux2014_armv7l.manylinux_2_17_armv7l", "")


def test_android_code_under_a_plain_linux_tag_is_not_taken_for_linux():
    assert earned({MODULE: module("linux-aarch64", ANDROID_NOTE + PLAIN)}, "linux_aarch64") == (
        "linux_aarch64",
        "",
    )


def test_a_pure_wheel_with_helpers_for_several_platforms_stays_pure():
    helpers = {f"demo/{target}/helper": library(target) for target in (HOST, MACOS)}
    assert earned(helpers, "any") == ("any", "")
    assert earned({"demo/helper": library(HOST), "demo/helper.exe": b"MZ"}, "any") == ("any", "")
    tag, said = earned({"demo/helper": library(HOST)}, "any")
    assert (tag, f"demo/helper is {HOST} code" in said) == (OLDEST, True)


@pytest.mark.parametrize("tag", ["any", TAGS[HOST]])
def test_test_data_is_no_evidence(tag):
    assert earned({"demo/tests/libhelper.so": library(FOREIGN_LINUX)}, tag) == (tag, "")


def test_both_c_libraries_stay_served():
    both = f"{OLDEST}.musllinux_1_1_{ARCH}"
    assert earned({MODULE: module(HOST)}, both) == (both, "")
    tag, said = earned({f"demo/_core.cpython-311-{ARCH}-linux-gnu.so": module(HOST)}, both, "cp311-cp311")
    assert (tag, f"musllinux_1_1_{ARCH} served" in said, "is for glibc" in said) == (OLDEST, True, True)


def test_a_static_program_serves_both():
    tool = program("tool", "void _start(void) {}", "-static", "-nostdlib")
    assert earned({"demo/tool": tool}, f"linux_{ARCH}") == (f"{OLDEST}.musllinux_1_2_{ARCH}", "")


def test_a_module_named_for_musl():
    tag, said = earned(
        {f"demo/_core.cpython-311-{ARCH}-linux-musl.so": module(HOST)}, f"linux_{ARCH}", "cp311-cp311"
    )
    assert (tag, "for musl alone" in said) == (f"musllinux_1_2_{ARCH}", True)


def test_both_cpus_stay_served():
    helpers = {f"demo/lib{target}.so": library(target) for target in (HOST, FOREIGN_LINUX)}
    tag, said = earned(helpers, "manylinux2014_aarch64.manylinux2014_x86_64")
    assert ({"manylinux2014_aarch64", "manylinux2014_x86_64"} <= set(tag.split(".")), said) == (True, "")


def test_a_cpu_is_not_dropped_in_silence():
    files = {MODULE: fat(module(INTEL), module(MACOS)), "demo/libhelper.dylib": library(MACOS)}
    tag, said = earned(files, "macosx_11_0_universal2")
    assert (tag, "no macos-x86_64 code in demo/libhelper.dylib" in said) == ("macosx_11_0_arm64", True)


def test_a_sound_macos_tag_that_reaches_further_stays():
    split = "macosx_10_15_x86_64.macosx_13_0_arm64"
    tag, said = earned({MODULE: fat(module(INTEL), module(MACOS, macos="13.0"))}, split)
    assert ("macosx_10_15_x86_64" in tag, "13_0_universal2" in tag, said) == (True, True, "")


@needs_linux
def test_the_binary_that_raises_the_tag_is_named(monkeypatch):
    source = "void *reallocarray(void *, long, long); void *grow(void) { return reallocarray(0, 1, 1); }"
    tag, said = earned({MODULE: module(HOST, source)}, OLDEST)
    assert (tag, f"{MODULE} needs GLIBC_2.26" in said) == (f"manylinux_2_26_{ARCH}", True)
    monkeypatch.setattr(earned_tags, "libc_ver", lambda: ("glibc", "2.24"))
    _, said = earned({MODULE: module(HOST, source)}, f"linux_{ARCH}")
    assert f"cannot be installed here, with glibc 2.24: {MODULE} needs GLIBC_2.26" in said


def test_the_symbol_that_prevents_manylinux_is_named():
    zlib = library(HOST, "z", "int inflate_fast(void) { return 0; }", "-Wl,-soname,libz.so.1")
    core = module(
        HOST, "int inflate_fast(void); int answer(void) { return inflate_fast(); }", *linked_to(zlib)
    )
    tag, said = earned({MODULE: core}, f"linux_{ARCH}")
    assert (tag, f"{MODULE} takes inflate_fast from libz.so.1" in said) == (f"linux_{ARCH}", True)
