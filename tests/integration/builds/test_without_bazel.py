"""Recipes that have no [bazel] table."""

import json
import uuid
import zipfile
from pathlib import Path

import pytest

from felloe.execution.executor import Executor
from tests.support.cli import felloe
from tests.support.native import HOST, compile_library
from tests.support.plain import write_files, write_recipe
from tests.support.services import path_with_qemu

MODULE = """
    #include <Python.h>
    #include <string>
    static PyObject *twice(PyObject *, PyObject *text) {
      std::string once = PyUnicode_AsUTF8(text);
      return PyUnicode_FromString((once + once).c_str());
    }
    static PyMethodDef methods[] = {{"twice", twice, METH_O, nullptr}, {}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "plain", nullptr, -1, methods};
    PyMODINIT_FUNC PyInit_plain() { return PyModule_Create(&module); }
"""
SETUP = (
    "from setuptools import *; setup(name='plain', version='1.0', ext_modules=[Extension('plain', ['m.cc'])])"
)
TEST = """[test]\ncommands = [["python", "-c", "import plain; assert plain.twice('ab') == 'abab'"]]\n"""
SETUPTOOLS = '[build]\nrequires = ["setuptools"]'
BY_HAND = """
    [build]
    commands = [["c++", "-shared", "-fPIC", "-I{{ python.include }}", "m.cc", "-o", "plain.so"]]
    stage = { "plain.so" = "plain.so" }
    [repair.requires]
    six = ["six>=1"]
"""


def build(tables, files, *words, **options):
    source = write_files(Path("source"), {"m.cc": f"{MODULE}    // {uuid.uuid4()}", **files})
    recipe = write_recipe(Path(), tables, test=TEST)
    result = felloe("build", recipe, "--source", source, "--python=3.13", "--json", *words, **options)
    (artifact,) = result.json["artifacts"]
    felloe("check", "--strict", artifact["path"])
    return artifact, json.loads(Path(artifact["manifest"]).read_text())


def test_a_native_build_names_the_systems_compiler_and_a_file_named_build_is_not_in_the_way():
    """That file is what a BUILD file is to setuptools on a Mac's file system."""
    artifact, manifest = build(SETUPTOOLS, {"setup.py": SETUP, "build": ""})
    assert artifact["verified"] == "tested"
    assert Executor().capture(["cc", "--version"]).splitlines()[0] in manifest["compiler"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "tag", "proof"),
    [
        ("macos-arm64", "macosx_11_0_arm64", "inspected"),
        ("linux-aarch64", "manylinux_2_17_aarch64", "emulated"),
    ],
)
def test_a_cross_build_gets_felloes_toolchain(platform, tag, proof):
    artifact, _ = build(
        SETUPTOOLS, {"setup.py": SETUP}, "--platform", platform, env={"PATH": path_with_qemu()}
    )
    assert (artifact["verified"], artifact["path"].endswith(f"{tag}.whl")) == (proof, True)


def test_a_staged_tree_with_no_backend_is_packed():
    artifact, _ = build(BY_HAND, {})
    assert artifact["verified"] == "tested"
    assert Path(artifact["path"]).name.startswith("plain-1.0-cp313-cp313-manylinux")
    assert b"Requires-Dist: six>=1" in zipfile.ZipFile(artifact["path"]).read("plain-1.0.dist-info/METADATA")
    assert [it["id"] for it in felloe("lint", "plain", "--json").json["findings"]] == ["unpinned-source"]


def test_the_library_that_is_bundled_is_the_one_that_the_binary_names_now(tmp_path):
    def library(folder, value):
        return compile_library(tmp_path / folder / "libone.so", f"int one(void) {{ return {value}; }}")

    def run(expected, code=0, **options):
        test = (
            f"import ctypes, plain; assert ctypes.CDLL(plain.__path__[0] + '/libuse.so').use() == {expected}"
        )
        tables = '[build]\nstage = { plain = "plain" }\n[libraries]\nsystem = ["libone.so"]'
        recipe = write_recipe(Path(), tables, test=f'[test]\ncommands = [["python", "-c", "{test}"]]')
        return felloe("build", recipe, "--source=source", "--python=3.13", code=code, **options)

    named, use = library("named", 1), "int one(void); int use(void) { return one(); }"
    write_files(Path("source"), {"plain/__init__.py": f"# {uuid.uuid4()}"})
    compile_library(
        "source/plain/libuse.so", use, HOST, f"-L{named.parent}", "-lone", f"-Wl,-rpath,{named.parent}"
    )
    run(1)
    library("named", 2)
    run(2)
    named.unlink()
    assert (
        "libone.so, which was not found" in run(3, 3, env={"LD_LIBRARY_PATH": library("users", 3).parent}).err
    )
