"""`new` and then `build`, with no edit, on real sdists."""

import re
import subprocess
import zipfile
from pathlib import Path

import pytest
import tomlkit

from tests.support.backends import EXPECTED, build, run_with
from tests.support.cli import felloe

pytestmark = pytest.mark.slow

CALLS = {
    ("markupsafe", "3.0.4"): "from markupsafe import _speedups as s; assert s._escape_inner('<') == '&lt;'",
    ("crcmod", "1.7"): """
import sys, crcmod.predefined
assert sys.modules["crcmod.crcmod"]._usingExtension
assert crcmod.predefined.mkCrcFun("crc-32")(b"123456789") == 0xCBF43926
""",
    ("fasttext", "0.9.3"): """
import fasttext
open("lines", "w").write("__label__pet cat dog\\n__label__car bus van\\n" * 50)
# Each thread fills a tenth of the first weights, and fasttext leaves the rest uninitialised.
model = fasttext.train_supervised("lines", epoch=20, lr=1.0, thread=11, dim=8)
assert model.predict(["dog", "van"])[0] == [["__label__pet"], ["__label__car"]]
""",
    ("chroma-hnswlib", "0.7.6"): """
import hnswlib, numpy
points = numpy.eye(16, dtype="float32")
index = hnswlib.Index("l2", 16)
index.init_index(16)
index.add_items(points)
assert index.knn_query(points)[0].ravel().tolist() == list(range(16))
""",
}
TVM_CALL = """
import tvm_ffi.testing
echo = tvm_ffi.get_global_func("testing.echo")
assert list(echo([1, "two"])) == [1, "two"]
try:  # An exception that crosses from one of its libraries to another.
    tvm_ffi.get_global_func("testing.test_raise_error")("ValueError", "thrown in C++")
except ValueError as error:
    assert "thrown in C++" in str(error)
else:
    raise AssertionError
"""
# AVX and later, then SSE3 to SSE4.2, then the bit instructions of x86-64-v2 and v3.
BEYOND_X86_64 = re.compile(
    r"\t(v\w+|h(add|sub)p[sd]|mov(ddup|s[hl]dup)|pshufb|palignr|p(insr|extr)[bdq]|p?blend\w+|pmov[sz]x\w+|pmulld"
    r"|insertps|round[ps][sd]|ptest|crc32\w?|popcnt|lzcnt|s(ar|h[lr])x|andn|bzhi|mulx|movbe)\s"
)


@pytest.mark.parametrize("platform", EXPECTED)
@pytest.mark.parametrize(("name", "release"), CALLS)
def test_a_drafted_recipe_builds(name, release, platform):
    felloe("new", name, "--release", release)
    artifact = build(name, platform)
    if artifact["verified"] != "inspected":
        run_with(artifact, CALLS[name, release])
    if (name, platform) == ("chroma-hnswlib", "linux-x86_64"):
        assert "Dropped -march=native" in artifact["err"]
        with zipfile.ZipFile(artifact["wheel"]) as wheel:
            module = wheel.extract("hnswlib.cpython-314-x86_64-linux-gnu.so")
        code = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", module], text=True)
        assert "\tmulps " in code
        assert not BEYOND_X86_64.findall(code)


@pytest.mark.parametrize("platform", ["linux-x86_64", "linux-aarch64"])
def test_a_cmake_project_builds_and_its_native_code_runs(platform):
    felloe("new", "apache-tvm-ffi", "--release", "0.1.16")
    run_with(build("apache-tvm-ffi", platform), TVM_CALL, ["pytest", "typing-extensions"])


def test_a_free_threaded_wheel_leaves_the_gil_off():
    felloe("new", "markupsafe", "--release", "3.0.4")
    for platform in ("linux-x86_64", "linux-aarch64"):
        artifact = build("markupsafe", platform, python="3.14t")
        assert "-cp314-cp314t-" in artifact["path"]
        run_with(artifact, "import sys, markupsafe._speedups; assert not sys._is_gil_enabled()")


def test_fastdtw_may_not_fall_back_to_pure_python():
    felloe("new", "fastdtw", "--release", "0.3.4")
    # As pip would build it.
    recipe = tomlkit.parse((path := Path("recipes/fastdtw/recipe.toml")).read_text())
    recipe["build"] = {"requires": ["setuptools"]}
    recipe.pop("compiler", None)
    path.write_text(tomlkit.dumps(recipe))
    result = felloe("build", "fastdtw", "--python=3.14", "--no-retry", code=1)
    assert "fell back to pure Python" in result.err
    assert not list(Path().glob("dist/*"))
