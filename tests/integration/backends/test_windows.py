"""Wheels for Windows, built by the real toolchain and run under the machine's Wine. None runs on Windows."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import zipfile
from pathlib import Path

import pefile
import pytest

from felloe.execution.launcher import landlock
from felloe.recipe.toml_text import toml_value
from felloe.system.files import write_script
from felloe.tools.emulators.wine import Wine
from tests.conftest import TEST_CACHE
from tests.integration.backends.test_backends import BACKENDS, CALL, SETUP, SPEEDUPS, failure, project
from tests.support.backends import WINDOWS, assert_a_bundle_gives_the_same_bytes, build, run_with
from tests.support.cli import environment, felloe
from tests.support.isolation import NO_NETWORK, processes_in
from tests.support.plain import write_files
from tests.support.restricted import without

pytestmark = pytest.mark.slow
PLAIN = {"setup.py": SETUP.format('Extension("digest", ["m.c"])'), "m.c": SPEEDUPS}
ANSWER = """
    #include <Python.h>
    static PyObject* answer(PyObject* self, PyObject* argument) { %s }
    static PyMethodDef methods[] = {{"answer", answer, METH_O, NULL}, {NULL}};
    static PyModuleDef it = {PyModuleDef_HEAD_INIT, "digest", NULL, -1, methods};
    PyMODINIT_FUNC PyInit_digest(void) { return PyModule_Create(&it); }
"""


@pytest.fixture
def wine():
    if not (shutil.which("wine") and shutil.which("wineserver")):
        pytest.skip(f"Wine is not installed: {Wine.INSTALL}")


def imports_of(wheel):
    """The DLLs that each binary needs, other than the C runtime's."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.endswith((".pyd", ".dll"))]
        tables = {name: pefile.PE(data=archive.read(name)).DIRECTORY_ENTRY_IMPORT for name in names}
    return {
        name: {entry.dll.decode().lower() for entry in table if not entry.dll.startswith(b"api-ms-")}
        for name, table in tables.items()
    }


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_backend_links_and_bundles_a_library_built_by_msvc(backend, wine):
    project(backend, call=f"{CALL}; import sys; assert sys.platform == 'win32'")
    artifact = build("digest", WINDOWS, python="3.13")
    assert [it["name"] for it in artifact["record"]["third_party"] if "member" in it] == ["openssl"]
    (needed,) = (dlls for name, dlls in imports_of(artifact["wheel"]).items() if name.endswith(".pyd"))
    assert {name for name in needed if not name.startswith("libcrypto")} == {"kernel32.dll", "python313.dll"}


@pytest.mark.parametrize("python", ["3.10", "3.14t"])
def test_a_setup_py_written_for_msvc_builds_as_it_is(python, wine):
    setup = """
        import os, platform, sys
        from setuptools import Extension, setup
        assert (sys.platform, os.name, platform.system()) == ("win32", "nt", "Windows")
        flags = ["/O2", "/EHsc", "/std:c++20", "/W3", "/wd4996", "/MD", "/DANSWER=40", "/openmp"]
        module = Extension(
            "digest", ["m.cpp"], libraries=["Advapi32"], extra_compile_args=flags,
            extra_link_args=["/openmp", "/MANIFEST", "Shlwapi.lib"],
        )
        setup(ext_modules=[module], py_modules=[])
    """
    headers = """
        #include <WinSock2.h>
        #include <ShlWapi.h>
        #include <Python.h>
        #include <omp.h>
        #include <span>
        #include <stdexcept>
        #include <thread>
        #pragma comment(lib, "ws2_32")
        static_assert(SIZEOF_VOID_P == 8);
    """
    body = """
        long sum = ANSWER;
        std::thread([&] { try { throw std::range_error(""); } catch (std::exception&) { ++sum; } }).join();
        _Pragma("omp parallel num_threads(2) reduction(+:sum)") sum += omp_get_thread_num();
        return Py_BuildValue("liiO", sum, htons(1), PathIsRelativeA("a"), argument);
    """
    call = "import digest, platform, ssl; platform.platform(); assert digest.answer(0) == (42, 256, 1, 0)"
    project(settings="", files={"setup.py": setup, "m.cpp": headers + ANSWER % body}, call=call)
    recipe = Path("recipes/digest/recipe.toml")
    recipe.write_text(recipe.read_text().replace('"3.14"', f'"{python}"'))
    (needed,) = imports_of(build("digest", WINDOWS, python=python)["wheel"]).values()
    assert f"python{python.replace('.', '')}.dll" in needed
    assert not [name for name in needed if name.startswith("lib")]


