from pathlib import Path

import pytest

from felloe.tools.scripts.mingw_cmake import without_visual_studio
from felloe.tools.scripts.mingw_front import last_libraries, translate
from tests.support.plain import write_files


@pytest.mark.parametrize(
    ("given", "translated"),
    [
        ("/O2 /Ox /Od /O1 /Ob2 /Oi", "-O2 -O2 -O0 -Os"),
        ("/EHsc /W4 /WX /wd4996 /MD /MT /Zi /GL /utf-8 /permissive- /Zc:__cplusplus /fp:fast /Wall", ""),
        ("-EHsc -W3 -wd4244 -std:c++17 -openmp", "-std=gnu++17 -fopenmp"),
        (
            "/std:c++latest /std:c11 /openmp:llvm /Zp4 /J",
            "-std=gnu++23 -std=gnu11 -fopenmp -fpack-struct=4 -funsigned-char",
        ),
        ("/DA=1 /D B /UC /Iinclude /I other /FIfirst.h", "-DA=1 -DB -UC -Iinclude -Iother -includefirst.h"),
        ("/DEBUG /DEBUG=1 /DDEBUG /DLL /DLL_EXPORT", "-DEBUG=1 -DDEBUG -DLL_EXPORT"),
        ("-O3 -flto -flto=auto -fno-fat-lto-objects -flto-partition=none", "-O3"),
        ("-c a.c /TP", "-x c++ -c a.c"),
        ("/arch:AVX /arch:SSE2", "-mavx"),
        ("/LIBPATH:a/b /libpath:c /DEF:m.def /MANIFEST:NO /LTCG /EXPORT:PyInit_m", "-La/b -Lc m.def"),
        ("-lAdvapi32 Advapi32.Lib /DEFAULTLIB:Own.lib -lOwn", "-ladvapi32 -ladvapi32 -lOwn -lOwn"),
        ("-rdynamic -Wl,--enable-new-dtags,-rpath,/x -Wl,-R/x -Wl,--strip-all", "-Wl,--strip-all"),
    ],
)
def test_msvcs_flags_become_gccs(given, translated):
    write_files(Path(), {"system/libadvapi32.a": ""})
    assert translate(given.split(), "system") == translated.split()


@pytest.mark.parametrize(
    "words",
    [
        "-O1 -O2 -Os -Og -O3 -w -Wall -Wextra -MD -MP -MT /Data/a.o -MF /Include/a.d",
        "-DEBUG -DLL -DOPT:1 -J dir",
        "-c own.lib -o /Output/a.o -I /Users/me -std=c++17 -fPIC -g -Wl,-Bstatic -L/x -fopenmp",
        "/clr /Qunknown /EXPORT:helper",
    ],
)
def test_gccs_own_flags_files_and_unknown_flags_are_passed_on(words):
    Path("own.lib").touch()
    assert translate(words.split(), "system") == words.split()


@pytest.mark.parametrize(
    ("words", "linked"),
    [
        ("-shared a.o -o m.cp313-win_amd64.pyd", ["313"]),
        ("-shared a.o -o m.pyd", ["3", "313"]),
        ("-shared -lown a.o -o m.cp313-win_amd64.pyd", ["-lown", "313"]),
        ("-c a.c -o a.o", []),
        ("a.o -o probe.exe", []),
    ],
)
def test_libraries_come_last_and_the_stable_abi_first_for_a_module_with_no_version(words, linked):
    assert last_libraries(words.split(), ["313", "3"]) == linked


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (["..", "-G", "Visual Studio 17 2022", "-A", "x64", "-Thost=x64", "-DA=1"], ["..", "-DA=1"]),
        (["-GNMake Makefiles", "-Ax64", "-DCMAKE_GENERATOR_PLATFORM=x64", "."], ["."]),
        (["-GNinja", "-S", "."], ["-G", "Ninja", "-S", "."]),
        (["--build", ".", "-v", "--", "/m", "/p:Platform=x64", "-j2"], ["--build", ".", "-v", "--", "-j2"]),
        (["-E", "echo", "-A"], ["-E", "echo", "-A"]),
    ],
)
def test_cmake_is_not_asked_for_visual_studio(given, kept):
    assert without_visual_studio(given) == kept
