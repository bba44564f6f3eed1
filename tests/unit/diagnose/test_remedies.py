"""A remedy, applied to a recipe, does what its printed lines would."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from felloe.diagnose.logs import BLOCK
from felloe.diagnose.remedies import (
    AddBazelFlags,
    AddBuildRequirement,
    AddCompilerFlags,
    AddConfigSetting,
    AddLibrary,
    AddProgram,
    RegenerateCython,
    Remedy,
    SetRecipeKey,
    SetVariable,
)
from felloe.diagnose.wording import BuildContext, describe
from felloe.execution.logs import Heading, Log
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import every_cell
from tests.support.cli import felloe
from tests.support.logs import SAMPLES, causes, following

RECIPE = """
schema = 3
name = "demo"
python = ["3.13"]
platforms = ["linux-x86_64"]
releases = [{ version = "1.0" }]
source = [{ url = "http://127.0.0.1:1/demo.tar.gz" }]
[test]
commands = [["python", "-c", "import demo"]]
[libraries]
conda = ["gmp"]
[build]
requires = [{ value = "delocate", when.os = "macos" }, "setuptools"]
"""
BAZEL = '[bazel]\nversion = "6.5.0"\ntargets = ["//:demo"]\n'
BY_BACKEND, BY_BAZEL = Heading(bazel=False, own_compiler=True), Heading(bazel=True, own_compiler=True)
# These come from reading a source, and from no rule.
FORESEEN = (RegenerateCython("cython>=3"), AddConfigSetting("setup-args", "-Dtests=false"))
MISSING_HEADER = "a.c:1:10: fatal error: openssl/sha.h: No such file or directory\n"
WERROR = "a.c:1:1: error: unused variable 'a' [-Werror=unused-variable]\n"


def loaded_from(text):
    Path("recipe.toml").write_text(text)
    return load_recipe("./recipe.toml")


def plan_of(loaded):
    return make_plan(loaded, next(iter(every_cell(loaded))))


def applied(remedy, text=RECIPE):
    loaded = loaded_from(text)
    return plan_of(replace(loaded, recipe=remedy.apply(loaded.recipe)))


@cache
def offered(heading):
    """Each remedy that a sample gives as a log of felloe's, with the fix that it came with."""
    found = (cause for _, text in SAMPLES for cause in causes(f"{heading}\n{text}"))
    return {remedy: cause.fix for cause in found for remedy in cause.remedies}


@pytest.mark.more
@pytest.mark.parametrize("heading", [BY_BACKEND, BY_BAZEL], ids=["backend", "bazel"])
def test_each_remedy_of_the_rules_plans_as_its_printed_lines_do(heading):
    text = RECIPE + BAZEL * heading.bazel
    context = BuildContext(by_felloe=True, own_compiler=True, bazel=heading.bazel)
    remedies = offered(heading) | {remedy: describe(remedy, context) for remedy in FORESEEN}
    assert {type(remedy) for remedy in remedies} == set(get_args(Remedy))
    for remedy, fix in remedies.items():
        if isinstance(remedy, AddBazelFlags) and not heading.bazel:
            assert applied(remedy).spec == plan_of(loaded_from(text)).spec
            continue
        advice = describe(remedy, context)
        assert advice in fix
        by_remedy, by_reader = applied(remedy, text), plan_of(loaded_from(following(advice, text)))
        assert by_remedy.loaded.recipe == by_reader.loaded.recipe, remedy
        assert by_remedy.spec == by_reader.spec
        assert by_remedy.builder.stage.configuration() == by_reader.builder.stage.configuration()
        assert "delocate" not in by_remedy.requires  # Its condition still holds it back.