def test_a_setup_py_that_runs_cmake_for_visual_studio_builds_as_it_is(wine):
    setup = """
        import os, platform, subprocess, sys
        from setuptools import Extension, setup
        from setuptools.command.build_ext import build_ext

        class Build(build_ext):
            def build_extension(self, module):
                assert platform.system() == "Windows"
                folder = os.path.abspath(os.path.dirname(self.get_ext_fullpath(module.name)))
                words = [f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY_RELEASE={folder}", "-A", "x64"]
                words.append(f"-DPYTHON_EXECUTABLE={sys.executable}")
                subprocess.check_call(["cmake", ".", "-B", "b", *words])
                subprocess.check_call(["cmake", "--build", "b", "--config", "Release", "--", "/m"])

        setup(ext_modules=[Extension("digest", [])], cmdclass={"build_ext": Build}, py_modules=[])
    """
    lists = """
        cmake_minimum_required(VERSION 3.15)
        project(digest CXX)
        execute_process(
            COMMAND ${PYTHON_EXECUTABLE} -m pybind11 --cmakedir
            OUTPUT_VARIABLE pybind11_DIR OUTPUT_STRIP_TRAILING_WHITESPACE
        )
        find_package(pybind11 REQUIRED)
        pybind11_add_module(digest m.cc)
    """
    source = '#include <pybind11/pybind11.h>\nPYBIND11_MODULE(digest, m) { m.def("one", [] { return 1; }); }'
    settings = 'build.requires = ["cmake", "pybind11", "setuptools"]'
    files = {"setup.py": setup, "CMakeLists.txt": lists, "m.cc": source}
    project(settings=settings, files=files, call="import digest; assert digest.one() == 1")
    build("digest", WINDOWS, python="3.13")


def test_a_shared_cxx_runtime_is_bundled(wine):
    setup = SETUP.format('Extension("digest", ["m.cc"])')
    body = 'try { throw std::range_error("x"); } '
    body += "catch (std::exception& error) { return PyBytes_FromString(error.what()); }"
    files = {"setup.py": setup, "m.cc": "#include <stdexcept>\n" + ANSWER % body}
    project(
        settings='compiler.runtime = "shared"',
        files=files,
        call="import digest; assert digest.answer(0) == b'x'",
    )
    names = {name.partition("-")[0] for name in imports_of(build("digest", WINDOWS, python="3.13")["wheel"])}
    assert names == {"digest.cp313", "libgcc_s_seh", "libstdc++"}


LIMITED = {
    "setuptools": {
        "setup.py": SETUP.format(
            'Extension("digest", ["m.c"], py_limited_api=True, define_macros=[("Py_LIMITED_API", "3")])'
        ),
        "setup.cfg": "[bdist_wheel]\npy_limited_api = cp313",
    },
    "cmake": {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.26)
            project(digest C RC)
            find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)
            python_add_library(digest MODULE m.c m.rc USE_SABI 3.13 WITH_SOABI)
            install(TARGETS digest DESTINATION .)
        """,
        "m.rc": '#include <windows.h>\nSTRINGTABLE { 1, "one" }\n',
    },
    "meson": {
        "meson.build": """
            project('digest', 'c')
            python = import('python').find_installation(pure: false)
            python.extension_module('digest', 'm.c', limited_api: '3.13', install: true)
        """
    },
}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_module_for_the_stable_abi_links_no_version_of_python(backend, wine):
    settings = 'build.config_settings."wheel.py-api" = "cp313"' if backend == "cmake" else ""
    project(backend, settings, {**LIMITED[backend], "m.c": SPEEDUPS}, "import digest")
    needed = imports_of(build("digest", WINDOWS, python="3.13")["wheel"])
    assert needed == {"digest.pyd": {"kernel32.dll", "python3.dll"}}


WITH_NUMPY = """
    import numpy
    from Cython.Build import cythonize
    from setuptools import Extension, setup
    module = Extension("digest", ["digest.pyx"], include_dirs=[numpy.get_include()])
    setup(ext_modules=cythonize([module]), py_modules=[])
