from pathlib import Path

import pytest

from felloe.errors import FelloeError
from felloe.python.numpy_headers import configure_numpy
from felloe.targets import LINUX_AARCH64, LINUX_X86_64, WINDOWS_X86_64
from felloe.toolchains.mingw import Mingw
from tests.support.dlls import import_library
from tests.support.plain import write_files

MINGW = Mingw(WINDOWS_X86_64, LINUX_X86_64, "14.*", "static")


@pytest.mark.parametrize(
    "code",
    [
        "a = PyArray_FROM_OT(o, NPY_LONGDOUBLE);\nlong double *data = PyArray_DATA(a);",
        "case NPY_CLONGDOUBLE:\n  f((std::complex<long double> *)data);",
        "CASE(NPY_LONGDOUBLE, long double)",
        "void f(py::array_t<long double, py::array::c_style> a);",
    ],
)
def test_long_double_in_numpys_arrays_is_refused(code):
    write_files(Path(), {"m.cc": code})
    with pytest.raises(FelloeError, match=r"In m\.cc, `long double` passes to or from NumPy"):
        MINGW.refuse_sources([Path("m.cc")])


@pytest.mark.parametrize(
    "code",
    [
        "long double *sums;\ncase NPY_DOUBLE:",
        "long double sum = 0;\ncase NPY_LONGDOUBLE: f((npy_longdouble *)data);",
        '/* NPY_LONGDOUBLE, long double */ f("long double * NPY_LONGDOUBLE");',
        "void f(py::array_t<double> a) { long double sum; }",
    ],
)
def test_long_double_that_stays_inside_is_not(code):
    write_files(Path(), {"m.cc": code})
    assert MINGW.refuse_sources([Path("m.cc")]) is None


@pytest.mark.parametrize(
    ("symbol", "is_refused"),
    [
        ("snappy::Compress(char const*, unsigned long long)", True),
        ("__imp__ZN6snappy8CompressEPKcy", True),
        ("vtable for snappy::Sink", True),
        ("snappy_compress", False),
        ("own::Missing(std::string)", False),
    ],
)
def test_a_failed_link_is_blamed_on_msvc_only_for_its_cxx_names(symbol, is_refused):
    library = import_library("snappy.dll", ["?Compress@snappy@@YA_KPEBD_K@Z", "snappy_uncompress"])
    write_files(Path(), {"lib/snappy.lib": Path(library).read_bytes(), "lib/broken.lib": b"!<arch>\n/"})
    output = [f"ld: m.o:m.cc:(.text+0x9): undefined reference to `{symbol}'"]
    if is_refused:
        with pytest.raises(FelloeError, match=r"snappy\.lib is a C\+\+ library built by MSVC"):
            MINGW.refuse_link(output, Path())
    else:
        assert MINGW.refuse_link(output, Path()) is None


def test_a_system_header_is_found_by_any_case_that_the_source_uses():
    headers = MINGW.sysroot(Path("root")) / "usr/include"
    write_files(headers, {"shlobj.h": "", "windows.h": ""})
    write_files(Path("tree"), {"a/m.c": '#include <ShlObj.h>\n#include "Own.h"', "notes.txt": "<WINDOWS.H>"})
    MINGW.fit_to_source(Path("root"), Path("tree"))
    made = {path.name: path.read_text() for path in Path("root/include-by-case").iterdir()}
    assert made == {"ShlObj.h": "#include <shlobj.h>\n", "Windows.h": "#include <windows.h>\n"}


def test_numpys_headers_are_changed_only_for_a_target_that_differs_and_never_through_a_link():
    name, text = "include/numpy/_numpyconfig.h", "#define NPY_SIZEOF_LONG 8\n"
    numpy = write_files(Path("env/lib/python3.13/site-packages/numpy"), {f"_core/{name}": text})
    (numpy / "core").symlink_to(write_files(Path("mine").absolute(), {name: text}))
    configure_numpy(Path("env"), LINUX_AARCH64)
    assert (numpy / "_core" / name).read_text() == text
    configure_numpy(Path("env"), WINDOWS_X86_64)
    assert "#undef NPY_SIZEOF_LONG\n#define NPY_SIZEOF_LONG 4\n" in (numpy / "_core" / name).read_text()
    assert Path("mine", name).read_text() == text
