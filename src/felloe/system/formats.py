"""Reads the files that people write and store, as their editors save them."""

import json
import re
import shlex
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect

from felloe import __version__
from felloe.errors import UsageError, suggest

MAX_TEXT_BYTES = 1 << 20
_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})( |$)|^={7}$", re.MULTILINE)
_WRONG_FILE = "Check that it is the right file."
# msgspec's words, and those of someone who writes TOML.
_PLAIN_WORDS = {
    "Object missing required field": "missing key",
    "Invalid enum value": "unknown value",
    "`str`": "text in quotes",
    "`array`": "a list",
    "`object`": "a table",
    "`int`": "a whole number",
    "`bool`": "true or false",
    "`": "'",
}

Model = TypeVar("Model")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read a file's text, with Unix line ends.

    Only Unicode is read. Which code page a file is in can only be guessed, and a wrong guess would go
    into a patch or a wheel unseen.
    """
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its name and folder.") from None
    if len(content) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit >> 20} MiB.", _WRONG_FILE)
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise UsageError(
            f"{path}: line {line} is not {error.encoding.upper()}.", "Save the file as UTF-8."
        ) from None
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


class _Decimal:
    """A TOML float as it was written, since 3.10 and 3.1 are the same number."""

    def __init__(self, written: str) -> None:
        self.written = written


def read_toml(path: Path, limit: int = MAX_TEXT_BYTES, fix: str = "") -> dict[str, Any]:
    """Read a TOML file. `fix` is the advice for a damaged file that people do not write by hand."""
    text = read_text(path, limit)
    try:
        table = tomllib.loads(text, parse_float=_Decimal)
        _refuse_decimals(table, path, "", fix)
    except tomllib.TOMLDecodeError as error:
        if marker := _CONFLICT_MARKER.search(text):
            line = text.count("\n", 0, marker.start()) + 1
            raise UsageError(
                f"{path} has merge-conflict markers, from line {line}.",
                "Resolve the conflict, or take one side whole: "
                + shlex.join(["git", "checkout", "--ours", "--", str(path)]),
            ) from None
        raise UsageError(f"{path} is not valid TOML: {error}.", fix or _toml_fix(text, str(error))) from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.", fix or _WRONG_FILE) from None
    except ValueError:
        raise UsageError(f"{path} holds a number that is too long to read.", fix or _WRONG_FILE) from None
    return table


def _toml_fix(text: str, problem: str) -> str:
    """Advise on a syntax error. Text pasted from a page brings characters that only look right."""
    if at := re.search(r"at line (\d+), column (\d+)", problem):
        line = text.split("\n")[int(at[1]) - 1]
        if line.startswith("```"):
            return "Remove the ``` lines, which came with the text from a page."
        character = line[int(at[2]) - 1 :][:1]
        if not character.isascii():
            name = unicodedata.name(character, "character").lower()
            return f"That is a {name} (U+{ord(character):04X}). Type plain spaces and straight quotes."
    if "overwrite" in problem or "twice" in problem:
        return "A key or table may stand only once. Remove one, or join them."
    if "Unescaped" in problem or "hex value" in problem:
        return "Double each backslash, or put the text in 'single quotes'."
    return "Correct that place. Text, versions included, goes in straight quotes."


def _refuse_decimals(value: object, path: Path, key: str, fix: str) -> None:
    if isinstance(value, _Decimal):
        raise UsageError(
            f"{path}: {key} is the number {value.written}, and as a number 3.10 would be 3.1.",
            fix or f'Put it in quotes: "{value.written}". Sizes and times are whole numbers.',
        )
    if isinstance(value, dict):
        for name, item in value.items():
            _refuse_decimals(item, path, f"{key}.{name}" if key else name, fix)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            _refuse_decimals(item, path, f"{key}[{number}]", fix)


def require_schema(document: object, newest: int, kind: str, origin: object, fix: str = "") -> None:
    """Check the format's version before anything else, as a newer format may have any keys."""
    schema = document.get("schema") if isinstance(document, dict) else None
    if isinstance(schema, str) and schema.isdecimal():
        raise UsageError(f"{origin}: schema is in quotes.", fix or f"Write it as: schema = {schema}")
    if type(schema) is not int or schema < 1:
        problem = f"{origin}: schema is missing or wrong." if document else f"{origin} is empty."
        raise UsageError(problem, fix or f"A {kind} begins with: schema = {newest}")
    if schema > newest:
        raise UsageError(
            f"{origin} is a {kind} of schema {schema}, and felloe {__version__} knows up to {newest}.",
            "Upgrade felloe.",
        )


def convert(document: object, model: type[Model], origin: object, fix: str = "") -> Model:
    """Validate into a model. An error names the file and the key, and for an unknown key the nearest ones.

    `fix` is the advice for a damaged file that people do not write by hand.
    """
    try:
        return msgspec.convert(document, model)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `")
    key = where.rpartition("$")[2].strip("`").lstrip(".")
    prefix = f"{origin}: {key}: " if key else f"{origin}: "
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        raise UsageError(
            f"{prefix}unknown key '{unknown[1]}'.", fix or suggest(unknown[1], _keys_at(model, key))
        )
    advice = "Add it." if problem.startswith("Object missing") else "Correct it."
    if problem.startswith("Invalid enum value") and (choices := _choices_at(model, key)):
        advice = suggest(problem.rpartition(" ")[2].strip("'"), choices)
    for theirs, ours in _PLAIN_WORDS.items():
        problem = problem.replace(theirs, ours)
    raise UsageError(
        f"{prefix}{problem}.", fix or f"{advice} `felloe schema` describes each key of a recipe."
    )


def _keys_at(model: type, key: str) -> list[str]:
    return [field.encode_name for info in _types_at(model, key) for field in getattr(info, "fields", ())]


def _choices_at(model: type, key: str) -> list[str]:
    return [str(value) for info in _types_at(model, key) for value in getattr(info, "values", ())]


def _types_at(model: type, key: str) -> list[Any]:
    """Return the types that may stand at a key such as `source[0].when`."""
    found = _options(msgspec.inspect.type_info(model))
    for part in re.findall(r"\[[^\]]*\]|[^.\[]+", key):
        if part.startswith("["):
            inner = [getattr(info, "item_type", None) or getattr(info, "value_type", None) for info in found]
        else:
            inner = [
                field.type
                for info in found
                for field in getattr(info, "fields", ())
                if field.encode_name == part
            ]
        found = [option for info in inner for option in _options(info)]
    return found


def _options(info: Any) -> list[Any]:
    if isinstance(info, msgspec.inspect.Metadata):
        return _options(info.type)
    if isinstance(info, msgspec.inspect.UnionType):
        return [option for member in info.types for option in _options(member)]
    return [info]
