"""One list of needs serves every command."""

import pytest

from felloe.host.machine import Host
from felloe.pipeline.needs import needs_of
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.system.files import write_script
from felloe.targets import LINUX_X86_64, MACOS_ARM64
from felloe.tools import pythons
from tests.support.cli import felloe
from tests.support.plain import write_recipe


def uses(recipe, platform, host=LINUX_X86_64):
    loaded = load_recipe(str(recipe))
    (cell,) = expand(loaded, Request(python="3.13", platform=platform), Host(host)).cells
    return {need.name: " ".join(need.uses) for need in needs_of(make_plan(loaded, cell))}


def test_a_mac_needs_no_compiler_of_felloes():
    assert uses("labmaze", "macos-arm64", MACOS_ARM64) == {
        "python": "build test",
        "bazel": "build",
        "build-packages": "build",
        "test-packages": "test",
    }


@pytest.mark.parametrize(
    ("has_qemu", "glibc", "emulator", "testing"),
    [
        (False, (2, 28), "test", "test"),
        (True, (2, 28), "spare", "test"),
        (True, (2, 17), None, "test"),
        (False, (2, 17), None, "spare"),
    ],
)
def test_qemu_is_supplied_where_the_machine_has_none(
    has_qemu, glibc, emulator, testing, monkeypatch, tmp_path
):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(type(LINUX_X86_64), "native_version", lambda _: glibc)
    if has_qemu:
        write_script(tmp_path / "qemu-aarch64", "")
    found = uses("labmaze", "linux-aarch64")
    assert (found.get("emulator"), found["emulated-python"], found["test-packages"]) == (
        emulator,
        testing,
        testing,
    )


@pytest.mark.parametrize(
    ("platform", "more", "compilers"),
    [
        ("linux-x86_64", "", set()),
        ("linux-aarch64", "", {"cross-gcc"}),
        ("macos-arm64", "", {"zig", "libcxx"}),
        ("linux-aarch64", "[build.env]\nCC = 'my-cc'", set()),
    ],
)
def test_without_bazel_only_a_cross_build_is_given_a_compiler(tmp_path, platform, more, compilers):
    assert (
        set(uses(write_recipe(tmp_path, more), platform)) & {"gcc", "cross-gcc", "zig", "libcxx"} == compilers
    )


def test_plan_shows_the_list():
    (cell,) = felloe("plan", "labmaze", "--host=linux-x86_64", "--platform=macos-arm64", "--json").json[
        "cells"
    ]
    assert list(cell["needs"]) == list(uses("labmaze", "macos-arm64"))
    assert "ziglang" in cell["needs"]["zig"]


@pytest.mark.parametrize(("macos", "takes_14"), [((13, 6), False), ((14, 0), True), ((26, 0, 1), True)])
def test_a_newer_mac_takes_wheels_for_macos_14(monkeypatch, macos, takes_14):
    monkeypatch.setattr("felloe.targets.macos.macos_version", lambda: macos)
    platforms = {tag.platform for tag in pythons.native_target("3.13", MACOS_ARM64).supported_tags()}
    assert ("macosx_14_0_arm64" in platforms) == takes_14
