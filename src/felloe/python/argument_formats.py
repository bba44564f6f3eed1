"""Formats of PyArg_ParseTuple and its kin that a newer Python broke. Their modules compile and import."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from felloe.versions import version_order
from felloe.wheels.contents import binary_members, read_member
from felloe.wheels.zip.archive import Archive

_CALL = re.compile(
    r"\b(?P<function>PyArg_Parse(?:Tuple(?:AndKeywords)?)?|Py_BuildValue)\s*\([\w\s,]*(?:\(char ?\*\)\s*)?"
    r'"(?P<format>(?P<units>[A-Za-z#*!&|$()\[\]{} ,]*)(?:[:;][^"\\\n]*)?)"(?P<arguments>[^;{]*)'
)
_COMMENT_OR_TEXT = re.compile(r"""/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\\n])*"|'"')""", re.DOTALL)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
_INTEGER = r"int|long|unsigned(?!\s+long)|\w*size_t"
# A shorter text is in most binaries by chance.
_TELLING_LENGTH = 4


@dataclass(frozen=True)
class _Call:
    """`only_with` is the function that a binary imports if the call is broken, where that tells."""

    place: str
    format: str
    fault: str
    only_with: str = ""


def broken_calls(sources: Iterable[Path], wheel: Path, python: str) -> list[str]:
    """Return a sentence for each call in the compiled files that is in the wheel and cannot work."""
    version = version_order(python)
    calls = [call for source in sorted(set(sources)) for call in _suspects(source, version)]
    found = set()
    with Archive(wheel) as archive:
        for member in binary_members(archive) if calls else ():
            imports = {name for binary in read_member(archive, member) for name in binary.slice.imports}
            with archive.mapped(member) as data:
                found |= {
                    call
                    for call in calls
                    if data.find(f"{call.format}\0".encode()) >= 0 and _is_bound(call.only_with, imports)
                }
    return [f'{call.place}: "{call.format}" {call.fault}.' for call in calls if call in found]


def _is_bound(function: str, imports: set[str]) -> bool:
    # PY_SSIZE_T_CLEAN renames the function. Where a binary has both, the call may be to either.
    return not function or (function in imports and f"_{function}_SizeT" not in imports)


def _suspects(source: Path, version: tuple[int, ...]) -> Iterator[_Call]:
    text = source.read_text(encoding="utf-8", errors="replace")
    if not any(re.search("[uZ#]", call["units"]) for call in _CALL.finditer(text)):
        return
    text = _COMMENT_OR_TEXT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    for call in _CALL.finditer(text):
        function, units = call["function"], call["units"]
        parses, only_with = function.startswith("PyArg"), ""
        if parses and version >= (3, 12) and re.search("[uZ]", units):
            fault = "has a unit that Python 3.12 removed"
        elif "#" in units and (3, 10) <= version < (3, 13):
            fault, only_with = "needs PY_SSIZE_T_CLEAN since Python 3.10", function
        elif "#" in units and parses and version >= (3, 13) and _has_int_length(call):
            fault = "writes a Py_ssize_t into an int since Python 3.13"
        else:
            continue
        before = text[: call.start()]
        directives = _CONDITIONAL.findall(before)
        may_be_left_out = directives.count("if") > directives.count("endif")
        if not may_be_left_out or len(call["format"]) >= _TELLING_LENGTH:
            line = before.count("\n") + 1
            yield _Call(f"{source.name}, line {line}", call["format"], fault, only_with)


def _has_int_length(call: re.Match[str]) -> bool:
    """With PY_SSIZE_T_CLEAN, an `int` was as wrong before, and upstream's own wheels live with it."""
    if "PY_SSIZE_T_CLEAN" in call.string:
        return False
    arguments = call["arguments"].split(",")[2 if call["function"].endswith("Keywords") else 1 :]
    # Each of these characters takes one argument.
    takers = re.findall(r"[A-Za-z#!&]", call["units"])
    lengths = (argument for taker, argument in zip(takers, arguments, strict=False) if taker == "#")
    function = call.string[: call.start()].rpartition("\n}")[2]
    for length in filter(None, (re.match(r"\s*&\s*(\w+)\s*(?:\)|$)", argument) for argument in lengths)):
        types = re.findall(rf"\b({_INTEGER})\b[^;(){{}}]*\b{length[1]}\b", function)
        if types and set(types) <= {"int", "unsigned"}:
            return True
    return False
