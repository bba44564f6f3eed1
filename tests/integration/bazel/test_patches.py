"""patches/bazel against real files of Bazel's, from Debian and conda-forge, as no dist archive can be had."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest

from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import every_cell
from felloe.sources.patching import apply_patch
from felloe.system.files import copy_file
from tests.conftest import TEST_CACHE
from tests.support.cli import ROOT, environment

RECIPE = load_recipe("bazel")
PLANS = {(cell.release.version, str(cell.platform)): make_plan(RECIPE, cell) for cell in every_cell(RECIPE)}
PATCHES = {patch.name: replace(patch, required=True) for plan in PLANS.values() for patch in plan.patches}


def patched(original, folder, *names):
    """A copy of the files that these patches edit, with each applied. One that misses raises an error."""
    patterns = {edit.files for name in names for edit in PATCHES[name].edits}
    for path in (path for pattern in patterns for path in original.glob(pattern) if path.is_file()):
        copy_file(path, folder / path.relative_to(original))
    for name in names:
        assert apply_patch(PATCHES[name], folder) == []
    return folder


def clang_for_macos(*words):
    """zig's Clang and macOS headers, standing in for Xcode's."""
    command = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-macos.11.0", "-c", "-o", "out.o"]
    env = environment(dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), TEST_CACHE / "zig"))
    return subprocess.run([*command, *words], env=env, capture_output=True, text=True)


def test_every_patch_is_used():
    assert set(PATCHES) == {path.name for path in (ROOT / "patches" / "bazel").iterdir()}


@pytest.mark.parametrize("name", sorted(set(PATCHES) - {"lc-uuid.toml"}))
def test_a_patch_matches_the_source_of_4_2_3(name, source_423, tmp_path):
    changed = [
        path
        for path in patched(source_423, tmp_path, name).rglob("*")
        if path.is_file() and path.read_bytes() != (source_423 / path.relative_to(tmp_path)).read_bytes()
    ]
    assert len(changed) >= len(PATCHES[name].edits)


def test_the_patches_of_one_build_apply_together(source_423, tmp_path):
    names = [patch.name for patch in PLANS["3.7.2", "macos-arm64"].patches]
    script = patched(source_423, tmp_path, *names) / "scripts" / "bootstrap" / "bootstrap.sh"
    flags = subprocess.check_output(
        ["bash", "-c", f"source {script}; echo $_BAZEL_ARGS"], env={"EXTRA_BAZEL_ARGS": "--last"}, text=True
    )
    assert flags.endswith(" --copt=-w --host_copt=-w --cpu=darwin --host_cpu=darwin --last\n")


def test_the_uuid_patch_matches_the_releases_that_have_the_flag(source_423, embedded_tools, tmp_path):
    def with_flag(tree):
        files = [*tree.glob("tools/cpp/*.bzl"), *tree.glob("tools/osx/*")]
        return {path.name for path in files if path.is_file() and "no_uuid" in path.read_text()}

    assert not with_flag(source_423)
    assert with_flag(embedded_tools("5.4.1")) == {"osx_cc_configure.bzl", "BUILD"}
    assert not with_flag(patched(embedded_tools("5.4.1"), tmp_path, "lc-uuid.toml"))


@pytest.mark.parametrize(
    ("name", "file", "error"),
    [
        ("zlib-unistd.toml", "gzread.c", "undeclared function 'read'"),
        ("zlib-fdopen.toml", "zutil.c", "fdopen"),
    ],
)
@pytest.mark.slow
def test_a_zlib_patch_cures_its_fault(embedded_tools, tmp_path, name, file, error):
    def compile_by(tree):
        (build_file,) = tree.glob("third_party/zlib/BUILD*")
        copts = re.findall(r'"(-[^"]+)"', build_file.read_text())
        return clang_for_macos(*copts, original / "third_party" / "zlib" / file)

    original = embedded_tools("4.2.2")
    before, after = compile_by(original), compile_by(patched(original, tmp_path, name))
    assert before.returncode
    assert error in before.stderr
    assert after.returncode == 0, after.stderr


def test_the_warning_flag_wins_over_a_later_werror(tmp_path):
    (tmp_path / "a.c").write_text("#include <stddef.h>\nint a = offsetof(struct { char c; int i; }, i);\n")
    strict = ["-std=c99", "-pedantic", "-Werror=pedantic", "a.c"]
    (flag,) = re.findall(r"--copt=(\S+)", PATCHES["clang-warnings.toml"].edits[0].replace)
    assert "offsetof" in clang_for_macos(*strict).stderr
    assert clang_for_macos(flag, *strict).returncode == 0


def test_a_patch_is_applied_only_where_its_fault_is():
    def cells(name):
        return {key for key, plan in PLANS.items() if name in (patch.name for patch in plan.patches)}

    assert (
        cells("apple-silicon-cpu.toml") == cells("apple-silicon-toolchain.toml") == {("3.7.2", "macos-arm64")}
    )
    assert {release for release, _ in cells("ijar-limits.toml")} == {"3.7.2", "4.2.1", "4.2.2"}
    assert {platform for _, platform in cells("standard-headers.toml")} == {"linux-x86_64", "linux-aarch64"}
    assert [patch.name for patch in PLANS["4.2.3", "linux-x86_64"].patches] == ["build-profile.toml"]
