"""The arguments that check, retag and repair share: their help, and reading their values."""

import re
from collections.abc import Sequence
from pathlib import Path

from felloe.cli.command import Value
from felloe.errors import UsageError, suggest

WHEEL_HELP = "A wheel, or a folder of wheels."
OUT_HELP = Value("DIR", "The folder to write into. Default: wheelhouse.")
EXCLUDE_HELP = Value(
    "LIBRARY", "A library that another package or the machine supplies, by file name or glob. Repeatable."
)
REQUIRES_HELP = Value(
    "NAME=REQUIREMENT", "Replaces what the wheel requires of NAME; NAME= drops it. Repeatable."
)


def find_wheels(words: Sequence[str]) -> list[Path]:
    """Return the wheels that the words name, each once. A folder stands for the wheels in it."""
    found = []
    for path in map(Path, words):
        if not path.exists():
            nearby = [str(other) for other in sorted(path.parent.glob("*.whl"))][:20]
            fix = (
                suggest(str(path), nearby)
                if nearby
                else "Give the path of a wheel, or of a folder of wheels."
            )
            raise UsageError(f"{path} does not exist.", fix)
        inside = sorted(filter(Path.is_file, path.glob("[!.]*.whl"))) if path.is_dir() else [path]
        if not inside:
            raise UsageError(f"There is no wheel in {path}.", "Give a wheel, or the folder that holds it.")
        found += inside
    return list(dict.fromkeys(found))


def requirement_pairs(words: Sequence[str]) -> list[tuple[str, str]]:
    for word in words:
        if "=" not in word:
            raise UsageError(
                f"--requires {word} has no '='.",
                "Write NAME=REQUIREMENT to replace a requirement, or NAME= to drop it.",
            )
    return [(name.strip(), requirement) for name, _, requirement in (word.partition("=") for word in words)]


def checked_build_number(text: str) -> str:
    if not re.fullmatch(r"\d{1,30}([A-Za-z_.][\w.]{0,30})?", text, re.ASCII):
        raise UsageError(
            f"--build-number cannot be '{text}'.", "Give a whole number. Letters may follow it, as in 2team."
        )
    return text
