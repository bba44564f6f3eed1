"""Whole CMake projects for Apple Silicon: from Linux with zig, and on the fake Mac."""

import zipfile
from pathlib import Path

import pytest

from felloe.wheels.formats.registry import read_binary
from tests.support.cli import felloe
from tests.support.plain import write_files

pytestmark = pytest.mark.slow
FILES = {
    "recipe/recipe.toml": """
        schema = 2
        name = "bound"
        python = ["3.13"]
        releases = [{ version = "1.0" }]
        source = [{ url = "http://127.0.0.1:1/never-fetched.tar.gz" }]
        test.commands = [["python", "-c", "import by_pybind11, by_nanobind"]]
    """,
    "source/pyproject.toml": """
        project = { name = "bound", version = "1.0" }
        build-system.requires = ["scikit-build-core", "pybind11", "nanobind"]
        build-system.build-backend = "scikit_build_core.build"
    """,
    "source/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.21)
        project(bound C CXX)
        include(CheckFunctionExists)
        check_function_exists(memchr HAVE_MEMCHR)
        check_function_exists(memrchr HAVE_MEMRCHR)
        if(HAVE_MEMRCHR OR NOT HAVE_MEMCHR)
          message(FATAL_ERROR "A probe is wrong.")
        endif()
        set(CMAKE_C_ARCHIVE_FINISH "<CMAKE_RANLIB> -no_warning_for_no_symbols -c <TARGET>")
        add_library(sum STATIC sum.c)
        target_compile_options(sum PRIVATE -march=armv8-a+crc)
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        find_package(pybind11 CONFIG REQUIRED)
        find_package(nanobind CONFIG REQUIRED)
        pybind11_add_module(by_pybind11 by_pybind11.cc)
        target_link_libraries(by_pybind11 PRIVATE sum)
        nanobind_add_module(by_nanobind by_nanobind.cc)
        install(TARGETS by_pybind11 by_nanobind DESTINATION .)
    """,
    "source/sum.c": "#include <arm_acle.h>\nunsigned checksum(unsigned x) { return __crc32w(0, x); }",
    "source/by_pybind11.cc": """
        #include <pybind11/pybind11.h>
        extern "C" unsigned checksum(unsigned);
        PYBIND11_MODULE(by_pybind11, module) { module.def("checksum", checksum); }
    """,
    "source/by_nanobind.cc": """
        #include <nanobind/nanobind.h>
        NB_MODULE(by_nanobind, module) { module.def("one", [] { return 1; }); }
    """,
}


@pytest.mark.parametrize("on_the_fake_mac", [False, True])
def test_probes_static_libraries_pybind11_and_nanobind(on_the_fake_mac, request):
    write_files(Path(), FILES)
    run = request.getfixturevalue("mac").felloe if on_the_fake_mac else felloe
    words = ["./recipe", "--source", "source", "--python", "3.13", "--platform", "macos-arm64", "--json"]
    (artifact,) = run("build", *words).json["artifacts"]
    felloe("check", "--strict", artifact["path"])
    with zipfile.ZipFile(artifact["path"]) as archive:
        for name in ("by_pybind11", "by_nanobind"):
            (module,) = read_binary(archive.read(f"{name}.cpython-313-darwin.so"))
            assert f"PyInit_{name}" in module.exports
            assert "checksum" not in module.imports
