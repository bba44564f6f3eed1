"""Rewrites a wheel's Requires-Dist lines."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from felloe.errors import UsageError
from felloe.wheels.metadata import Headers
from felloe.wheels.names import canonical

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_EXTRA = re.compile(r"""\bextra\s*==\s*['"]([^'"]+)['"]|['"]([^'"]+)['"]\s*==\s*extra\b""")


def name_of(line: str) -> str:
    """Return the project that a line names, even if the line is no valid requirement."""
    match = _NAME.match(line)
    return canonical(match[0]) if match else ""


def extras_of(line: str) -> list[str]:
    """Return the extras of the wheel under which a line applies."""
    return [left or right for left, right in _EXTRA.findall(line)]


def rewrite_requirements(metadata: Headers, requires: Sequence[tuple[str, str]]) -> Headers:
    """Replace every line for each NAME by that NAME's requirements; an empty one adds nothing.

    What was wanted only under an extra stays under it, unless the new requirements name an extra themselves.
    """
    replacements: dict[str, list[str]] = {}
    for name, text in requires:
        _validate(name, text.strip())
        replacements.setdefault(canonical(name), []).extend(filter(None, [text.strip()]))
    old = metadata.all("Requires-Dist")
    lines = []
    for line in old:
        new = replacements.get(name_of(line))
        if new is None:
            lines.append(line)
        elif extras_of(line) and not any(map(extras_of, new)):
            lines += [_under(extra, text) for extra in extras_of(line) for text in new]
        else:
            lines += new
    present = set(map(name_of, old))
    lines += [text for name, new in replacements.items() if name not in present for text in new]
    metadata = metadata.with_all("Requires-Dist", dict.fromkeys(lines))
    provided = metadata.all("Provides-Extra")
    named = {extra for new in replacements.values() for text in new for extra in extras_of(text)}
    undeclared = sorted(set(map(canonical, named)) - set(map(canonical, provided)))
    return metadata.with_all("Provides-Extra", [*provided, *undeclared]) if undeclared else metadata


def _validate(name: str, text: str) -> None:
    fix = "Write NAME=REQUIREMENT, as in 'numpy=numpy>=1.23,<2'; NAME= drops it."
    if not _NAME.fullmatch(name):
        raise UsageError(f"'{name}' is not the name of a distribution.", fix)
    try:
        if text:
            _parse(text)
    except ValueError as error:
        raise UsageError(f"'{text}' is not a requirement: {str(error).splitlines()[0]}.", fix) from None
    if not text.isprintable():
        raise UsageError(f"The requirement for {name} must be on one line.", fix)


def _under(extra: str, text: str) -> str:
    requirement = _parse(text)
    marker, requirement.marker = requirement.marker, None
    condition = f"({marker}) and " if marker else ""
    return f'{requirement} ; {condition}extra == "{extra}"'


def _parse(text: str) -> "Requirement":
    # Slow to import, and a retag without --requires does without it.
    from packaging.requirements import Requirement

    return Requirement(text)
