"""A recipe file as a tree of TOML values, and the places within it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A place in a TOML document: the keys of tables and the positions in lists that lead to it.
Place = tuple[str | int, ...]


@dataclass(frozen=True)
class RecipeFile:
    """One file of a recipe. `table` is upgraded, and `schema` is the one that it was written in."""

    path: Path
    schema: int
    table: dict[str, Any]
    is_fragment: bool = False


def key_of(place: Place) -> str:
    """A place as messages write it: `source[0].url`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")


def walk(value: object, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Every value of a document, each before those inside it."""
    yield place, value
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, (*place, part))


def is_conditional(item: object) -> bool:
    """Whether a list item is written as `{ value = ..., when = ... }`."""
    return isinstance(item, dict) and "value" in item


def is_template_file(place: Place, value: object) -> bool:
    """Whether a repository's file is written as `{ template = ... }`."""
    match place:
        case ("bazel", "repositories" | "modules", _, "files", _):
            return isinstance(value, dict) and "template" in value
    return False
