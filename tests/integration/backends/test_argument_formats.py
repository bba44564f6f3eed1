"""Modules that import, and whose functions a newer Python broke."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from felloe.python.argument_formats import broken_calls
from tests.support.cli import felloe
from tests.support.sdists import build_set, extension, published, sdist, setup_py

pytestmark = pytest.mark.slow

REMOVED = 'Py_ssize_t n; PyArg_ParseTuple(args, "u#|i:f", &text, &n, &flag);'
NARROW = 'int n; PyArg_ParseTuple(args, "s#|i:f", &text, &n, &flag);'


def module(body, top=""):
    function = f"PyObject *f(PyObject *args) {{\nchar *text; int flag;\n{body}\nreturn NULL;\n}}"
    return top + extension(top=function)


@pytest.mark.parametrize(
    ("python", "body", "said"),
    [
        ("3.13", REMOVED, "has a unit that Python 3.12 removed"),
        ("3.13", NARROW, "writes a Py_ssize_t into an int"),
        ("3.11", NARROW, "needs PY_SSIZE_T_CLEAN"),
    ],
)
def test_without_a_recipe_such_a_wheel_is_not_published(python, body, said):
    with published(sdist({**setup_py(), "demo.c": module(body)})):
        for _ in ("built", "cached"):
            err = felloe("build", "-r", "requirements.txt", "--python", python, code=1).err
            assert "demo.c, line 4" in err
            assert said in err
    assert not [*Path().glob("dist/*.whl")]


def test_with_a_recipe_it_is_a_warning():
    Path("demo-1.0.tar.gz").write_bytes(sdist({**setup_py(), "demo.c": module(REMOVED)}))
    felloe("new", "demo", "--url", Path("demo-1.0.tar.gz").absolute().as_uri())
    assert "has a unit that Python 3.12 removed" in felloe("build", "demo", "--python", "3.13").err
    assert len([*Path().glob("dist/*.whl")]) == 1


def test_a_branch_for_python_2_does_not_count():
    body = f"#if PY_MAJOR_VERSION < 3\n{REMOVED}\n#endif"
    with published(sdist({**setup_py(), "demo.c": module(body)})):
        assert build_set()["attempts"] == 1


KEYWORDS = 'int a, n; PyArg_ParseTupleAndKeywords(args, 0, "O!|y#", names, &type, &it, &text, &n);'
EITHER = "#if 1\nPy_ssize_t n;\n#else\nint n;\n#endif\n" + NARROW.removeprefix("int n;")
RENAMED = "#define PyArg_ParseTuple _PyArg_ParseTuple_SizeT\n"


@pytest.mark.parametrize(
    ("body", "broken_on"),
    [
        (REMOVED, "3.10 3.11 3.12 3.13 3.14t"),
        (RENAMED + REMOVED, "3.12 3.13 3.14t"),
        (NARROW, "3.10 3.11 3.12 3.13 3.14t"),
        (KEYWORDS, "3.10 3.11 3.12 3.13 3.14t"),
        (NARROW.replace("int n", "Py_ssize_t n"), "3.10 3.11 3.12"),
        (NARROW.replace("int n", "unsigned long int n"), "3.10 3.11 3.12"),
        (EITHER, "3.10 3.11 3.12"),
        ('Py_BuildValue("(y#u)", text, 1, text);', "3.10 3.11 3.12"),
        (f"#define PY_SSIZE_T_CLEAN\n{RENAMED}{NARROW}", ""),
        ('PyArg_ParseTuple(args, "s:unzip", &text);', ""),
        ('PyArg_ParseTuple(args, "s|_unzip", &text);', ""),  # Python never reads as far as this name.
        ('/* PyArg_ParseTuple(args, "u", &text); */ text = "menu";', ""),
        ('#ifdef _WIN32\nPyArg_ParseTuple(args, "u", &text);\n#endif\ntext = "menu";', ""),
    ],
)
def test_each_format_is_held_to_the_pythons_that_broke_it(body, broken_on):
    top = "typedef long Py_ssize_t;\nint PyArg_ParseTuple(), _PyArg_ParseTuple_SizeT(), Py_BuildValue();\n"
    top += "int PyArg_ParseTupleAndKeywords(), names, type, it;\n"
    (source := Path("m.c")).write_text(f"{top}void f(void *args) {{\nchar *text; int flag;\n{body}\n}}\n")
    subprocess.run([shutil.which("cc"), "-std=c99", "-shared", "-fPIC", "m.c", "-o", "m.so"], check=True)
    with zipfile.ZipFile(wheel := Path("m-1-cp313-cp313-linux_x86_64.whl"), "w") as archive:
        archive.write("m.so")
    pythons = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14t"]
    assert [python for python in pythons if broken_calls([source], wheel, python)] == broken_on.split()
