"""The recipe's patches for TensorFlow's dependencies, with the compilers that need them."""

import os
import shutil
import subprocess
import sys

import pytest

from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.sources.patching import apply_patch
from felloe.targets import LINUX_X86_64, MACOS_ARM64, host_platform
from felloe.toolchains.gcc import Gcc
from felloe.tools.fetcher import Fetcher
from tests.support.plain import write_files
from tests.support.tensorflow import MINORS, plan

SPAN = "@flatbuffers:flatbuffers-span.toml"


def test_flatbuffers_is_patched_in_the_releases_that_have_2_0_6():
    patched = [tf for tf in MINORS if SPAN in [patch.name for patch in plan(tf).builder.stage.patches()]]
    assert patched == ["2.10", "2.11", "2.12"]


@pytest.mark.skipif(host_platform() != LINUX_X86_64, reason="It runs conda-forge's GCC for linux-64.")
def test_flatbuffers_span_compiles_under_gcc_14_only_with_the_patch(tmp_path):
    """conda-forge has no 2.0.6. Its 2.0.0 has the same member and operator, which 2.0.7 mends."""
    fetcher = Fetcher.standalone()
    package = fetcher.conda_unpack(*fetcher.conda_pins(["flatbuffers ==2.0.0"], only="flatbuffers"))
    shutil.copytree(package / "include", tmp_path / "include")
    (tmp_path / "use.cc").write_text('#include "flatbuffers/flatbuffers.h"\n')
    (gcc,) = Gcc(LINUX_X86_64, LINUX_X86_64, "14.*", "shared").needs()
    compiler = gcc.install(gcc.pin(fetcher, {}), fetcher) / "bin" / "x86_64-conda-linux-gnu-gcc"
    words = [compiler, "-std=c++17", "-w", "-fsyntax-only", "-Iinclude", "use.cc"]

    before = subprocess.run(words, capture_output=True, text=True)
    assert before.returncode
    assert "assignment of read-only member" in before.stderr
    (patch,) = plan("2.10").builder.stage.patches()
    assert apply_patch(patch, tmp_path) == []
    subprocess.run(words, check=True)


def test_abs_compiles_with_a_new_libcxx_only_with_the_patch(tmp_path, test_cache):
    name = "tensorflow/lite/kernels/elementwise.cc"
    source = """\
        #include <cmath>
        #include <functional>
        template <typename T> T Apply(std::function<T(T)> function, T value) { return function(value); }
        float Distance() { return Apply<float>(std::abs<float>, -1) + Apply<int>(std::abs<int>, -1); }
    """
    write_files(tmp_path, {name: source})
    words = [sys.executable, "-m", "ziglang", "c++", "-target", "aarch64-macos", "-std=c++17", "-c", name]
    env = os.environ | dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(test_cache / "zig"))

    assert "no matching function" in subprocess.run(words, env=env, capture_output=True, text=True).stderr
    loaded = load_recipe("tensorflow-text")
    (cell,) = expand(loaded, Request({"tf": "2.16"}, python="3.9"), Host(MACOS_ARM64)).cells
    (patch,) = make_plan(loaded, cell).builder.stage.patches()
    assert apply_patch(patch, tmp_path) == []
    subprocess.run(words, env=env, check=True)
