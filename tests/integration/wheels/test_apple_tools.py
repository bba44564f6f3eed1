"""Repairs that need Apple's tools. On Linux, conda-forge's cctools and sigtool are a fake of a Mac's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from felloe.errors import FelloeError, MissingError
from felloe.tools.cctools import macos_tools
from felloe.wheels.formats.macho import editor, image, strip
from felloe.wheels.formats.registry import read_binary
from tests.support.native import MACOS, fat
from tests.support.packed import members_of
from tests.support.repairing import built, core_of, needing_two_libraries, repair
from tests.support.wheel_samples import (
    CALLS_HELPER,
    MODULE,
    PLAIN,
    THREAD_LOCAL,
    faults,
    library,
    linked_to,
    module,
    unsigned,
    wheel_for,
    with_misaligned_strings,
    with_repeated_rpath,
    with_sdk,
    with_zero_fill_offset,
)


def test_a_stale_or_missing_signature_is_made_good():
    core = module(MACOS, 'const char *PyInit__core(void) { return "original"; }')
    for broken in (core.replace(b"original", b"tampered"), unsigned(core)):
        assert faults(repair(built(MACOS, {MODULE: broken}), signing_tools=macos_tools).path) == set()


def test_an_edited_fat_binary_is_sound_to_apples_tools():
    slices = [module(target, PLAIN, "-Wl,-rpath,/home/builder") for target in ("macos-x86_64", MACOS)]
    result = repair(built(MACOS, {MODULE: fat(*slices)})).path
    assert (result.name.endswith("macosx_10_15_universal2.whl"), faults(result)) == (True, set())
    Path("core.so").write_bytes(members_of(result)[MODULE])
    listing = subprocess.check_output([macos_tools() / "otool", "-arch", "all", "-l", "core.so"], text=True)
    assert (listing.count("LC_ID_DYLIB"), listing.count("LC_RPATH")) == (2, 0)


@pytest.fixture
def fake_mac(monkeypatch):
    """The code path of a Mac, on which felloe's own editor and signer must stay unused."""
    if sys.platform != "darwin":
        monkeypatch.setenv("PATH", f"{macos_tools()}:{os.environ['PATH']}")
    monkeypatch.setattr(editor, "ON_A_MAC", True)
    monkeypatch.delattr(image.MachO, "edit")
    monkeypatch.delattr(editor, "refresh_signature")
    monkeypatch.delattr(strip, "drop_debug_map")


def test_a_mac_bundles_and_signs(fake_mac):
    wheel = built(MACOS, needing_two_libraries(MACOS))
    repaired = repair(wheel)
    assert (len(repaired.bundled), faults(repaired.path)) == (2, set())
    assert "@loader_path/.dylibs/libhelper.dylib" in core_of(repaired.path).needed
    assert repair(wheel, "again").path.read_bytes() == repaired.path.read_bytes()


def test_a_mac_removes_a_repeated_search_path(fake_mac):
    result = repair(built(MACOS, {MODULE: with_repeated_rpath()})).path
    assert (sorted(core_of(result).rpaths), faults(result)) == (["@loader_path/aa", "@loader_path/cc"], set())


@pytest.mark.parametrize("intel_path", ["/home/builder", "/home/intel"])
def test_a_mac_edits_each_slice(fake_mac, intel_path):
    intel, arm = (
        module("macos-x86_64", PLAIN, f"-Wl,-rpath,{intel_path}"),
        module(MACOS, PLAIN, "-Wl,-rpath,/home/builder"),
    )
    result = repair(built(MACOS, {MODULE: fat(intel, arm)})).path
    assert ([found.rpaths for found in read_binary(members_of(result)[MODULE])], faults(result)) == (
        [(), ()],
        set(),
    )


def test_a_mac_strips(fake_mac):
    core = module(MACOS, PLAIN, "-g")
    result = repair(built(MACOS, {MODULE: core}), strip_debug=True).path
    assert (b"source.o" in core, b"source.o" in members_of(result)[MODULE], faults(result)) == (
        True,
        False,
        set(),
    )


def test_a_mac_cures_what_macos_27_refuses(fake_mac):
    core = with_sdk(module(MACOS, THREAD_LOCAL, "-Wl,-rpath,/home/builder"), 27)
    wheel = wheel_for(MACOS, {MODULE: with_zero_fill_offset(with_misaligned_strings(core))})
    assert {"zero-fill-offset", "strings-misaligned"} <= faults(wheel)
    assert faults(repair(wheel).path) == set()


def test_a_mac_names_the_linker_flag_for_a_header_without_room(fake_mac):
    helper = library(MACOS)
    core = module(MACOS, CALLS_HELPER, *linked_to(helper), "-Wl,-headerpad,0", padded=False)
    with pytest.raises(FelloeError, match="no room"):
        repair(built(MACOS, {MODULE: core, f"demo/{'deep/' * 30}{helper.name}": helper}))


def test_a_mac_without_its_tools(fake_mac, monkeypatch):
    wheel = built(MACOS, {MODULE: with_repeated_rpath()})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MissingError, match="needs install_name_tool"):
        repair(wheel)


def test_what_felloe_stripped_itself_is_sound_to_apples_tools():
    core = module(MACOS, PLAIN + CALLS_HELPER.partition("void *")[0], "-g")
    wheel = built(MACOS, {MODULE: core}, requires=["provider"])
    Path("before.so").write_bytes(core)
    Path("after.so").write_bytes(members_of(repair(wheel, strip_debug=True).path)[MODULE])
    tools = Path("/usr/bin") if sys.platform == "darwin" else macos_tools()

    def indirect_symbols(name):
        lines = subprocess.check_output([tools / "otool", "-Iv", name], text=True).splitlines()
        return [line.split()[::2] for line in lines if line.startswith("0x")]

    assert indirect_symbols("after.so") == indirect_symbols("before.so") != []
    subprocess.run([tools / "install_name_tool", "-id", "other", "after.so"], check=True)
