"""Reads Starlark and setup.py as syntax. Nothing is run, so only what is spelled out is seen."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_MAX_FILE_BYTES = 4 << 20
_MAX_VALUE_LENGTH = 10_000

Value = str | int | list[str] | None


def text_in(tree: Path, name: str | Path) -> str:
    """Read a file of the tree; empty if it is absent, huge, or a link to somewhere else."""
    path = tree / name
    try:
        if path.resolve().is_relative_to(tree.resolve()) and path.stat().st_size <= _MAX_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError, RuntimeError):
        pass
    return ""


@dataclass(frozen=True)
class Call:
    """A call, with those of its arguments that are spelled out."""

    function: str
    first: str
    keywords: dict[str, Value]

    def text(self, keyword: str) -> str:
        value = self.keywords.get(keyword)
        return value if isinstance(value, str) else ""

    def texts(self, keyword: str) -> list[str]:
        value = self.keywords.get(keyword)
        return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


class Script:
    """A parsed setup.py or Starlark file. Starlark is so nearly Python that Python's parser reads it."""

    def __init__(self, text: str) -> None:
        self.is_readable = True
        try:
            with warnings.catch_warnings(action="ignore"):
                self.module = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.module, self.is_readable = ast.parse(""), False
        self.constants: dict[str, Value] = {}
        for node in ast.walk(self.module):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                self.constants.setdefault(node.targets[0].id, self._value(node.value))

    def strings(self) -> Iterator[str]:
        for node in ast.walk(self.module):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value

    def calls(self) -> Iterator[Call]:
        nodes = (node for node in ast.walk(self.module) if isinstance(node, ast.Call))
        for node in sorted(nodes, key=lambda node: node.lineno):
            function, first = _name_of(node.func), self._value(node.args[0]) if node.args else None
            if function in ("maybe", "_maybe") and node.args:
                function = _name_of(node.args[0])
            keywords = {word.arg: self._value(word.value) for word in node.keywords if word.arg}
            yield Call(function, first if isinstance(first, str) else "", keywords)

    def _value(self, node: ast.expr, depth: int = 0) -> Value:
        def of(part: ast.expr) -> Value:
            return self._value(part, depth + 1) if depth < 50 else None

        value: Value = None
        match node:
            case ast.Constant(value=str() | int() as constant):
                value = constant
            case ast.Name(id=name):
                value = self.constants.get(name)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                value = [text for text in map(of, items) if isinstance(text, str)]
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                match of(left), of(right):
                    case str(start), str(end):
                        value = start + end
                    case list(head), list(tail):
                        value = head + tail
            case ast.BinOp(left=left, op=ast.Mod(), right=right):
                value = _filled(of(left), "%s", of(right))
            case ast.Call(func=ast.Attribute(value=left, attr="format"), args=items, keywords=[]):
                value = _filled(of(left), "{}", of(ast.List(items)))
        return None if isinstance(value, str | list) and len(value) > _MAX_VALUE_LENGTH else value


def _name_of(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _filled(pattern: Value, slot: str, given: Value) -> str | None:
    values = [given] if isinstance(given, str) else given
    if not (isinstance(pattern, str) and isinstance(values, list) and pattern.count(slot) == len(values)):
        return None
    return "".join(part + value for part, value in zip(pattern.split(slot), [*values, ""], strict=True))