"""


def test_numpys_types_have_their_sizes_on_windows(wine):
    code = """
        cimport numpy as np
        np.import_array()
        def sizes(): return sizeof(np.int64_t), sizeof(np.npy_long), sizeof(np.npy_longdouble)
        def last(np.ndarray[np.int64_t] values): return values[values.shape[0] - 1]
    """
    call = "import digest, numpy; assert digest.sizes() == (8, 4, 8); "
    call += "assert digest.last(numpy.array([1, 2**40])) == 2**40"
    settings = 'build.requires = ["cython", "numpy", "setuptools"]\ntest.requires = ["numpy"]'
    project(settings=settings, files={"setup.py": WITH_NUMPY, "digest.pyx": code}, call=call)
    build("digest", WINDOWS, python="3.13")


def test_long_double_in_numpys_arrays_is_refused():
    setup = "import numpy; " + SETUP.format(
        'Extension("digest", ["m.c"], include_dirs=[numpy.get_include()])'
    )
    body = """
        PyArrayObject* array = (PyArrayObject*)PyArray_FROM_OT(argument, NPY_LONGDOUBLE);
        return PyFloat_FromDouble(((long double*)PyArray_DATA(array))[1]);
    """
    source = "#include <numpy/arrayobject.h>\n" + ANSWER % body
    project(settings='build.requires = ["numpy", "setuptools"]', files={"setup.py": setup, "m.c": source})
    assert "In m.c, `long double` passes to or from NumPy" in failure(f"--platform={WINDOWS}")


def test_a_cxx_library_built_by_msvc_is_refused():
    setup = SETUP.format('Extension("digest", ["m.cc"], libraries=["icuuc"])')
    source = "#include <unicode/locid.h>\n" + ANSWER % "return PyBool_FromLong(icu::Locale().isBogus());"
    project(settings='libraries.conda = ["icu"]', files={"setup.py": setup, "m.cc": source})
    said = " ".join(failure(f"--platform={WINDOWS}").split())
    assert ".lib is a C++ library built by MSVC" in said
    assert "Locale" in said


def test_a_bundle_gives_the_same_bytes_in_another_cache(wine):
    project("cmake")
    assert_a_bundle_gives_the_same_bytes(build("digest", WINDOWS, python="3.13"), "digest")


def path_without_wine():
    folder = Path("programs").absolute()
    folder.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith("wine"):
            (folder / program.name).symlink_to(program)
    return {"PATH": f"{Path(sys.executable).parent}:{folder}"}


def test_without_wine_it_is_inspected_and_the_line_that_installs_wine_is_printed():
    project(settings="", files=PLAIN, call="raise SystemExit('it ran')")
    result = felloe("build", "digest", "--python=3.13", f"--platform={WINDOWS}", env=path_without_wine())
    assert Wine.INSTALL in result.text
    assert "felloe verify" not in result.text
    (manifest,) = Path("dist").glob("*.manifest.json")
    assert json.loads(manifest.read_text())["verified"] == "inspected"


def test_a_wine_that_no_longer_starts_is_not_taken_for_a_faulty_wheel(wine):
    """A fake wineserver, which fails after the real one has made the prefix."""
    project(settings="", files=PLAIN, call="import digest")
    wheel = build("digest", WINDOWS, python="3.13")["wheel"]
    (manifest,) = Path("dist").glob("*.manifest.json")
    before = manifest.read_text()
    write_script(Path("broken/wineserver"), "#!/bin/sh\necho 'wineserver: no socket' >&2; exit 1\n")
    env = {"PATH": f"{Path('broken').absolute()}:{environment()['PATH']}"}
    recipe = Path("recipes/digest/recipe.toml")  # Other tests, so that the stored proof does not serve.
    recipe.write_text(recipe.read_text().replace("import digest", "import digest, os"))
    refused = felloe("verify", "digest", "--wheel", wheel, env=env, code=3)
    assert "Wine does not start" in refused.err
    assert "wineserver: no socket" in refused.err
    assert manifest.read_text() == before


def test_a_failing_test_fails_the_build_and_wine_sees_none_of_the_users_files(wine):
    secret = write_files(Path("mine").absolute(), {"secret": "made up"}) / "secret"
    project(settings="", files=PLAIN, call=f"import digest; print(open('Z:{secret}').read())")
    said = failure(f"--platform={WINDOWS}")
    assert "The recipe's tests failed: python exited with 1" in said
    assert "FileNotFoundError" in said


# It never asks Wine's server for anything again, so it would not notice that the server has gone.
DETACHED = (
    "import subprocess, sys, time; "
    "subprocess.Popen([sys.executable, '-c', 'open(\"started\", \"w\").close()\\nwhile True: pass'], "
    "creationflags=subprocess.DETACHED_PROCESS); import os\n"
    "while not os.path.exists('started'): time.sleep(0.1)\n"
)


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def landlock_allows_sockets():
    return landlock._version() >= landlock._PATH_SOCKETS


@pytest.mark.parametrize("sandbox", ["namespaces", "landlock", "none"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_no_process_of_wines_outlives_felloe(is_killed, sandbox, wine):
    project(settings="", files=PLAIN, call=DETACHED + f"time.sleep({600 * is_killed})  # {time.time()}")
    cell = ["digest", "--python=3.13", f"--platform={WINDOWS}"]
    felloe("fetch", *cell)
    work = TEST_CACHE / "felloe/work"
    for folder in work.glob("digest-*"):
        shutil.rmtree(folder)
    command = [*NO_NETWORK, *(without("namespaces") if sandbox == "landlock" else ())]
    command += [sys.executable, "-m", "felloe", "build", *cell, "--offline"]
    command += ["--no-sandbox"] if sandbox == "none" else []
    if sandbox == "landlock" and not landlock_allows_sockets():
        refused = subprocess.run(command, env=environment(), capture_output=True, text=True)
        assert (refused.returncode, "Allow user namespaces" in refused.stderr) == (3, True), refused.stderr
        wait_until(lambda: not processes_in(work / "digest-"), 1)
        return
    with subprocess.Popen(command, env=environment()) as process:
        if is_killed:
            wait_until(lambda: any(work.glob("digest-*/tests/started")) or process.poll() is not None, 300)
            assert any("python.exe" in other.name() for other in processes_in(work))
            process.kill()
    assert process.returncode == (-9 if is_killed else 0)
    wait_until(lambda: not processes_in(work / "digest-"), 10 if is_killed else 1)


def run_under_wine(code, files, pythons="3.13"):
    """Have a recipe's test run the code, which finds these files of the current folder beside it."""
    project(settings=f"test.files = {toml_value(files)}", files=PLAIN, call=code)
    for name in files:
        shutil.copytree(name, Path("recipes/digest", name))
    return felloe("build", "digest", f"--python={pythons}", f"--platform={WINDOWS}", "--no-retry", code=None)


