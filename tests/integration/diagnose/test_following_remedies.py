"""Real builds that fail, and then succeed once the printed lines are in their recipes."""

import json
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.logs import following
from tests.support.plain import write_files
from tests.support.tiny import Tiny

pytestmark = pytest.mark.slow

RECIPE = """
schema = 3
name = "old"
python = ["3.13"]
releases = [{ version = "1.0" }]
source = [{ url = "http://127.0.0.1:1/old.tar.gz" }]
test.commands = [["python", "-c", "import old"]]
"""
SETUP = """
import six
from setuptools import Extension, setup
module = Extension("old", ["old.c", "twin.c", "checked.cc"], libraries=["yaml"])
setup(name="old", version="1.0", ext_modules=[module], py_modules=[])
"""
MODULE = """
#include <Python.h>
#include <yaml.h>
int verbose;
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "old"};
PyMODINIT_FUNC PyInit_old(void) {
  module.m_doc = yaml_get_version_string();
  return PyModuleDef_Init(&module);
}
"""


def follow_until_built(recipe, *words):
    """The kind of each remedy that it took."""
    kinds = []
    while True:
        answer = felloe(*words, "--no-retry", "--json", code=None).json
        if not answer["failures"]:
            assert answer["artifacts"][0]["verified"] == "tested"
            return kinds
        (failure,) = answer["failures"]
        assert failure["causes"], failure
        cause = failure["causes"][0]
        assert felloe("explain", failure["log"], "--json").json["causes"][0] == cause
        assert len(kinds) < 5, cause
        recipe.write_text(following(cause["fix"], recipe.read_text()))
        kinds.append(cause["remedies"][0]["kind"])


def test_a_setuptools_build():
    old_cxx = "void checked() throw(int) {}\n"
    write_files(
        Path("source"),
        {"setup.py": SETUP, "old.c": MODULE, "twin.c": "int verbose;\n", "checked.cc": old_cxx},
    )
    recipe = write_files(Path("old"), {"recipe.toml": RECIPE}) / "recipe.toml"
    kinds = follow_until_built(recipe, "build", "./old", "--source=source")
    assert sorted(kinds) == ["build-requirement", "compiler-flags", "compiler-flags", "library"]


def test_a_bazel_build_and_its_report(tmp_path):
    tiny = Tiny(tmp_path)
    for name in ("answer.c", "module.c"):
        tiny.append(tiny.source / name, "int verbose;")
    assert follow_until_built(tiny.toml, *tiny.words()) == ["compiler-flags"]
    with zipfile.ZipFile(felloe("report", "--json").json["path"]) as archive:
        files = {Path(name).name: archive.read(name).decode() for name in archive.namelist()}
    assert json.loads(files["failure.json"])["failures"][0]["causes"][0]["id"] == "common-symbols"
    assert "multiple definition of" in files["build.log"]
    assert "\nbuild " in files["bazelrc"]
