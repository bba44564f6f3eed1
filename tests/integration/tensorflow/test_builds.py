"""tests/projects/textops, a stand-in for upstream's source, through the real recipe."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import msgspec
import pytest

from felloe.recipe.loader import load_recipe
from felloe.wheels.formats.registry import read_binary
from tests.support.cli import ROOT, felloe
from tests.support.published import published_wheel
from tests.support.services import path_with_qemu
from tests.support.tensorflow import TEXTOPS, requirements_of
from tests.support.tensorflow import TEXTOPS_RECIPE as RECIPE


def build(*flags, recipe=RECIPE, python="3.9", **options):
    return felloe("build", recipe, "--source", TEXTOPS, "--python", python, "--json", *flags, **options)


def built(*flags, **options):
    result = build(*flags, **options)
    assert "warning" not in result.err
    (artifact,) = result.json["artifacts"]
    return artifact


def op_library(artifact, suffix):
    with zipfile.ZipFile(artifact["path"]) as wheel:
        assert not [name for name in wheel.namelist() if "tensorflow_framework" in name]
        (library,) = read_binary(wheel.read(f"tensorflow_text/python/ops/_split_words.{suffix}"))
    return library


def test_the_recipe_differs_only_in_its_smoke_test_and_offline_overrides():
    real, used = (msgspec.to_builtins(load_recipe(name).recipe) for name in ("tensorflow-text", str(RECIPE)))
    for recipe in (real, used):
        del recipe["extends"], recipe["proof"], recipe["bazel"]["stubs"]
        del recipe["test"]["files"], recipe["test"]["commands"]
    assert used == real


@pytest.mark.parametrize(
    ("tf", "python", "bazel", "abi"),
    [
        ("2.8", "3.9", "4.2.2", "0"),
        pytest.param("2.6", "3.7", "4.2.2", "0", marks=pytest.mark.slow),
        pytest.param("2.13", "3.9", "5.4.1", "1", marks=pytest.mark.slow),
        pytest.param("2.16", "3.12", "6.5.0", "1", marks=pytest.mark.slow),
    ],
)
def test_builds_a_manylinux2014_wheel_whose_op_runs(tf, python, bazel, abi):
    artifact = built("--tf", tf, python=python)

    assert artifact["verified"] == "tested"
    assert "manylinux2014_x86_64" in artifact["path"]
    assert "libtensorflow_framework.so.2" in op_library(artifact, "so").needed
    manifest = json.loads(Path(artifact["manifest"]).read_text())
    assert next(pin for pin in manifest["tools"]["bazel"] if pin["name"] == "bazel")["version"].startswith(
        bazel
    )
    assert manifest["framework"]["cxx11_abi"] == abi
    twins = [
        line for line in requirements_of(artifact["path"]) if re.match(r"tensorflow(?!-hub|-estimator)", line)
    ]
    assert twins
    assert all(f">={tf}.0," in line for line in twins)


@pytest.mark.slow
def test_the_symbol_check_stops_a_build_with_the_wrong_abi(tmp_path):
    recipe = shutil.copytree(RECIPE, tmp_path / "wrong-abi")
    template = (ROOT / "recipes/_shared/tensorflow-ops/bazelrc.j2").read_text()
    (recipe / "bazelrc.j2").write_text(template.replace("{{ framework.cxx11_abi }}", "1"))

    (failure,) = build("--tf=2.8", recipe=recipe, code=1).json["failures"]

    assert failure["step"] == "verify"
    assert "would not install or load" in failure["message"]
    assert "ABI" in failure["message"]
    assert "_GLIBCXX_USE_CXX11_ABI=0" in failure["fix"]
    assert not (tmp_path / "dist").exists()


@pytest.mark.slow
def test_the_op_cross_built_for_aarch64_runs_under_qemu():
    artifact = built("--tf=2.8", "--platform=linux-aarch64", env={"PATH": path_with_qemu()})

    assert artifact["verified"] == "emulated"
    assert "manylinux2014_aarch64" in artifact["path"]
    assert op_library(artifact, "so").platform == "linux-aarch64"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "tag", "tensorflow"),
    [
        ("macos-arm64", "macosx_11_0_arm64", "tensorflow-macos==2.8.0"),
        ("macos-x86_64", "macosx_10_15_x86_64", "tensorflow==2.8.4"),
    ],
)
def test_the_op_cross_built_for_macos_resolves_and_shares_the_systems_libcxx(platform, tag, tensorflow):
    artifact = built("--tf=2.8", "--platform", platform)

    assert artifact["verified"] == "inspected"
    assert artifact["path"].endswith(f"{tag}.whl")
    felloe("check", "--strict", artifact["path"], "--against", published_wheel(tensorflow, platform))
    library = op_library(artifact, "dylib")
    providers = {name: library.bound_to.get(name) for name in library.imports}
    assert providers["_Znwm"] == "/usr/lib/libc++.1.dylib"  # operator new, which a private copy would define
    assert set(providers.values()) == {
        "@rpath/libtensorflow_framework.2.dylib",
        "/usr/lib/libc++.1.dylib",
        "/usr/lib/libSystem.B.dylib",
    }


@pytest.mark.slow
def test_the_packaging_script_works_in_the_patched_tree(tmp_path):
    target = "oss_scripts/pip_package/build_pip_package"
    command = f"bazel build {target} && bazel-bin/{target} {tmp_path}"

    felloe(
        *("shell", RECIPE, "--source", TEXTOPS, "--tf=2.8", "--python=3.9", "--platform=macos-arm64"),
        *("--command", command, "--no-sandbox"),  # It writes outside the tree.
    )

    with zipfile.ZipFile(next(tmp_path.glob("*arm64.whl"))) as wheel:
        binaries = {Path(name).name for name in wheel.namelist() if name.endswith((".so", ".dylib"))}
    assert binaries == {"_split_words.dylib", "build_facts.so"}
