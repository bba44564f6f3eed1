import codecs
import subprocess
import sys
from pathlib import Path

import pytest

from felloe.errors import UsageError
from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.targets import LINUX_AARCH64, LINUX_X86_64, MACOS_ARM64, MACOS_X86_64, parse_platform
from tests.support.cli import ROOT, felloe
from tests.support.plain import HEAD, write_files, write_recipe

RELEASES = """
    [parameters.lib]
    help = "A library's version."
    kind = "version"
    installed = ["some-lib"]
    [[releases]]
    version = "1.0"
    selected_by = { lib = "2.1" }
    python = ["3.9", "3.12"]
    [[releases]]
    version = "2.0"
    selected_by = { lib = "2.10" }
    vars = { pins = ["a<2", "b=={{ lib }}"] }
    [[cases]]
    when = { os = "macos", python = "3.13" }
    unsupported = "No library {{ lib }} there."
"""


def cells(recipe, host=None, **request):
    matrix = expand(load_recipe(str(recipe)), Request(**request), host or Host(LINUX_X86_64))
    return [(c.release.version, c.python, str(c.platform)) for c in matrix.cells], matrix.skipped


@pytest.fixture
def recipe(tmp_path):
    return write_recipe(tmp_path, releases=RELEASES)


@pytest.mark.parametrize(
    ("lib", "release"), [("2.1", "1.0"), ("2.10", "2.0"), ("v2.10.3", "2.0"), ("2.1.0", "1.0")]
)
def test_parameter_selects_the_release(recipe, lib, release):
    assert cells(recipe, parameters={"lib": lib})[0][0][0] == release


def test_defaults_come_from_the_active_environment(recipe):
    host = Host(LINUX_X86_64, python="3.9", installed={"some-lib": "2.1.4"})
    assert cells(recipe, host)[0] == [("1.0", "3.9", "linux-x86_64")]
    # The active Python does not fit this release, so the newest that does is taken.
    assert cells(recipe, host, parameters={"lib": "2.10"})[0] == [("2.0", "3.13", "linux-x86_64")]
    with pytest.raises(UsageError, match="needs --lib") as raised:
        cells(recipe)
    assert "2.1, 2.10" in raised.value.fix


def test_lists_make_a_matrix_with_pythons_adjacent(recipe):
    found, skipped = cells(
        recipe, parameters={"lib": "2.10"}, python="cp312, 3.13", platform="aarch64,osx-arm64"
    )
    assert found == [
        ("2.0", "3.12", "linux-aarch64"),
        ("2.0", "3.13", "linux-aarch64"),
        ("2.0", "3.12", "macos-arm64"),
    ]
    assert [item.reason for item in skipped] == ["No library 2.10 there."]


def test_impossible_cell_offers_the_nearest(recipe):
    with pytest.raises(UsageError, match=r"not 3\.13") as raised:
        cells(recipe, parameters={"lib": "2.1"}, python="3.13")
    assert "--lib 2.1 --python 3.12" in raised.value.fix
    assert "--lib 2.10 --python 3.13" in raised.value.fix


@pytest.mark.parametrize(
    ("text", "platform"),
    [
        ("Linux_AMD64", LINUX_X86_64),
        ("linux/arm64", LINUX_AARCH64),
        ("darwin-aarch64", MACOS_ARM64),
        ("osx-64", MACOS_X86_64),
        ("macosx_x86_64", MACOS_X86_64),
    ],
)
def test_platform_spellings(text, platform):
    assert parse_platform(text) == platform


def test_lists_splice_and_conditions_drop(tmp_path):
    more = """
        [build]
        requires = [
            "{{ pins }}",
            "{% if platform.os == 'macos' %}mac{% endif %}",
            "{% if lib is matching('>=2.9') %}new{% endif %}",
        ]
    """
    (cell,) = felloe("plan", write_recipe(tmp_path, more, releases=RELEASES), "--lib=2.10", "--json").json[
        "cells"
    ]
    assert cell["requires"] == ["a<2", "b==2.10", "new"]


