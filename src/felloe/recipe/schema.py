"""The JSON Schema of recipe.toml: its shape from the model, and its wording from schema.toml."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from felloe.recipe.model import SCHEMA, Recipe, TemplateFile


def recipe_schema() -> dict[str, Any]:
    _, tables = msgspec.json.schema_components([Recipe, TemplateFile])
    files = (Path(__file__).with_name(name) for name in ("schema.toml", "bazel_tables.toml"))
    wording = tomllib.loads("\n".join(file.read_text(encoding="utf-8") for file in files))
    for name, table in tables.items():
        table.pop("description", None)  # A docstring is for those who read the code.
        for key, field in table["properties"].items():
            descriptions = {**wording["shared"], **wording.get(name, {})}
            described = {"description": descriptions[key]} if key in descriptions else {}
            table["properties"][key] = {**described, **_for_toml(field)}
            if name not in ("Condition", "Parameter") and key not in ("include", "releases"):
                _allow_conditions(table["properties"][key])
    for contents in (tables[name]["properties"]["files"] for name in ("Repository", "Module")):
        contents["additionalProperties"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/TemplateFile"}]}
    tables["Location"]["oneOf"] = [{"required": [kind]} for kind in ("url", "pypi", "debian", "git")]
    recipe = tables.pop("Recipe")
    recipe["properties"]["schema"]["enum"] = list(range(1, SCHEMA + 1))
    complete = _take_requirements(recipe, tables)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **recipe,
        "title": "felloe recipe",
        "required": ["schema"],
        # A recipe may have any other key from one that it extends, or from a fragment.
        "if": {"not": {"anyOf": [{"required": ["extends"]}, {"required": ["include"]}]}},
        "then": complete,
        "dependentSchemas": {
            key: {"properties": {"schema": {"minimum": first}}}
            for key, first in (("include", 2), ("release_vars", 2), ("sandbox", 3))
        },
        "$defs": {name: _without_empty_required(table) for name, table in tables.items()},
    }


def _for_toml(field: dict[str, Any]) -> dict[str, Any]:
    """Return a field's schema without null, which TOML lacks, and without an empty default."""
    default = field.pop("default", None)
    options = [option for option in field.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) == 1:
        field = options[0]
    return {**field, "default": default} if default != "" and isinstance(default, str | int) else field


def _allow_conditions(node: Any) -> None:
    """Let each item of each list in a field be written as `{ value = ..., when = ... }`."""
    if not isinstance(node, dict):
        return
    for inner in (node.get("items"), node.get("additionalProperties"), *node.get("anyOf", ())):
        _allow_conditions(inner)
    if item := node.get("items"):
        conditional = {
            "type": "object",
            "properties": {"value": item, "when": {"$ref": "#/$defs/Condition"}},
            "required": ["value"],
            "additionalProperties": False,
        }
        node["items"] = {"anyOf": [item, conditional]}


def _take_requirements(node: dict[str, Any], tables: dict[str, Any]) -> dict[str, Any]:
    """Move out the required keys of the tables that `extends` merges. Those in lists keep theirs."""
    if "$ref" in node:
        node = tables[node["$ref"].rpartition("/")[2]]
    nested = {key: _take_requirements(field, tables) for key, field in node.get("properties", {}).items()}
    values = node.get("additionalProperties")
    found = {
        "required": node.pop("required", None),
        "properties": {key: requirements for key, requirements in nested.items() if requirements},
        "additionalProperties": values and _take_requirements(values, tables),
    }
    return {keyword: value for keyword, value in found.items() if value}


def _without_empty_required(table: dict[str, Any]) -> dict[str, Any]:
    return {keyword: value for keyword, value in table.items() if value != []}