def test_exported_tests_run_on_a_python_for_windows_that_has_no_felloe(wine):
    settings = 'test.requires = ["six"]\ntest.files = ["check.py"]\ntest.env.WHEEL = "{{ paths.artifact }}"'
    project(settings=settings, files=PLAIN, call="import check")
    check = "import digest, os, six, sys; assert sys.platform == 'win32'; open(os.environ['WHEEL'])"
    write_files(Path("recipes/digest"), {"check.py": check})
    cell = ["digest", "--python=3.13", f"--platform={WINDOWS}"]
    felloe("build", *cell, "--export-tests=kit", env=path_without_wine())
    (kit,) = Path("kit").glob("digest-*")
    write_files(shutil.copytree(kit, Path("kit/broken")), {"tests/check.py": "import digest; digest.nothing"})
    code = "import subprocess, sys; done = subprocess.run([sys.executable, 'kit/run.py']); "
    result = run_under_wine(f"{code}sys.exit(done.returncode + 10)", ["kit"])
    log = max((TEST_CACHE / "felloe/logs").glob("digest-*"), key=os.path.getmtime).read_text()
    assert "python exited with 11" in result.err
    assert f"passed  {kit.name}" in log
    assert "FAILED  broken: python exited with 1" in log


def test_one_wheelhouse_serves_linux_a_mac_and_windows_where_it_installs_with_no_index(wine):
    write_files(
        Path(), {"requirements.txt": "--no-binary markupsafe\njinja2\nclick\ncolorama; os_name == 'nt'"}
    )
    platforms = f"--platform=linux-x86_64,macos-arm64,{WINDOWS}"
    result = felloe("build", "-r", "requirements.txt", "--python=3.13", platforms, "--wheelhouse", "--json")
    proofs = {artifact["platform"]: artifact["verified"] for artifact in result.json["artifacts"]}
    assert proofs == {"linux-x86_64": "tested", "macos-arm64": "inspected", WINDOWS: "emulated"}
    (line,) = [it["command"] for it in result.json["installs"] if it["platform"] == WINDOWS]
    assert "--no-index" in line
    use = "import click, colorama, jinja2, markupsafe._speedups; "
    use += "assert jinja2.Template('{' + '{ x|e }' + '}').render(x='<') == '&lt;'"
    commands = [["-m", "venv", "new"], ["-m", *line.split()], ["-c", use]]
    code = "import subprocess, sys\n"
    for python, words in zip(("sys.executable", *["'new/Scripts/python.exe'"] * 2), commands, strict=True):
        code += f"subprocess.run([{python}, *{words!r}], check=True)\n"
    shutil.move("dist", "house")
    result = run_under_wine(code.replace("dist", "house"), ["house"])
    assert result.code == 0, result.text


