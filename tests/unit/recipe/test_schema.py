import json
import tomllib

import pytest
from jsonschema import Draft202012Validator

from felloe.recipe.lookup import bundled_folder
from felloe.recipe.schema import recipe_schema
from tests.support.cli import ROOT, felloe

SCHEMA = recipe_schema()
LEAST = {
    "schema": 1,
    "name": "demo",
    "python": ["3.13"],
    "releases": [{"version": "1.0"}],
    "source": [{"pypi": "demo==1.0"}],
    "test": {"commands": [["true"]]},
}
CHILD = {"schema": 1, "extends": "demo"}


def errors(document):
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(document)]


@pytest.mark.more
def test_the_committed_schema_is_current():
    committed = json.loads((ROOT / "docs" / "recipe.schema.json").read_text())
    assert felloe("schema").json == committed, "Run: ./invoke docs"
    Draft202012Validator.check_schema(committed)


def test_every_key_is_described():
    tables = {"Recipe": SCHEMA, **SCHEMA["$defs"]}
    fields = {
        f"{name}.{key}": it for name, table in tables.items() for key, it in table["properties"].items()
    }
    assert [key for key, field in fields.items() if not field.get("description")] == [], "See schema.toml."


@pytest.mark.parametrize(
    "path",
    [*sorted(bundled_folder().glob("*/recipe.toml")), ROOT / "tests/formats/data/2/recipe/recipe.toml"],
    ids=lambda path: path.parent.name,
)
def test_bundled_recipes_are_valid(path):
    assert errors(tomllib.loads(path.read_text())) == []


@pytest.mark.parametrize(
    "partial",
    [{"bazel": {"downloads": False}}, {"test": {"timeout": 5}}, {"parameters": {"tf": {"default": "2"}}}],
)
def test_only_a_recipe_that_extends_another_may_leave_keys_out(partial):
    assert errors(LEAST) == []
    assert errors({**CHILD, **partial}) == []
    assert errors({**LEAST, **partial})


@pytest.mark.parametrize(
    "document",
    [
        {"schema": 1},
        {"extends": "demo"},
        {**LEAST, "schema": 4},
        {**LEAST, "schema": 2, "sandbox": {"enabled": False}},
        {**LEAST, "include": ["common"]},
        {**LEAST, "schema": 2, "tools": {"conda": [{"value": 1}]}},
        {**LEAST, "schema": 2, "releases": [{"value": {"version": "1.0"}}]},
        {**LEAST, "sumary": ""},
        {**LEAST, "python": [3.1]},
        {**LEAST, "platforms": ["windows"]},
        {**LEAST, "source": [{"url": "a", "git": "b"}]},
        {**LEAST, "patches": [{"file": "a", "when": {"os": "darwin"}}]},
        {**CHILD, "releases": [{}]},
        {**CHILD, "bazel": {"target": []}},
    ],
)
def test_a_wrong_recipe_is_invalid(document):
    assert errors(document)
