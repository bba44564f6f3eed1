"""Real builds that compile side by side, within one budget of jobs."""

import re
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from tests.integration.backends.test_backends import SPEEDUPS, project
from tests.support.backends import build
from tests.support.cli import FELLOE, felloe
from tests.support.isolation import processes_in
from tests.support.small_index import SmallIndex, sdist_recipe

# Each call of the compiler notes when it ran. `WORK MARK` takes a second.
WORK = """#!/bin/sh
start=$(date +%s.%N)
if [ "$2" ]; then mark=cc; sleep 0.5; "$@"; else mark=$1; sleep 1; fi
code=$?
echo "ran $mark $start $(date +%s.%N)"
exit $code
"""
SETUP = """
    import os
    from setuptools import Extension, setup
    from setuptools.command.build_ext import build_ext
    from setuptools.errors import CompileError

    class Build(build_ext):
        def build_extensions(self):
            try:
                self.compiler.compile(["a.c", "broken.c"])
            except CompileError:
                self.compiler.define_macro("PROBE_FAILED")
            self.compiler.compiler_so[:0] = ["sh", "work"]
            super().build_extensions()

    modules = [
        Extension("digest", ["m.c", "a.c", "b.c", "c.c", "d.c"]),
        Extension("extra", ["broken.c", "e.c"], optional=True),
    ]
    setup(ext_modules=modules, py_modules=[], cmdclass={"build_ext": Build})
"""


def most_at_once(text, mark=r"\w+"):
    spans = [tuple(map(float, span)) for span in re.findall(rf"(?m)^ran {mark} (\S+) (\S+)$", text)]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def newest_log(test_cache, name):
    return max(
        test_cache.glob(f"felloe/logs/{name}-*.log"), key=lambda path: path.stat().st_mtime
    ).read_text()


