"""Each fault of a binary, really compiled, beside a sound wheel."""

import re
from pathlib import Path
from typing import get_args

import pytest

from felloe.wheels.check.wheel import check_wheel
from felloe.wheels.faults import FaultId
from tests.support.cli import ROOT
from tests.support.native import FOREIGN_LINUX, HOST, MACOS, compile_library, fat
from tests.support.wheel_samples import (
    ARCH,
    CALLS_HELPER,
    HELPER,
    MODULE,
    PLAIN,
    TAGS,
    both_formats,
    faults,
    library,
    linked_to,
    load,
    module,
    origin,
    unsigned,
    wheel_for,
)

NEW_GLIBC = (
    "void *reallocarray(void *, long, long); void *PyInit__core(void) { return reallocarray(0, 1, 1); }"
)
NEW_LIBSTDCXX = "#include <string>\nvoid grow(std::string &text, const char *more) { text += more; }"


@pytest.mark.parametrize("target", TAGS)
@pytest.mark.more
def test_a_sound_wheel_has_no_finding(target):
    helper = library(target)
    core = module(target, CALLS_HELPER, *linked_to(helper), f"-Wl,-rpath,{origin(target)}/libs")
    wheel = wheel_for(target, {MODULE: core, f"demo/libs/{helper.name}": helper})
    assert faults(wheel) == set()
    assert target != HOST or load(wheel) == "42"


@pytest.mark.parametrize(("target", "other"), [(HOST, FOREIGN_LINUX), (MACOS, "macos-x86_64"), (HOST, MACOS)])
def test_binaries_of_the_wrong_architecture(target, other):
    assert faults(wheel_for(target, {MODULE: module(other)})) == {"wrong-architecture"}
    (finding,) = check_wheel(wheel_for(target, {MODULE: module(target), "demo/libone.so": library(other)}))
    assert (finding.id, finding.severity, finding.path) == ("wrong-architecture", "error", "demo/libone.so")


def test_a_wheel_may_carry_one_library_for_each_platform():
    files = {f"demo/attach_{target}.so": library(target) for target in (HOST, FOREIGN_LINUX)}
    assert faults(wheel_for(HOST, files)) == {"wrong-architecture?"}
    assert faults(wheel_for(HOST, files, "any", "py3-none")) == {"native-in-pure-wheel?"}


def test_a_cross_built_module_with_the_suffix_of_the_builder():
    name = f"demo/_core.cpython-311-{ARCH}-linux-gnu.so"
    assert faults(wheel_for(HOST, {name: module(HOST)})) == set()
    assert faults(wheel_for(FOREIGN_LINUX, {name: module(FOREIGN_LINUX)})) == {"wrong-architecture"}


def test_each_slice_of_a_fat_binary_is_checked():
    intel, arm, tag = module("macos-x86_64"), module(MACOS), "macosx_10_15_universal2"
    assert faults(wheel_for(MACOS, {MODULE: fat(intel, arm)}, tag)) == set()
    assert faults(wheel_for(MACOS, {MODULE: fat(intel, arm)})) == set()
    assert faults(wheel_for(MACOS, {MODULE: arm}, tag)) == {"wrong-architecture"}
    assert faults(wheel_for(MACOS, {MODULE: fat(intel, module(MACOS, macos="14.0"))}, tag)) == {
        "macos-version"
    }


@pytest.mark.parametrize(
    ("target", "needs", "tag", "expected"),
    [
        (MACOS, "13.0", "macosx_13_0_arm64", set()),
        (MACOS, "13.0", "macosx_11_0_arm64", {"macos-version"}),
        (MACOS, "12.3", "macosx_11_0_arm64", {"macos-version"}),
        (MACOS, "12.0", "macosx_11_0_arm64", {"macos-version?"}),
        (MACOS, "12.3", "macosx_12_0_arm64", {"macos-minor-version?"}),
        (MACOS, "12.3", "macosx_12_3_arm64", {"tag-unusable"}),
        ("macos-x86_64", "10.15", "macosx_10_9_x86_64", {"macos-version?"}),
    ],
)
def test_the_minimum_macos(target, needs, tag, expected):
    assert faults(wheel_for(target, {MODULE: module(target, macos=needs)}, tag)) == expected


