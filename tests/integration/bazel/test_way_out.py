"""After a failure of a real Bazel build, felloe's advice is followed as written, and the build passes."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.server import serving
from tests.support.tiny import Tiny, depend_on, edit, steps_that_ran

pytestmark = pytest.mark.slow
# Each stops a current GCC, and is cured by flags.
OLD_CODE = {
    "a missing include": ("old.cc", "#include <cstddef>\nuint32_t one() { return 1; }\n", ""),
    "an older C": ("old.c", "int one(void) { return two(); }\nint two(void) { return 2; }\n", ""),
    "a warning as an error": ("old.c", "int one(void) { int unused; return 1; }\n", "-Wall -Werror"),
    "an older C++": ("old.cc", "int one() throw(int) { return 1; }\n", ""),
    "an integer as a pointer": ("old.c", "int* one(long number) { return number; }\n", ""),
}


def with_sources(tiny, sources, copts=""):
    for name, code in sources.items():
        (tiny.source / name).write_text(code)
    rule = f'cc_library(name = "old", srcs = {[*sources]}, copts = {copts.split()}, linkstatic = True)'
    tiny.append(tiny.source / "BUILD", rule)
    edit(tiny.source / "BUILD", '":answer",', '":answer", ":old",')
    return tiny


def advised_flags(said):
    return shlex.split(re.search(r"Build again with: (.*)", said)[1])


def test_one_run_names_every_error_and_its_flags_cure_them(tmp_path):
    code = "int one_{}(void) {{ return two(); }}\n"
    sources = {f"{name}.c": code.format(name) for name in "abc"} | {"two.c": "int two(void) { return 2; }"}
    tiny = with_sources(Tiny(tmp_path), sources)
    said = tiny.run("--jobs=1", "--no-retry", code=1).err
    listed = re.search(r"each action that failed: (.*)", said)[1]
    assert sorted(listed.split(", ")) == [f"Compiling {name}.c" for name in "abc"]
    assert "felloe report" in said
    log = Path(re.search(r"log: (.*)", said)[1]).read_text()
    assert re.search(r"^# system: .*; glibc 2\.\d+$", log, re.MULTILINE)
    assert re.search(
        r"^# target compiler: GCC 14\.\S+; GNU ld 2\.\S+; sysroot of glibc 2\.17$", log, re.MULTILINE
    )

    flags = advised_flags(said)
    artifact = tiny.build(*flags)
    assert artifact["verified"] == "tested"
    assert (
        flags[0].removeprefix("--bazel-flag=")
        in json.loads(Path(artifact["manifest"]).read_text())["bazelrc"]
    )
    assert steps_that_ran(tiny.build(*flags)) == []
    # The flags are part of the key, so the wheel that they made does not serve.
    tiny.run("--no-retry", code=1)
    assert {remedy["kind"] for remedy in tiny.build()["remedies"]} == {"compiler-flags"}


@pytest.mark.parametrize(("name", "code", "copts"), OLD_CODE.values(), ids=OLD_CODE)
def test_the_flags_for_old_code_work(name, code, copts, tmp_path):
    tiny = with_sources(Tiny(tmp_path), {name: code}, copts)
    assert tiny.build(*advised_flags(tiny.run("--no-retry", code=1).err))["verified"] == "tested"


def test_an_archive_that_has_moved_is_fetched_from_the_mirror_that_the_advice_adds(tmp_path):
    tiny = Tiny(tmp_path)
    edit(tiny.toml, "downloads = false", "downloads = true")
    with serving() as server:
        depend_on(tiny, server, "moved", listed_at="gone")
        line = re.search(r"in the recipe: (mirrors = .*)", tiny.run(code=3).err)[1]
        line = line.replace("ADDRESS", f"{server.url}/moved.tar.gz")
        edit(tiny.toml, "downloads = true", f"downloads = true\n{line}")
        assert tiny.build()["verified"] == "tested"
