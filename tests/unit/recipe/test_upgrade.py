"""Schema 3's keys, what older schemas become on loading, and `update --schema`."""

import codecs
import shutil
import tomllib
from pathlib import Path

import msgspec
import pytest

from felloe.authoring.migration import migrate_recipe
from felloe.errors import UsageError
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import every_cell
from tests.support.cli import felloe
from tests.support.plain import write_files

HASH = "ab" * 32
BODY = """\
name = "demo"
python = ["3.13"]
platforms = ["linux-x86_64"]
releases = [{ version = "1.0" }]
source = [{ url = "https://example.org/demo.tar.gz" }]
test.commands = [["true"]]
"""
PROGRAM = 'product = "program"\nbuild.artifact = "demo"\n'
# compiler.native, build.network, build.discover_requires and libraries.system.
OPEN = ("system", True, False, ("*",))
CLOSED = ("felloe", False, True, ())


def write(name, schema, text):
    folder = write_files(Path("recipes", name), {"recipe.toml": f"schema = {schema}\n{text}"})
    return folder / "recipe.toml"


def spec_of(name):
    loaded = load_recipe(name)
    return make_plan(loaded, every_cell(loaded)[0]).spec


def settings(spec):
    return spec.compiler.native, spec.build.network, spec.build.discover_requires, spec.libraries.system


@pytest.mark.parametrize("parent", [1, 2, 3])
@pytest.mark.parametrize("child", [1, 2, 3])
def test_the_built_recipe_decides_on_the_sandbox_and_the_first_one_on_the_rest(parent, child):
    write("demo", parent, BODY)
    write("child", child, 'extends = "demo"')
    for name, schema in (("demo", parent), ("child", child)):
        spec = spec_of(name)
        assert (spec.schema, spec.sandbox.enabled) == (3, schema == 3)
        assert settings(spec) == (OPEN if parent == 1 else CLOSED)


def test_a_sandbox_that_is_stated_binds_an_older_child():
    write("demo", 3, BODY + "sandbox.enabled = true")
    write("child", 2, 'extends = "demo"')
    assert spec_of("child").sandbox.enabled


@pytest.mark.parametrize(("recipe", "fragment"), [(2, 3), (3, 2)])
def test_a_fragments_schema_decides_nothing(recipe, fragment):
    write("demo", recipe, BODY + 'include = ["part"]')
    Path("recipes/demo/part.toml").write_text(f"schema = {fragment}")
    assert spec_of("demo").sandbox.enabled == (recipe == 3)


@pytest.mark.parametrize("schema", [1, 2, 3])
def test_an_older_program_has_the_network_and_the_systems_compiler(schema):
    write("demo", schema, BODY + PROGRAM)
    write("child", schema, 'extends = "bazel"')
    assert settings(spec_of("demo"))[:2] == (OPEN if schema < 3 else CLOSED)[:2]
    assert settings(spec_of("child"))[:2] == ("system", schema < 3)


@pytest.mark.parametrize("schema", [1, 2])
@pytest.mark.parametrize(
    ("setting", "key"),
    [
        ("sandbox.enabled = true", "sandbox"),
        ("build.discover_requires = true", "build.discover_requires"),
        ("test.network = true", "test.network"),
    ],
)
def test_a_new_key_is_refused_in_an_older_schema(schema, setting, key):
    write("demo", schema, BODY + setting)
    with pytest.raises(UsageError, match=f": {key}: this key needs schema 3, and this file says {schema}"):
        load_recipe("demo")


@pytest.mark.parametrize("key", ["read", "write"])
@pytest.mark.parametrize(
    "path", ["data", "./data", "", "~other/data", "~/../other", "$HOME/a", "{{ name }}/a"]
)
def test_a_path_of_the_sandbox_is_absolute_or_below_home(key, path):
    write("demo", 3, BODY + f'sandbox.{key} = ["/opt/{{{{ name }}}}", "~/a b", "~"]')
    assert getattr(spec_of("demo").sandbox, key) == ("/opt/demo", "~/a b", "~")
    write("demo", 3, BODY + f'sandbox.{key} = ["{path}"]')
    with pytest.raises(UsageError, match=f"sandbox: {key} has '.*', which is neither absolute nor below ~"):
        spec_of("demo")


