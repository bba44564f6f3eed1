"""Recipes as users have them. Samples are never edited.

data/1/released has the recipes of felloe 4fe99e6 and the plans that it made of them, and data/2/released
those of 1c48dae.
"""

import re
import shutil
import tomllib
from pathlib import Path

import pytest
from msgspec import inspect as types

from felloe.errors import UsageError
from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.recipe.document import key_of as key_at
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.recipe.model import Recipe
from felloe.recipe.upgrade import recipe_file
from felloe.targets import LINUX_X86_64
from tests.support.plain import write_files
from tests.support.plans import own_lines_of, snapshot_of

DATA = Path(__file__).with_name("data")
RELEASED = DATA / "1" / "released"
SECOND = DATA / "2" / "released"
TEXT = (RELEASED / "recipes/tensorflow-text/recipe.toml").read_text()
HASH = "ab" * 32


def plans(recipe, **request):
    loaded = load_recipe(str(recipe))
    matrix = expand(loaded, Request(**request), Host(LINUX_X86_64), native="if-needed")
    return [make_plan(loaded, cell) for cell in matrix.cells]


def key_of(line):
    return re.match(r"[^ ]+", line)[0]


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("*/released/plans/*.txt")), ids=lambda path: f"{path.parts[-4]}-{path.stem}"
)
@pytest.mark.more
def test_a_released_recipe_gives_the_plans_that_it_gave(path):
    stored = path.read_text().splitlines()
    keys = {key_of(line[2:]) for line in stored if line.startswith("+ ")}

    def lines_of(plan):
        """Less the defaults of keys that the format has gained since."""
        return [line for line in own_lines_of(plan) if key_of(line) in keys]

    assert snapshot_of(path.parents[1] / "recipes" / path.stem, lines_of).splitlines() == stored


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("*/released/recipes/*/recipe.toml")), ids=lambda path: path.parent.name
)
def test_a_released_recipe_is_unconfined_and_has_its_own_fragments(path):
    loaded = load_recipe(str(path))
    assert not loaded.recipe.sandbox.enabled
    assert all(file.path.is_relative_to(path.parents[1]) for file in loaded.merged.files)


def outcome(parent, child, schema, **request):
    """What variables decide in each cell. The bundled recipes are free to gain patches and flags."""
    write_files(Path("child"), {"recipe.toml": f"schema = {schema}\nextends = '{parent}'\n{child}"})
    decided = r"source|framework|compiler|tools|(build|repair|test)\.requires"
    decided += r"|bazel\.(version|accepts)|.*(-std=|_ABI=|OWN)"
    try:
        found = plans("child", **request)
    except UsageError as error:
        return error.message.rpartition(": ")[2]
    # Within the range that it accepts, which stays, the fragment may come to prefer a newer Bazel.
    decided = decided if "vars = { bazel_version" in child else decided.replace("version|accepts", "accepts")
    return {plan.title: [line for line in own_lines_of(plan) if re.match(decided, line)] for plan in found}


def assert_as_before(name, child, **request):
    """A child of a bundled recipe plans as it did with each release whose schema it can have."""
    for schema, released in ((2, SECOND), (1, RELEASED)):
        before = outcome(released / "recipes" / name, child, schema, **request)
        assert outcome(name, child, schema, **request) == before
    return before


OWN_RELEASE = f"""
[[releases]]
version = "2.8.2"
selected_by.tf = "2.8"
python = ["3.9", "3.11"]
vars = {{ bazel_version = "4.2.3", tf_x86 = "4", tf_apple = "0", tf_arm = "", archive_sha256 = "{HASH}" }}
"""
EVERY_VARIABLE = f"""
[vars]
minor = "2.9"
same_minor = ">=2"
archive_sha256 = "{HASH}"
cxx = "20"
abi = "2"
gcc = "11.*"
minimum_macos = "13.0"
pins = ["numpy<1.24", "six"]
hub = ["tensorflow-hub==0.12.0"]
apple = "own-apple"
arm = "own-arm"
bazel_version = "7.0.0"
tf_x86 = "9"
tf_apple = "9"
tf_arm = ""
distribution = "own"
published = "9"
"""
CHILDREN = {
    "variables": EVERY_VARIABLE.replace('minor = "2.9"\n', ""),
    "one case": '[[cases]]\nvars.distribution = "tensorflow-gpu"',
    "variables in a case": "[[cases]]\n" + EVERY_VARIABLE.replace("[vars]", "[cases.vars]"),
    "a copy of the cases": TEXT[TEXT.index("[[cases]]") : TEXT.index("[[source]]")].replace("<3.20", "<3.19"),
    "a copy of the releases": TEXT[TEXT.index("[[releases]]") : TEXT.index("[[cases]]")].replace(
        "6.5.0", "6.6.0"
    ),
    "a source without a hash": '[[source]]\nurl = "https://example.org/{{ release }}.zip"',
    "a source with the hash": '[[source]]\nurl = "a.zip"\nsha256 = "{{ archive_sha256 }}"',
    "names of its own": '[vars]\nsha256 = "a"\npatch = "b"\n[build]\nrequires = ["{{ sha256 ~ patch }}"]',
}


