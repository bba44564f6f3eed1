"""The labels of other repositories that some targets lead to, as far as the tree's files spell them out."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from felloe.system.syntax import Script, text_in

_LABEL = re.compile(r"(?:@{0,2}//([\w./+-]*))?(?::([\w./+-]+))?")
_EXTERNAL = re.compile(r"@[\w.-]+(//\S*)?")
# The branches of a select() that a build for Linux or macOS may take without being asked.
_TAKEN = re.compile(r"default|linux|mac|osx|darwin|x86_64|k8|arm64|aarch64")
# Bazel downloads the tools of these rules.
_NEEDS_TOOLS = re.compile(r"(cc_)?proto_library|java_\w+")
_NO_PACKAGES = ("conditions", "visibility", "command_line_option")
# Stands for whatever cannot be read off the files.
_UNKNOWN = "@unknown"
_NO_DEPENDENCIES = ("visibility", "default_visibility")


def external_labels(tree: Path, targets: Iterable[str]) -> set[str]:
    """Return the labels of other repositories that targets lead to. `:all` is a package without its tests."""
    found: set[str] = set()
    seen: set[tuple[str, str]] = set()
    pending = [("", target) for target in targets]
    while pending:
        here, label = pending.pop()
        if _EXTERNAL.fullmatch(label):
            found.add(label)
        elif label and (parts := _LABEL.fullmatch(label)):
            package = here if parts[1] is None else parts[1]
            place = (package, parts[2] or package.rpartition("/")[2])
            if place not in seen:
                seen.add(place)
                pending += [(package, text) for text in _mentioned_by(tree, *place)]
    return found


def loads_in(script: Script) -> Iterator[tuple[str, list[str]]]:
    """Each file that a script loads, with the names that it takes from there."""
    for call in filter(_is_load, _calls(script)):
        values = [*call.args, *(keyword.value for keyword in call.keywords)]
        if texts := [str(value.value) for value in values if isinstance(value, ast.Constant)]:
            yield texts[0], texts[1:]


def _mentioned_by(tree: Path, package: str, name: str) -> Iterator[str]:
    if name.endswith(".bzl"):
        yield from _texts(Script(text_in(tree, Path(package, name))).module)
        return
    text = text_in(tree, Path(package, "BUILD.bazel")) or text_in(tree, Path(package, "BUILD"))
    script = Script(text)
    if not script.is_readable or not (
        text or package in _NO_PACKAGES or any((tree / package).glob("BUILD*"))
    ):
        yield _UNKNOWN
    yield from (file for file, _ in loads_in(script))
    rules = [call for call in _calls(script) if not _is_load(call)]
    named = [call for call in rules if _keyword(call, "name") in (name, name.removesuffix(".so"))]
    if not named and (tree / package / name).is_file():
        return
    # A macro may have made the name.
    for call in named or (
        rule for rule in rules if not (_kind(rule).endswith("_test") or _keyword(rule, "testonly"))
    ):
        yield from _texts(call)
    for node in script.module.body:
        if not isinstance(node, ast.Expr):  # Lists that the rules may use.
            yield from _texts(node)


def _texts(node: ast.AST) -> Iterator[str]:
    pending = [node]
    while pending:
        match pending.pop():
            case ast.Constant(value=str(text)):
                yield text
            case ast.keyword(arg=name) if name in _NO_DEPENDENCIES:
                pass
            case ast.Call(func=ast.Name(id="select"), args=[ast.Dict(keys=keys, values=values)]):
                for key, value in zip(keys, values, strict=True):
                    is_taken = not isinstance(key, ast.Constant) or _TAKEN.search(str(key.value))
                    pending += filter(None, (key, value if is_taken else None))
            case other:
                if isinstance(other, ast.Call) and _NEEDS_TOOLS.fullmatch(_kind(other)):
                    yield _UNKNOWN
                pending += ast.iter_child_nodes(other)


def _calls(script: Script) -> list[ast.Call]:
    values = (node.value for node in script.module.body if isinstance(node, ast.Expr))
    return [
        node for value in values for node in ast.walk(value) if isinstance(node, ast.Call) and _is_rule(node)
    ]


def _is_rule(call: ast.Call) -> bool:
    return _is_load(call) or any(keyword.arg == "name" for keyword in call.keywords)


def _is_load(call: ast.Call) -> bool:
    return _kind(call) == "load"


def _kind(call: ast.Call) -> str:
    return getattr(call.func, "id", "") or getattr(call.func, "attr", "")


def _keyword(call: ast.Call, name: str) -> object:
    return next(
        (getattr(keyword.value, "value", None) for keyword in call.keywords if keyword.arg == name), None
    )
