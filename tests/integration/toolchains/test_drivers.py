"""The `cc` of a build takes what the platform's own compiler takes: with zig, and on the fake Mac."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from felloe.targets import LINUX_AARCH64
from felloe.toolchains.drivers import Drivers
from felloe.toolchains.gcc import Gcc
from felloe.tools.fetcher import Fetcher
from felloe.wheels.formats.registry import read_binary
from tests.support.logs import causes
from tests.support.plain import write_files
from tests.support.toolchains import pinned_needs, written

pytestmark = pytest.mark.slow
for_a_mac = pytest.mark.parametrize("toolchain", ["zig", "fake-mac"], indirect=True)
SOURCES = {
    "module.c": "int PyFoo(void), one(void); int PyInit_m(void) { return PyFoo() + one(); }",
    "one.c": "int one(void) { return 1; }",
    "unused.c": "int registers_itself(void) { return 2; }",
}


@pytest.fixture
def run(toolchain, env, tmp_path):
    """Runs a line with the drivers on PATH, and returns what it printed."""
    drivers = Drivers(written(toolchain, tmp_path / "toolchain"), tmp_path / "journal")
    drivers.write(toolchain, Path(sys.executable), libraries=tmp_path / "libraries")
    write_files(tmp_path, {**SOURCES, "libraries/lib/README": ""})

    def run(line, *, fails=False):
        variables = env | {"PATH": f"{drivers.folder}:{env['PATH']}"}
        done = subprocess.run(shlex.split(line), env=variables, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stderr
        return done.stdout + done.stderr

    return run


def binary(name):
    return read_binary(Path(name).read_bytes())[0]


@for_a_mac
def test_a_probe_fails_for_a_function_that_macos_lacks_and_a_module_may_leave_pythons_undefined(run):
    for name in ("memchr", "memrchr"):
        Path(f"{name}.c").write_text(f"char {name}(void); int main(void) {{ return {name}(); }}")
    run("cc -w -fno-builtin memchr.c -o probe")
    assert "memrchr" in run("cc -w -fno-builtin memrchr.c -o probe", fails=True)
    Path("arguments").write_text("-bundle module.c one.c")
    for kind in ("-shared module.c one.c", "-dynamiclib module.c one.c", "@arguments"):
        run(f"cc {kind} -o m.so")
        assert "PyFoo" in binary("m.so").imports


@for_a_mac
def test_a_probe_fails_for_a_function_that_the_sdk_has_and_macos_11_lacks(run):
    Path("conftest.c").write_text("char mkfifoat(void); int main(void) { return mkfifoat(); }")
    assert "_mkfifoat, which is newer" in run("cc conftest.c -o conftest", fails=True)
    assert not Path("conftest").exists()
    Path("conftest.c").write_text("char mkfifo(void); int main(void) { return mkfifo(); }")
    run("cc conftest.c -o conftest")


@pytest.mark.parametrize("toolchain", ["zig"], indirect=True)
@pytest.mark.parametrize("words", ["-include IOKit/IOKitLib.h", "-framework Security"])
def test_what_only_apples_sdk_has_is_explained_in_a_cross_build(run, words):
    (cause,) = causes(run(f"cc -shared one.c {words} -o m.so", fails=True))
    assert (cause.id, cause.fix[:19]) == ("apple-sdk-needed", "Build this on a Mac")


@for_a_mac
def test_ranlib_and_strip_take_apples_flags(run):
    for line in ("cc -c one.c", "ar qc one.a one.o", "ranlib -no_warning_for_no_symbols -c one.a"):
        run(line)
    run("cc -shared module.c one.a -o m.so")
    run("strip -x m.so")
    run("strip -S -o stripped.so m.so")
    assert "one" not in binary("stripped.so").imports
    assert "PyInit_m" in binary("stripped.so").exports


@for_a_mac
def test_a_flag_that_names_instructions_enables_them_and_an_invented_one_fails(run):
    assert "__ARM_FEATURE_MATMUL_INT8" not in run("cc -march=armv8-a+crc -dM -E one.c")
    for flag in ("-march=armv8.2-a+dotprod+fp16+i8mm", "-march=armv8.6-a", "-mcpu=apple-m2"):
        assert "__ARM_FEATURE_MATMUL_INT8" in run(f"cc {flag} -mtune=apple-m1 -dM -E one.c")
    run("cc -march=armv8-a+invented -c one.c", fails=True)


@for_a_mac
def test_the_flags_of_apples_linker(run):
    Path("undefined.sym").write_text("-U _PyFoo\n-U _PyBar\n")
    flags = "-Wl,@undefined.sym -Wl,-exported_symbol,_PyInit_m -Wl,-flat_namespace -Wl,-no_fixup_chains"
    run(f"cc -shared module.c one.c {flags} -Wl,-framework,Foundation -Wl,-current_version,1.2 -o m.so")
    run("cc -shared module.c -Wl,-invented -o m.so", fails=True)
    run("cc -c unused.c")
    run("ar rcs unused.a unused.o")
    for flags in ("-all_load unused.a", "-force_load unused.a", "-Wl,-force_load,unused.a"):
        run(f"cc -shared one.c {flags} -o whole.so")
        assert "registers_itself" in binary("whole.so").exports


@pytest.mark.parametrize("toolchain", ["gcc", "zig", "fake-mac"], indirect=True)
def test_link_time_optimisation_through_a_static_library(run):
    for line in ("cc -flto -fPIC -c one.c", "ar qc one.a one.o", "ranlib one.a"):
        run(line)
    run("cc -flto -fPIC -shared module.c one.a -o m.so")
    assert "one" not in binary("m.so").imports


@pytest.mark.parametrize("toolchain", ["gcc", "zig", "fake-mac"], indirect=True)
def test_a_named_language_and_a_very_long_command(run):
    Path("main.txt").write_text("int main(void) { return sizeof TEXT != 4; }")
    Path("arguments").write_text("-DTEXT='\"a b\"'\n" + f"-I{'x' * 200}\n" * 600)
    run("cc @arguments -x c main.txt -o main")


@for_a_mac
def test_the_systems_libcxx_is_linked_and_not_one_among_the_recipes_libraries(run):
    run("cc -shared one.c -Wl,-install_name,@rpath/libc++.1.dylib -o libraries/lib/libc++.dylib")
    Path("text.cc").write_text("#include <string>\nstd::string text() { return std::to_string(1); }")
    run("c++ -shared text.cc -lc++ -o m.so")
    assert [name for name in binary("m.so").needed if "c++" in name] == ["/usr/lib/libc++.1.dylib"]


def test_an_arm_host_takes_the_nearest_gcc_where_the_one_asked_for_cannot_be_had(tmp_path, capsys):
    fetcher = Fetcher.standalone()
    fetcher.pins.refresh = True
    # No GCC has a release 14.9.
    pins = pinned_needs(Gcc(LINUX_AARCH64, LINUX_AARCH64, "14.9.*", "static"), fetcher).pins["gcc"]
    (major,) = {pin.version.split(".")[0] for pin in pins if pin.name.startswith("gxx_impl")}
    assert major in ("13", "14")
    assert f"no GCC 14.9.* for linux-aarch64, so GCC {major} is used" in capsys.readouterr().err
