"""What felloe uses of auditwheel, delocate and delvewheel that none promises. New releases must pass."""

import sys

import pytest
from auditwheel.lddtree import load_ld_paths

from felloe.wheels.faults import ignore
from felloe.wheels.formats.elf.editor import ElfEditor
from felloe.wheels.formats.elf.policy import manylinux_versions, policy_for
from felloe.wheels.formats.registry import parse_platform_tag


def test_the_place_and_layout_of_auditwheels_manylinux_policies():
    policy = policy_for(*parse_platform_tag("manylinux2014_x86_64"))
    assert (policy.glibc, "libm.so.6" in policy.libraries) == ((2, 17), True)
    assert ("3.4.19" in policy.versions["GLIBCXX"], "3.4.20" in policy.versions["GLIBCXX"]) == (True, False)
    assert "inflate_fast" in policy.private_symbols["libz.so.1"]
    assert manylinux_versions("aarch64")[0] == (2, 17)


def test_the_place_and_layout_of_auditwheels_musllinux_policies():
    assert policy_for(*parse_platform_tag("musllinux_1_2_x86_64")).libraries == {"libc.so", "libz.so.1"}


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the configuration of Linux's loader.")
def test_auditwheels_load_ld_paths_and_libc_detection(monkeypatch, tmp_path):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    load_ld_paths.cache_clear()
    first, *rest = ElfEditor("demo", None, ignore).machine_folders(use_variables=True)
    load_ld_paths.cache_clear()
    assert (first, "/usr/lib" in rest) == (str(tmp_path), True)


@pytest.mark.parametrize("tag", ["win_amd64", "win_arm64", "win32"])
def test_delvewheels_lists_of_the_dlls_of_windows(tag):
    (target,) = parse_platform_tag(tag)
    names = ("kernel32.dll", "ws2_32.dll", "msvcp140.dll", "zlib.dll")
    assert [target.system.has_library(target, None, name) for name in names] == [True, True, False, False]


def test_delocates_run_and_delete_rpaths(monkeypatch):
    from delocate import tools

    with pytest.raises(RuntimeError, match=r"stderr:reason$"):
        tools._run(["sh", "-c", "echo reason >&2; exit 1"], check=True)
    commands = []
    monkeypatch.setattr(tools, "_run", lambda command, check: commands.append(command))
    tools._delete_rpaths("file", ["/path"], ad_hoc_sign=False)
    assert commands == [["install_name_tool", "-delete_rpath", "/path", "file"]]