def test_the_children_set_every_variable_that_the_released_recipe_had():
    recipe = tomllib.loads(TEXT)
    tables = [recipe, *recipe["releases"], *recipe["cases"]]
    names = {name for table in tables for name in table.get("vars", ())}
    assert set(tomllib.loads(EVERY_VARIABLE)["vars"]) == names


@pytest.mark.parametrize("child", CHILDREN.values(), ids=CHILDREN)
@pytest.mark.more
def test_a_child_of_tensorflow_text_plans_as_it_did(child):
    request = {"parameters": {"tf": "2.8,2.11,2.16"}, "python": "3.9", "platform": "all"}
    assert len(assert_as_before("tensorflow-text", child, **request)) == 12


@pytest.mark.parametrize(
    "child",
    [OWN_RELEASE, EVERY_VARIABLE.replace('"2.9"', '"2.8"') + OWN_RELEASE.partition("vars =")[0]],
    ids=["with variables", "variables at the top"],
)
@pytest.mark.parametrize("tf", ["2.8", "2.8.4"])
def test_a_child_with_releases_of_its_own_plans_as_it_did(child, tf):
    request = {"parameters": {"tf": tf}, "python": "all", "platform": "linux-x86_64,macos-arm64"}
    assert assert_as_before("tensorflow-text", child, **request)


def test_a_childs_copy_of_the_bazelrc_is_the_one_used():
    Path("child").mkdir()
    with open(shutil.copy(RELEASED / "recipes/tensorflow-text/bazelrc.j2", "child"), "a") as copy:
        copy.write("build --copt=-DOWN={{ minor }}\n")
    (lines,) = assert_as_before("tensorflow-text", "", parameters={"tf": "2.13"}).values()
    assert "bazelrc: build --copt=-DOWN=2.13" in lines


@pytest.mark.parametrize(
    ("name", "child"),
    [
        ("bazel", f'vars = {{ gcc = "14", sha256 = "{HASH}" }}'),
        ("bazel", f'releases = [{{ version = "6.6.0", vars.sha256 = "{HASH}" }}]'),
        ("bazel", f'vars.sha256 = "{HASH}"\nreleases = [{{ version = "6.6.0" }}]'),
        ("bazel", 'vars.conda = ["openjdk 17.*"]\ncases = []'),
        ("labmaze", 'releases = [{ version = "1.0.6", python = ["3.14"] }]'),
    ],
)
def test_a_child_of_another_recipe_plans_as_it_did(name, child):
    assert len(assert_as_before(name, child, platform="all")) == 4


def test_schema_2():
    linux, newer, mac = plans(DATA / "2" / "recipe", python="all", platform="linux-x86_64,macos-arm64")
    assert [plan.cell.python for plan in (linux, newer, mac)] == ["3.9", "3.10", "3.9"]
    assert linux.requires == ("tensorflow>=2.8,<2.9", "setuptools", "shared<1", "own<3", "numpy<2")
    assert mac.spec.build.requires == ("setuptools", "shared<1", "mac<2", "own<3", "numpy<2")
    assert linux.spec.test.commands == (("check", "--native", "3"),)
    assert mac.spec.test.commands == (("check", "3"), ("otool",))
    (source,) = linux.spec.source
    assert (source.url, source.sha256[:8]) == ("https://example.org/1.2/sample-1.2.3.tar.gz", "e3b0c442")
    assert linux.spec.bazel.repositories["headers"].files == {"BUILD": "# Python 3, Bazel 4.2, plain\n"}
    assert ([patch.name for patch in linux.patches], linux.spec.tools.conda) == (["shared.patch"], ("make",))


def keys_in(info, place=()):
    """The place of every key of the model. 0 stands for an item of a list, and "NAME" for one of a table."""
    if isinstance(info, types.StructType):
        for field in info.fields:
            yield (*place, field.encode_name)
            yield from keys_in(field.type, (*place, field.encode_name))
    elif isinstance(info, types.VarTupleType):
        yield from keys_in(info.item_type, (*place, 0))
    elif isinstance(info, types.DictType):
        yield from keys_in(info.value_type, (*place, "NAME"))
    elif isinstance(info, types.UnionType):
        for option in info.types:
            yield from keys_in(option, place)


def test_schema_2_has_just_the_keys_that_it_was_released_with():
    """A key that the model gains must be named in recipe/upgrade.py, or an older file could use it."""

    def is_accepted(place):
        table = ""
        for part in reversed(place):
            table = [table] if part == 0 else {part: table}
        try:
            return recipe_file(Path("recipe.toml"), {**table, "schema": 2})
        except UsageError:
            return False

    accepted = {key_at(place) for place in keys_in(types.type_info(Recipe)) if is_accepted(place)}
    assert accepted == set((DATA / "2" / "keys.txt").read_text().split())