@pytest.mark.parametrize(
    "layout",
    [
        "",
        '# Ours.\nbuild.requires = ["a"]  # Why.\ncompiler.gcc = "13.*"',
        'build = { requires = ["a"] }  # Why.\ncompiler = {}',
        '[build]  # Ours.\n# Why.\nrequires = ["a"]\n[ "compiler" ]',
        '[build.env]\nA = """\n[compiler]\nschema = 1\nbuild = {\n"""',
        '[[cases]]\nnotice = "a"\n[build]\n# The second.\n[[cases]]\nnotice = "b"\n',
    ],
    ids=["absent", "dotted", "inline", "headers", "within text", "scattered"],
)
def test_a_rewritten_recipe_keeps_its_plan_and_its_comments(layout):
    path = write("demo", "1  # The first.", BODY + layout)
    before, lines = spec_of("demo"), path.read_text().splitlines()
    assert len(migrate_recipe("demo").keys) == 4
    after = spec_of("demo")
    assert (before.sandbox.enabled, after.sandbox.enabled, settings(after)) == (False, True, OPEN)
    assert msgspec.structs.replace(after, sandbox=before.sandbox) == before
    remaining = iter(path.read_text().splitlines())
    assert next(remaining) == "schema = 3  # The first."
    assert all(line in remaining for line in lines[1:] if "= {" not in line)
    assert path.read_text().count("# Why.") == layout.count("# Why.")


def test_the_command_keeps_line_ends_and_tells_of_the_sandbox():
    path = write("demo", 2, BODY)
    old = codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n")
    path.write_bytes(old)
    felloe("update", "demo", "--schema", "--release=2", code=2)
    assert "now run in the sandbox" in felloe("update", "demo", "--schema").err
    assert path.read_bytes() == old.replace(b"schema = 2", b"schema = 3")
    assert felloe("update", "demo", "--schema", "--json").json["rewritten"] is False


def test_a_child_is_given_only_the_keys_that_it_would_lose():
    write("demo", 1, BODY)
    write("child", 2, 'extends = "demo"')
    write("program", 2, 'extends = "bazel"')
    assert migrate_recipe("child").keys == []
    assert migrate_recipe("program").keys == ["build.network"]


OWN_RELEASE = '[[releases]]\nversion = "2.8.2"\nselected_by.tf = "2.8"\npython = ["3.9"]\n'


@pytest.mark.parametrize(
    ("child", "sha256"),
    [
        (OWN_RELEASE + f'vars.archive_sha256 = "{HASH}"', HASH),
        (OWN_RELEASE + f'[releases.vars]\narchive_sha256 = "{HASH}"\ncxx = "20"', HASH),
        (f'vars.archive_sha256 = "{HASH}"\n' + OWN_RELEASE, HASH),
        (OWN_RELEASE + f'vars = {{ archive_sha256 = "{HASH}" }}\n[[source]]\nurl = "a.zip"', ""),
        (
            OWN_RELEASE
            + f'vars.archive_sha256 = "{HASH}"\n[[source]]\nurl = "a"\nsha256 = "{{{{ archive_sha256 }}}}"',
            HASH,
        ),
    ],
)
def test_a_hash_that_was_given_by_a_variable_moves_to_its_release(child, sha256):
    path = write("child", 1, f'extends = "tensorflow-text"\n{child}')
    assert spec_of("child").source[0].sha256 == sha256
    migrate_recipe("child")
    assert spec_of("child").source[0].sha256 == sha256
    assert tomllib.loads(path.read_text())["releases"][0]["sha256"] == HASH


def test_a_recipe_whose_plan_would_change_is_left_alone():
    path = write("child", 2, f'extends = "bazel"\ncases = [{{ vars.sha256 = "{HASH}" }}]')
    before = path.read_text()
    with pytest.raises(UsageError, match="its source would change") as refusal:
        migrate_recipe("child")
    assert "from vars.sha256 to the sha256 of its release" in refusal.value.fix
    assert path.read_text() == before


@pytest.mark.parametrize("sample", ["1/recipe", "1/released/recipes/labmaze", "2/recipe"])
def test_stored_recipes_can_be_rewritten(sample):
    data = shutil.copytree(Path(__file__).parents[2] / "formats/data" / sample[0], Path(sample[0]))
    recipe = str(data / sample[2:])
    assert migrate_recipe(recipe).rewritten
    assert load_recipe(recipe).recipe.sandbox.enabled