def test_parameter_values_stay_text(tmp_path):
    more = """
        [parameters.word]
        help = "Any text."
        [bazel]
        version = "5.4.1"
        bazelrc = "rc.j2"
        downloads = false
        [build]
        commands = [["echo", "{{ word }}"]]
    """
    loaded = load_recipe(str(write_recipe(tmp_path, more, files={"rc.j2": "build --define=w={{ word }}\n"})))

    def plan_for(word):
        return make_plan(loaded, expand(loaded, Request({"word": word}), Host(LINUX_X86_64)).cells[0])

    plan = plan_for("a, b; $(c) {{ 1 + 1 }} 'd' #e")
    assert plan.spec.build.commands == (("echo", "a, b; $(c) {{ 1 + 1 }} 'd' #e"),)
    assert (
        plan.builder.stage.configuration().splitlines()[-1]
        == r"build --define=w=a,\ b;\ $(c)\ {{\ 1\ +\ 1\ }}\ \'d\'\ \#e"
    )
    with pytest.raises(UsageError, match="line break"):
        plan_for("a\nbuild --run_under=b")


def test_lookup_order_and_extending_the_hidden_recipe(tmp_path):
    own = 'schema = 3\nextends = "labmaze"\n[build]\nrequires = ["{}"]\n'
    write_files(
        tmp_path,
        {"recipes/labmaze/recipe.toml": own.format("here"), "set/labmaze/recipe.toml": own.format("set")},
    )
    (cell,) = felloe("plan", "labmaze", "--json").json["cells"]
    assert (cell["requires"], cell["patches"], cell["proof"]) == (
        ["here"],
        ["unittest-aliases.toml"],
        "not run",
    )
    named = felloe("plan", "labmaze", "--json", env={"FELLOE_RECIPES": tmp_path / "set"})
    assert named.json["cells"][0]["requires"] == ["set"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
    ],
    ids=["bom", "crlf", "cr", "utf-16"],
)
def test_files_as_editors_save_them(tmp_path, save):
    source = f'[[source]]\nurl = "http://127.0.0.1:1/a"\nsha256 = "{"AB" * 32}"'
    files = {"fix.patch": "Ça répare.\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"}
    recipe = write_recipe(
        tmp_path / "l'été à 2", '[[patches]]\nfile = "fix.patch"', head=HEAD, source=source, files=files
    )
    for path in recipe.iterdir():
        path.write_bytes(save(path.read_text()))
    (cell,) = felloe("plan", recipe, "--json").json["cells"]
    assert (cell["source_pin"], cell["patch_reasons"]) == ("ab" * 32, {"fix.patch": "Ça répare."})


def test_plan_writes_nothing_and_hides_credentials(tmp_path):
    remote = ["--remote-cache", "https://me:hunter22@127.0.0.1:1", "--remote-header", "X-Key=sesame-open"]
    result = felloe(
        "plan", "labmaze", "--platform", "all", *remote, "--json", env={"FELLOE_CACHE": tmp_path / "cache"}
    )
    assert len(result.json["cells"]) == 4
    assert "--remote_cache=https://127.0.0.1:1" in result.json["cells"][0]["bazelrc"]
    assert "hunter22" not in result.text
    assert "sesame" not in result.text
    assert not list(tmp_path.iterdir())


@pytest.mark.more
def test_invoke_and_felloe_are_the_same_commands():
    invoke = [Path(sys.executable).with_name("invoke"), "--search-root", ROOT]
    done = subprocess.run([*invoke, "plan", "labmaze", "--python", "3.10"], capture_output=True, text=True)
    assert done.stdout == felloe("plan", "labmaze", "--python", "3.10").out
    assert subprocess.run([*invoke, "plan", "labmaze", "--nope"], capture_output=True).returncode == 2


def test_recipes_says_how_far_each_cell_is_proven():
    (labmaze,) = felloe("recipes", "labmaze", "--json").json["recipes"]
    levels = {cell["platform"]: cell["proof"] for cell in labmaze["cells"] if "3.13" in cell["python"]}
    assert levels == {
        "linux-x86_64": "tested",
        "linux-aarch64": "emulated",
        "macos-arm64": "inspected",
        "macos-x86_64": "inspected",
    }