# Each has a wheel upstream, and is built from its sdist all the same.
USES = {
    "markupsafe": "from markupsafe import _speedups; assert _speedups._escape_inner('<é') == '&lt;é'",
    "bitarray": "import bitarray; ran = bitarray.test(); assert ran.wasSuccessful() and ran.testsRun > 500",
    "ujson": "import ujson; v = {'é': [2**40, 0.1, None]}; assert ujson.loads(ujson.dumps(v)) == v",
    "regex": r"import regex; assert regex.search(r'(?:\p{Lu}bc){s<=1}', 'xÉbd').fuzzy_counts == (1, 0, 0)",
    "annoy": """
        from annoy import AnnoyIndex
        built, loaded = AnnoyIndex(2, "euclidean"), AnnoyIndex(2, "euclidean")
        for number in range(99):
            built.add_item(number, [number, 0])
        built.build(4), built.save("line.ann"), loaded.load("line.ann")
        assert loaded.get_nns_by_vector([7.1, 0], 2) == [7, 8]
    """,
    # CMake, Cython and C++.
    "cydifflib": "from cydifflib import SequenceMatcher as M; assert M(None, 'abcd', 'bcde').ratio() == 0.75",
    # Meson and pybind11.
    "contourpy": """
        from contourpy import contour_generator
        (line,) = contour_generator(z=[[0, 0], [2, 2]]).lines(1)
        assert sorted(line.tolist()) == [[0, 0.5], [1, 0.5]]
    """,
    # It bundles conda-forge's yaml.dll.
    "pyyaml": "import yaml; assert yaml.load('a: [1, é]', yaml.CLoader) == {'a': [1, 'é']}",
}


@pytest.mark.parametrize(
    ("name", "python"), [*((name, "3.13") for name in USES), ("markupsafe", "3.10"), ("markupsafe", "3.14t")]
)
def test_a_published_package_builds_with_no_recipe_and_works(name, python, wine):
    words = [f"--package={name}", f"--no-binary={name}", f"--python={python}", f"--platform={WINDOWS}"]
    (artifact,) = felloe("build", *words, "--json").json["artifacts"]
    assert artifact["verified"] == "emulated"
    assert any(name.endswith(".dll") for name in imports_of(artifact["path"])) == (name == "pyyaml")
    felloe("new", name, f"--release={artifact['release']}")
    run_with({**artifact, "wheel": artifact["path"]}, textwrap.dedent(USES[name]), flags=words[2:])