@pytest.mark.parametrize(
    "remedy",
    [
        AddLibrary("ldap", ("openldap", "cyrus-sasl")),
        AddProgram("swig", ("swig",)),
        AddBuildRequirement("cython<3"),
        AddCompilerFlags(("-fcommon",)),
        AddCompilerFlags(("-std=legacy",), "fortran"),
        SetVariable("PYTHONUTF8", "1"),
        AddBazelFlags(("--features=-layering_check",)),
        SetRecipeKey("compiler", "minimum_macos", "13.3"),
        *FORESEEN,
    ],
    ids=lambda remedy: remedy.kind,
)
def test_a_remedy_changes_a_copy_once_and_survives_being_stored(remedy):
    recipe = loaded_from(RECIPE + BAZEL).recipe
    once = remedy.apply(recipe)
    assert recipe == loaded_from(RECIPE + BAZEL).recipe != once == remedy.apply(once)
    assert msgspec.json.decode(msgspec.json.encode(remedy), type=type(remedy)) == remedy


@pytest.mark.parametrize(
    ("present", "wanted", "expected"),
    [
        ("Cython>=0.29", "cython<3", ["Cython>=0.29", "cython<3"]),
        ("Cython>=3", "cython<3", ["cython<3"]),
        ("cython==3.0.11", "cython<3", ["cython<3"]),
        ("cython<3", "cython", ["cython<3", "cython"]),
        ("cython<3", "cython>=3", ["cython>=3"]),
        ("numpy>=3", "cython<3", ["numpy>=3", "cython<3"]),
        ("{{ name }}-tools", "cython<3", ["demo-tools", "cython<3"]),
    ],
)
def test_a_bound_replaces_only_one_that_contradicts_it(present, wanted, expected):
    plan = applied(AddBuildRequirement(wanted), RECIPE.replace('"setuptools"', f'"{present}"'))
    assert list(plan.requires) == expected


def test_compiler_flags_follow_the_recipes_own():
    plan = applied(AddCompilerFlags(("-fcommon",), "c"), RECIPE + 'env.CFLAGS = "-O1 -DOWN"\n')
    assert plan.spec.build.env == {"CFLAGS": "-O1 -DOWN -fcommon"}


def test_a_flag_for_bazel_ends_the_bazelrc_as_one_word():
    plan = applied(AddCompilerFlags(("-DA=b #c",), "c++"), RECIPE + BAZEL)
    lines = plan.builder.stage.configuration().splitlines()
    assert lines[-2:] == [r"build --cxxopt=-DA=b\ \#c", r"build --host_cxxopt=-DA=b\ \#c"]


@pytest.mark.parametrize(
    ("heading", "error", "expected"),
    [
        (None, MISSING_HEADER, "Debian and Ubuntu: sudo apt install libssl-dev"),
        (BY_BACKEND, MISSING_HEADER, 'In the recipe, under [libraries], add: conda = ["openssl"]'),
        (Heading(False, own_compiler=False), MISSING_HEADER, "Debian and Ubuntu: sudo apt install"),
        (Heading(False, own_compiler=False), WERROR, "In the recipe, under [build.env], add: CFLAGS"),
        (BY_BAZEL, WERROR, "Build again with: --bazel-flag=--copt=-Wno-error=unused-variable "),
    ],
)
def test_the_heading_of_a_long_log_decides_the_terms(heading, error, expected):
    log = Log(Path("build.log"), heading)
    log.write("compiling one more file\n" * (BLOCK // 10))
    log.write(error)
    assert causes(log.path.read_bytes())[0].fix.startswith(expected)


@pytest.mark.parametrize(
    "error",
    [
        "a.c:1:10: fatal error: frob/widget.h: No such file or directory",
        "Getting requirements to build wheel\nModuleNotFoundError: No module named 'frobnicate'",
    ],
)
def test_an_unknown_name_gets_advice_and_no_remedy(error):
    (cause,) = causes(f"{BY_BACKEND}\n{error}")
    assert "frob" in cause.fix
    assert cause.remedies == ()


def test_explain_gives_remedies_as_json():
    (cause,) = felloe("explain", "-", "--json", stdin=MISSING_HEADER.encode()).json["causes"]
    assert cause["remedies"] == [{"kind": "library", "name": "openssl/sha.h", "conda": ["openssl"]}]
    assert cause["guess"] is False
