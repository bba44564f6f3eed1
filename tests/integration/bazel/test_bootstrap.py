"""Really compiles Bazel, once for all of these tests: about six minutes."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import ROOT, environment, felloe
from tests.support.native import HOST
from tests.support.tiny import statuses

pytestmark = pytest.mark.slow
BUILD = ["build", "bazel", "--release", "4.2.3", "--json"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bootstrap")
    result = felloe(*BUILD, cwd=folder, code=None)
    if missing := re.search(r"sudo apt-get install (.*)", result.err):
        assert result.code == 3
        assert os.geteuid() == 0, f"Run this first: {missing[0]}"
        env = environment({"DEBIAN_FRONTEND": "noninteractive"})
        subprocess.run(["apt-get", "update", "-q"], env=env)  # It fails if any one source does.
        install = ["apt-get", "install", "-qy", "--no-install-recommends", *shlex.split(missing[1])]
        subprocess.run(install, env=env, check=True)
        result = felloe(*BUILD, cwd=folder)
    assert result.code == 0, result.err
    (artifact,) = result.json["artifacts"]
    return artifact


def test_the_result_is_a_proven_bazel_with_a_manifest(compiled):
    assert compiled["verified"] == "tested"
    assert Path(compiled["path"]).name == f"bazel-4.2.3-{HOST}"
    assert subprocess.check_output([compiled["path"], "--version"], text=True) == "bazel 4.2.3\n"
    assert json.loads(Path(compiled["manifest"]).read_text())["sha256"] == compiled["sha256"]
    assert (compiled["compiled"] > 50) == (statuses(compiled)["build"] == "ran")


def test_a_second_run_does_nothing(compiled):
    (again,) = felloe(*BUILD, "--offline", cwd=Path(compiled["path"]).parents[1]).json["artifacts"]
    assert set(statuses(again).values()) == {"cached"}
    assert (again["sha256"], again["log"]) == (compiled["sha256"], None)


def test_it_builds_a_wheel_that_passes_its_tests(compiled):
    result = felloe("build", "labmaze", "--python", "3.13", "--bazel", compiled["path"], "--json")
    (wheel,) = result.json["artifacts"]
    assert wheel["verified"] == "tested"
    assert compiled["sha256"] in Path(wheel["manifest"]).read_text()


def test_other_recipes_find_it_in_the_cache(compiled):
    (cell,) = felloe("plan", "labmaze", "--bazel", "4.2.3", "--json").json["cells"]
    assert (cell["bazel_from"], cell["bazel_reason"]) == ("cache", "already pinned, from bootstrap")


def test_a_dist_archive_is_given_working_tools_and_flags(compiled, source_423, tmp_path):
    """No dist archive can be had. In this fake, Bazel's real bootstrap script builds a program that needs the
    forced headers, with the recipe's compiler and flags."""
    fake = tmp_path / "dist-archive"
    shutil.copytree(ROOT / "recipes" / "bazel" / "hello", fake)
    shutil.copytree(source_423 / "scripts" / "bootstrap", fake / "scripts" / "bootstrap")
    (fake / "hello.cc").write_text("int main() { return std::numeric_limits<std::uint8_t>::min(); }\n")
    shutil.copy(compiled["path"], fake / "first-stage")  # The sandbox hides it where it lies.
    (fake / "compile.sh").write_text("""
        set -ex
        "$JAVA_HOME/bin/javac" $BAZEL_JAVAC_OPTS -version 2>&1 | grep '^javac 11'
        python --version | grep 'Python 3.9'
        gcc --version | grep conda-forge
        test "$EMBED_LABEL" = 5.3.0
        BAZEL=$PWD/first-stage
        jdk=$(echo /usr/lib/jvm/java-17-openjdk-*)
        BAZEL_DIR_STARTUP_OPTIONS="--batch --nosystem_rc --server_javabase=$jdk"
        source scripts/bootstrap/bootstrap.sh
        bazel_build //:hello --experimental_repository_disable_download \\
          --override_repository=rules_cc="$PWD/../stubs/rules_cc" \\
          --override_repository=rules_java="$PWD/../stubs/rules_java"
        bazel-bin/hello
        readelf -d bazel-bin/hello > needed
        if grep -E 'libstdc|libgcc' needed; then exit 1; fi
        mkdir output && cp bazel-bin/hello output/bazel
    """)
    result = felloe("build", "bazel", "--release", "5.3.0", "--source", fake, "--until", "build")
    assert re.search(r"build +[\d.]+", result.err)
