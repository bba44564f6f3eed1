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