def test_an_extensions_files_compile_side_by_side_to_the_same_bytes_and_errors(test_cache):
    files = {f"{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in "abcde"}
    files |= {"m.c": f"#ifndef PROBE_FAILED\n#error\n#endif\n{SPEEDUPS}", "broken.c": "#error broken\n"}
    hashes = set()
    for jobs in (3, 1):
        # No result of the other round is found, and the compiler's cache is out of the way.
        settings = f'build.env = {{ CCACHE_DISABLE = "1", ROUND = "{uuid.uuid4()}" }}'
        project(settings=settings, files={**files, "setup.py": SETUP, "work": WORK}, call="import digest")
        hashes.add(build("digest", "linux-x86_64", f"--jobs={jobs}")["sha256"])
        log = newest_log(test_cache, "digest")
        assert most_at_once(log) == jobs
        assert 'building extension "extra" failed' in log
    assert len(hashes) == 1


@pytest.mark.slow
@pytest.mark.parametrize("ninja", ["1.13.0", "1.11.1.1"])
def test_make_and_ninja_in_two_cells_keep_to_one_budget(test_cache, ninja):
    def makefile(mark, count):
        targets = " ".join(f"{mark}{number}" for number in range(count))
        return f"{mark}: {targets}\n{targets}:\n\t@sh work {mark}\n"

    edges = "".join(f"build n{number}: work\n" for number in range(12))
    files = {
        "work": WORK,
        "Makefile": makefile("wide", 8) + makefile("serial", 3),
        "build.ninja": f"rule work\n  command = sh work ninja\n{edges}"
        "rule make\n  command = make serial\nbuild last: make\n",
        "round": str(uuid.uuid4()),
    }
    index = SmallIndex(Path("index").absolute())
    commands = {"first": '["make", "-j16", "wide"]', "second": '["make", "serial"], ["ninja", "-j16"]'}
    for name, words in commands.items():
        sha256 = index.sdist(name, builds_with=[], files=files)
        recipe = sdist_recipe(
            Path(), name, sha256, f'build = {{ commands = [{words}], requires = ["ninja=={ninja}"] }}'
        )
        url = next(index.folder.glob(f"simple/{name}/*.tar.gz")).as_uri()
        text = (recipe / "recipe.toml").read_text()
        (recipe / "recipe.toml").write_text(re.sub(r'pypi = ".*"', f'url = "{url}"', text))
    felloe("build", "first", "second", "--jobs=4")
    first, second = (newest_log(test_cache, name) for name in commands)
    assert most_at_once(first + second) <= 4
    assert most_at_once(first) > 1
    assert most_at_once(second, "ninja") > 1
    serial = re.findall(r"(?m)^ran serial .*\n", second)
    assert (len(serial), most_at_once("".join(serial))) == (6, 1)


@pytest.mark.slow
def test_killed_amid_its_compiles_it_leaves_no_process_and_resumes_to_the_same_bytes(test_cache):
    files = {f"{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in "abcde"}
    files |= {"m.c": SPEEDUPS, "broken.c": "#error broken\n", "setup.py": SETUP, "work": WORK}
    project(settings=f'build.env.ROUND = "{uuid.uuid4()}"', files=files, call="import digest")
    work = (test_cache / "felloe/work").resolve() / "digest-"
    command = [*FELLOE, "build", "digest", "--python=3.14", "--jobs=3"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as running:
        while sum(process.info["cmdline"] == ["sleep", "0.5"] for process in processes_in(work)) < 2:
            assert running.poll() is None
        running.kill()
    deadline = time.monotonic() + 30
    while processes_in(work):
        assert time.monotonic() < deadline
    resumed = build("digest", "linux-x86_64", "--jobs=3")
    settings = f'build.env = {{ CCACHE_DISABLE = "1", ROUND = "{uuid.uuid4()}" }}'
    project(settings=settings, files=files, call="import digest")
    assert build("digest", "linux-x86_64", "--jobs=1")["sha256"] == resumed["sha256"]


@pytest.mark.slow
@pytest.mark.parametrize(("python", "setuptools"), [("3.14", "setuptools"), ("3.9", "setuptools<60")])
def test_later_extensions_are_compiled_ahead_and_never_from_a_stale_header(python, setuptools):
    setup = """
        import os, time
        from setuptools import Extension, setup
        from setuptools.command.build_ext import build_ext

        class Build(build_ext):
            def build_extension(self, extension):
                if extension.name == "digest":
                    journal = os.path.join(os.environ["TMPDIR"], "drivers.log")
                    super().build_extension(extension)
                    for _ in range(300):
                        if os.environ["WAITS"] == "3" and open(journal).read().count("foreseen") < 3:
                            time.sleep(0.1)
                    time.sleep(2)
                    open("made.h", "w").write("#define ANSWER 42")
                else:
                    super().build_extension(extension)

        modules = [Extension(name, [name + ".c"]) for name in ("digest", "late", "one", "two")]
        setup(name="digest", version="1.0", ext_modules=modules, cmdclass={"build_ext": Build})
    """
    files = {f"{name}.c": SPEEDUPS.replace("digest", name) for name in ("digest", "late", "one", "two")}
    files["late.c"] += '#include "made.h"\nint answer(void) { return ANSWER; }\n'
    files |= {"made.h": "#define ANSWER 0", "setup.py": setup}
    call = "import ctypes, late, one, two; assert ctypes.CDLL(late.__file__).answer() == 42"
    built = {}
    for jobs in (3, 1):
        settings = f'build.requires = ["{setuptools}", "wheel"]\nbuild.env.WAITS = "{jobs}"'
        project(settings=f'{settings}\nbuild.env.CCACHE_NAMESPACE = "{uuid.uuid4()}"', files=files, call=call)
        recipe = Path("recipes/digest/recipe.toml")
        recipe.write_text(recipe.read_text().replace('"3.13"', '"3.9"'))
        built[jobs] = build("digest", "linux-x86_64", f"--jobs={jobs}", python=python)
    # Two of the three that were compiled ahead were then found in the cache.
    assert (built[3]["compiled"], built[1]["compiled"]) == (5, 4)
    assert built[3]["sha256"] == built[1]["sha256"]


def test_a_header_that_newly_shadows_another_is_not_missed_by_the_compilers_cache():
    setup = """
        from setuptools import Extension, setup
        setup(py_modules=[], ext_modules=[Extension("digest", ["m.c"], ["own", "defaults"])])
    """
    files = {"m.c": SPEEDUPS + "#include <made.h>\nint answer(void) { return ANSWER; }\n", "setup.py": setup}
    files |= {"defaults/made.h": "#define ANSWER 0", "own/README": ""}
    settings = f'build.env.CCACHE_NAMESPACE = "{uuid.uuid4()}"'
    for answer, more in ((0, {}), (42, {"own/made.h": "#define ANSWER 42"})):
        call = f"import ctypes, digest; assert ctypes.CDLL(digest.__file__).answer() == {answer}"
        project(settings=settings, files=files | more, call=call)
        assert build("digest", "linux-x86_64")["verified"] == "tested"


@pytest.mark.slow
def test_rules_and_probes_behave_as_under_a_serial_make_and_a_plain_compiler():
    makefile = "all: gen use\ngen:\n\tsleep 1; touch gen.h\nuse:\n\tcat gen.h\n"
    cmake = """
        cmake_minimum_required(VERSION 3.20)
        project(outer NONE)
        include(ExternalProject)
        ExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR}/inner BUILD_IN_SOURCE 1
          CONFIGURE_COMMAND "" INSTALL_COMMAND "")
    """
    checks = """
        set -e
        cmake -S outer -B made -G "Unix Makefiles"
        cmake --build made
        timeout 20 make endless
        ninja -j2 | grep -x X=mine
        if echo '#include <absent.h>' | $CC -Wno-error=implicit-int -x c -c - -o probe.o; then exit 1; fi
    """
    files = {"outer/CMakeLists.txt": cmake, "outer/inner/Makefile": makefile, "checks": checks}
    files["Makefile"] = "endless:\n\twhile :; do echo y; done 2>&- | head -1\nshow:\n\t@echo X=$(X)\n"
    files["build.ninja"] = "rule make\n  command = MAKEFLAGS=X=mine make show\nbuild last: make\n"
    settings = 'build.commands = [["sh", "checks"]]\nbuild.requires = ["setuptools", "cmake", "ninja"]'
    setup = 'from setuptools import *; setup(packages=[], ext_modules=[Extension("digest", ["m.c"])])'
    project(settings=settings, files=files | {"m.c": SPEEDUPS, "setup.py": setup}, call="import digest")
    assert build("digest", "linux-x86_64", "--jobs=3")["verified"] == "tested"


@pytest.mark.slow
def test_the_first_python_builds_an_abi3_wheel_though_more_waits_for_another():
    setup = """
        from setuptools import Extension, setup
        module = Extension("digest", ["m.c"], py_limited_api=True)
        setup(packages=[], ext_modules=[module], options={"bdist_wheel": {"py_limited_api": "cp310"}})
    """
    source = "#define Py_LIMITED_API 0x030A0000\n" + SPEEDUPS
    source += "int built_with(void) { return PY_MINOR_VERSION; }\n"
    call = "import ctypes, digest; assert ctypes.CDLL(digest.__file__).built_with() == 13"
    project(settings="", files={"m.c": source, "setup.py": setup}, call=call)
    index = SmallIndex(Path("index").absolute())
    sha256 = index.sdist("user", builds_with=[], files={"long.c": "int a;"})
    recipe = (
        sdist_recipe(Path(), "user", sha256, 'depends = [{ recipe = "digest", for = "test" }]')
        / "recipe.toml"
    )
    url = next(index.folder.glob("simple/user/*.tar.gz")).as_uri()
    text = re.sub(r'pypi = ".*"', f'url = "{url}"', recipe.read_text())
    # It must not be pure, or it would count as taking no time.
    recipe.write_text(text.replace('["3.13"]', '["3.14"]').replace("wheel.native = false", ""))
    result = felloe("build", "digest", "user", "--python=3.13,3.14", "--jobs=2", "--json")
    assert [artifact["verified"] for artifact in result.json["artifacts"]] == ["tested"] * 3
