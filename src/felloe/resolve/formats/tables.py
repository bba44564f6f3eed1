"""Reads the TOML files of other tools."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from felloe.errors import UsageError
from felloe.resolve.formats.pip import MAX_FILE_BYTES
from felloe.resolve.requirements import Table
from felloe.system.formats import read_text


def read_table(path: Path) -> Table:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        if "\n<<<<<<< " in f"\n{text}":
            raise UsageError(f"{path} has merge-conflict markers.", "Resolve the conflict.") from None
        raise UsageError(f"{path} is not valid TOML: {error}.", "Correct that place.") from None


def table_beside(path: Path, name: str = "pyproject.toml") -> Table:
    """Return the table of another file in a file's folder; an empty one if there is none."""
    return read_table(path.with_name(name)) if path.with_name(name).is_file() else {}


@contextmanager
def as_damage_of(path: Path) -> Iterator[None]:
    """Report a key that is absent or of the wrong type as a fault of the file."""
    fix = "Correct it, or have its own tool write it again."
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{path} is not valid: the key {error} is missing.", fix) from None
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid: {str(error).partition(chr(10))[0]}.", fix) from None
