"""The TOML that felloe writes into recipes."""

import re
from collections.abc import Mapping, Sequence

import tomlkit
from tomlkit.items import Array, Item


def toml_value(value: object) -> str:
    """Write a value as TOML, on one line."""
    return _inline(value).as_string()


def toml_key(key: str) -> str:
    return tomlkit.key(key).as_string()


def with_tables_appended(text: str, key: str, tables: Sequence[Mapping[str, object]]) -> str:
    """Append tables to a document's top-level list `key`. Its layout and comments stay."""
    document = tomlkit.parse(text if text.endswith("\n") else text + "\n")
    existing = document.item(key) if key in document else None
    if isinstance(existing, Array):
        existing.extend(map(_inline, tables))
        return document.as_string()
    # They go at the end. tomlkit would gather a list's scattered tables, and part comments from theirs.
    added = tomlkit.aot()
    for table in tables:
        added.append({name: _inline(value) for name, value in table.items()})
    return text.rstrip("\n") + "\n\n" + tomlkit.dumps({key: added})


def _inline(value: object) -> Item:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    # A name from the command line may hold bytes that are not UTF-8, which TOML cannot.
    return tomlkit.item(value.encode(errors="replace").decode() if isinstance(value, str) else value)


def split_at_version(text: str, version: str) -> list[str]:
    """Split a text where it spells a version: not within a longer number, nor at the start of a host."""
    return re.split(rf"(?<!\d)(?<!\d\.)(?<!//){re.escape(version)}(?!\d|\.\d)", text)


def verbatim(text: str) -> str:
    """Return a template that renders as this text."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)


def setting(key: str, value: str | list[str] | list[list[str]]) -> str:
    """Write `key = value` for a table that is rendered, so that text from a source stays text."""
    return f"{key} = {toml_value(_verbatim(value))}"


def _verbatim(value: object) -> object:
    return [_verbatim(item) for item in value] if isinstance(value, list) else verbatim(str(value))


def comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)