@both_formats
def test_native_code_tagged_any(target):
    assert faults(wheel_for(target, {MODULE: module(target)}, "any", "py3-none")) == {"native-in-pure-wheel"}


@pytest.mark.parametrize(("target", "system"), [(HOST, f"{ARCH}-linux-gnu"), (MACOS, "darwin")])
def test_an_extension_for_another_python(target, system):
    core = module(target)
    for_39, for_310 = ({f"demo/_core.cpython-{version}-{system}.so": core} for version in (39, 310))
    assert faults(wheel_for(target, for_39, python="cp39-cp39")) == set()
    assert faults(wheel_for(target, for_39 | for_310, python="cp310-cp310")) == set()
    assert faults(wheel_for(target, {"demo/_core.abi3.so": core}, python="cp39-abi3")) == set()
    for python in ("cp310-cp310", "cp39-abi3", "py3-none"):
        assert faults(wheel_for(target, for_39, python=python)) == {"wrong-python"}
    for_313 = {f"demo/_core.cpython-313-{system}.so": core}
    assert faults(wheel_for(target, for_313, python="cp313-cp313t")) == {"wrong-python"}


@pytest.mark.parametrize(
    ("source", "language", "id", "version"),
    [
        (NEW_GLIBC, "c", "glibc-version", "GLIBC_2.26"),
        (NEW_LIBSTDCXX, "cc", "libstdcxx-version", "GLIBCXX_3.4.21"),
    ],
)
@pytest.mark.more
def test_a_system_library_newer_than_the_tag_allows(source, language, id, version):
    files = {MODULE: module(HOST, source, language=language)}
    (finding,) = check_wheel(wheel_for(HOST, files))
    assert (finding.id, finding.severity) == (id, "error")
    assert version in finding.message
    for tag in ("manylinux_2_28", "manylinux_2_29", "manylinux_2_77", "linux"):
        assert faults(wheel_for(HOST, files, f"{tag}_{ARCH}")) == set()
    assert faults(wheel_for(HOST, files, f"manylinux2014_{ARCH}.manylinux_2_28_{ARCH}")) == {id}


def test_glibc_code_under_a_musl_tag():
    wheel = wheel_for(HOST, {MODULE: module(HOST, NEW_GLIBC)}, f"musllinux_1_2_{ARCH}")
    assert "glibc-version" in faults(wheel)


def test_a_stale_or_missing_signature():
    core = module(MACOS, 'const char *PyInit__core(void) { return "original"; }')
    assert faults(wheel_for(MACOS, {MODULE: core.replace(b"original", b"tampered")})) == {"signature-stale"}
    assert faults(wheel_for(MACOS, {MODULE: unsigned(core)})) == {"signature-missing"}


@both_formats
@pytest.mark.parametrize("path", ["/home/builder/lib", "{}/../../_solib_k8/x", "{}/_core.so.runfiles/x"])
def test_a_search_path_into_the_build_tree(target, path):
    core = module(target, PLAIN, f"-Wl,-rpath,{path.format(origin(target))}")
    assert faults(wheel_for(target, {MODULE: core})) == {"build-path?"}


@both_formats
@pytest.mark.parametrize("keep", [0, 4, 40, 700, 5000])
def test_a_truncated_binary(target, keep):
    assert faults(wheel_for(target, {"demo/_core.abi3.so": module(target)[:keep]})) == {"binary-malformed"}


def test_files_that_only_look_like_libraries_are_left_alone():
    object_file = compile_library("x.o", HELPER, FOREIGN_LINUX, "-c", "-w")
    files = {"demo/x.o": object_file, "demo/Main.class": b"\xca\xfe\xba\xbe\0\0\0\x34" + bytes(50)}
    assert faults(wheel_for(HOST, files, "any", "py3-none")) == set()


def test_binaries_for_another_system_are_said_to_be_unchecked():
    assert faults(wheel_for(HOST, {MODULE: module(HOST)}, "freebsd_14_1_release_amd64")) == {"tag-unchecked?"}


def test_the_manual_lists_every_finding():
    listed = re.findall(
        r"^\| `([a-z0-9]+-[a-z0-9-]+)` \|", Path(ROOT, "docs/reference/wheels.md").read_text(), re.MULTILINE
    )
    assert sorted(listed) == sorted(get_args(FaultId))
