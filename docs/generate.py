"""Rewrites the parts of docs/ that come from the source. Run it as `./invoke docs`.

Such a part stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from felloe.cli.command import Argument, Command
from felloe.cli.commands import GROUPS, NAMES, load_command
from felloe.cli.help import usage_of
from felloe.cli.overview import FLAGS
from felloe.cli.recipe_flags import RecipeCommand
from felloe.recipe.model import Recipe, TemplateFile
from felloe.recipe.schema import recipe_schema

DOCS = Path(__file__).parent
_PART = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
_schema = cache(recipe_schema)


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(heading), "|" + "---|" * len(heading), *map(line, rows)])


def _row(argument: Argument) -> tuple[str, str]:
    if argument.positional:
        return f"`{argument.metavar}`", argument.help
    return (
        f"`{argument.flag} {argument.metavar}`" if argument.takes_value else f"`{argument.flag}`",
        argument.help,
    )


def _shared_flags(command: Command) -> list[Argument]:
    return [it for it in command.shared if not it.positional] if isinstance(command, RecipeCommand) else []


def _command(command: Command) -> str:
    shared = _shared_flags(command)
    own = [_row(it) for it in command.arguments if it not in shared and it.name != "json"]
    parts = [f"### `{command.name}`", f"`felloe {usage_of(command)}`", command.description]
    if own:
        parts.append(_table(("Argument", "Meaning"), own))
    return "\n\n".join(parts)


def _commands() -> str:
    sections = (
        "\n\n".join([f"## {title}", *(_command(load_command(name)) for name in names)])
        for title, names in GROUPS.items()
    )
    return "\n\n".join(sections)


def _shared() -> str:
    """Return their table, in which flags that the same commands take stand together."""
    takers: dict[tuple[str, str], list[str]] = {}
    for name in NAMES:
        for argument in _shared_flags(load_command(name)):
            takers.setdefault(_row(argument), []).append(f"`{name}`")
    groups: dict[str, list[tuple[str, str]]] = {}
    for row, names in takers.items():
        groups.setdefault(", ".join(names), []).append(row)
    rows = (
        (*row, "The same" if place else names)
        for names, group in groups.items()
        for place, row in enumerate(group)
    )
    return _table(("Flag", "Meaning", "Commands"), rows)


def _overview() -> str:
    rows = []
    for flag in FLAGS:
        names = ", ".join(filter(None, (flag.short, flag.flag)))
        rows.append((f"`{names} {flag.metavar}`" if flag.takes_value else f"`{names}`", flag.help))
    return _table(("In place of a command", "Does"), rows)


def _type_of(field: dict[str, Any]) -> str:
    """A key's type, in TOML's words."""
    if "enum" in field:
        choices = [f"`{choice}`" for choice in field["enum"]]
        return "platforms" if "linux-x86_64" in field["enum"] else ", ".join(choices)
    if "anyOf" in field and "value" in field["anyOf"][-1].get("properties", ()):
        return _type_of(field["anyOf"][0])  # That any list item may have a condition is said once.
    if "anyOf" in field:
        return " or ".join(dict.fromkeys(map(_type_of, field["anyOf"])))
    if field.get("type") == "array":
        return f"list of {_type_of(field['items'])}".replace("of list", "of lists").replace(
            "of table", "of tables"
        )
    return {"string": "text", "integer": "number", "boolean": "boolean"}.get(field.get("type", ""), "table")


@cache
def _required_keys() -> dict[str, list[str]]:
    """Each table's, from the model: the JSON Schema excuses a recipe that extends another from them."""
    _, tables = msgspec.json.schema_components([Recipe, TemplateFile])
    return {name: table["required"] for name, table in tables.items()}


def _keys(table: str) -> str:
    schema, required, rows = _schema(), _required_keys()[table], []
    for key, field in {"Recipe": schema, **schema["$defs"]}[table]["properties"].items():
        is_table = _type_of(field) in ("table", "list of tables") and not key.endswith("vars")
        if key == "when" or (table == "Recipe" and is_table):
            continue  # It has a section of its own.
        meaning = field.get("description", "")
        if key in required:
            meaning += " Required."
        elif "default" in field:
            meaning += f" Default: `{json.dumps(field['default'])}`."
        rows.append((f"`{key}`", _type_of(field), meaning))
    return _table(("Key", "Value", "Meaning"), rows)


def _part(name: str) -> str:
    if name.startswith("keys of "):
        return _keys(name.removeprefix("keys of "))
    return {"commands": _commands, "shared flags": _shared, "overview": _overview}[name]()


def generated() -> dict[Path, str]:
    """What each file with a generated part should hold."""
    pages = {path: path.read_text(encoding="utf-8") for path in sorted(DOCS.rglob("*.md"))}
    files = {
        path: _PART.sub(lambda part: f"{part[1]}{_part(part[2])}\n{part[3]}", text)
        for path, text in pages.items()
        if _PART.search(text)
    }
    return {**files, DOCS / "recipe.schema.json": json.dumps(_schema(), indent=2) + "\n"}


if __name__ == "__main__":
    for path, text in generated().items():
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
            print(f"Rewrote {path.relative_to(DOCS.parent)}")
