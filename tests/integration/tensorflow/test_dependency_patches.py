"""The recipe's patches for TensorFlow's dependencies, with the compilers that need them."""

import shutil
import subprocess

import pytest

from felloe.sources.patching import apply_patch
from felloe.targets import LINUX_X86_64, host_platform
from felloe.toolchains.gcc import Gcc
from felloe.tools.fetcher import Fetcher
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
