"""felloe.lock: the exact files behind each request."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from felloe.store import schema1
from felloe.store.requests import Request
from felloe.system.files import write_users_file
from felloe.system.formats import convert, read_toml, require_schema

SCHEMA = 3
LOCK_NAME = "felloe.lock"
_MAX_LOCK_BYTES = 64 << 20
_FileName = Annotated[str, msgspec.Meta(pattern=r"^[^/\x00]*$")]
_Field = str | bool | int | list[str] | dict[str, str]

# A group's kind, and its request as JSON.
Key = tuple[str, str]


class Pin(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One exact file, or commit. It holds no secret, and not the address of the usual index."""

    name: str = ""
    version: str = ""
    build: str = ""
    subdir: str = ""
    file: _FileName = ""
    sha256: Annotated[str, msgspec.Meta(pattern="^([0-9a-fA-F]{64})?$")] = ""
    commit: Annotated[str, msgspec.Meta(pattern="^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})?$")] = ""
    # Where `file` is one that felloe made of a download: the sha256 of that download.
    received: Annotated[str, msgspec.Meta(pattern="^([0-9a-f]{64})?$")] = ""
    urls: tuple[str, ...] = ()
    # In a set of requirements: the packages that require this one.
    needed_by: tuple[str, ...] = ()
    # In a set: what the file is, unless it is the wheel or sdist that is taken. See resolve/pinning.py.
    role: Literal["", "other", "archive", "git", "folder", "project"] = ""
    # In a set: the index that the package is tied to, unless that is one that serves all packages.
    index: str = ""

    def __post_init__(self) -> None:
        if not (self.sha256 or self.commit):
            raise ValueError("a pin needs a sha256 or a commit")
        msgspec.structs.force_setattr(self, "sha256", self.sha256.lower())
        msgspec.structs.force_setattr(self, "commit", self.commit.lower())


class PinGroup(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The answer to one request. A request of schema 1 is text, and is kept as it is."""

    kind: str
    request: dict[str, _Field] | str
    files: tuple[Pin, ...]
    # An answer that is no file, such as the remedies that a build needed.
    facts: tuple[dict[str, _Field], ...] = ()

    @property
    def key(self) -> Key:
        return _key(self.kind, self.request)


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    """A whole lock file."""

    schema: int
    pins: tuple[PinGroup, ...] = ()


def keys_of(request: Request) -> Iterator[Key]:
    """The keys that an answer to this request may stand under, its own first."""
    for equivalent in request.equivalents():
        yield _key(request.KIND, equivalent.fields())
        if text := schema1.text_of(equivalent):
            yield _key(request.KIND, text)


def answer_in(groups: Mapping[Key, PinGroup], request: Request) -> PinGroup | None:
    return next((groups[key] for key in keys_of(request) if key in groups), None)


def read_lock(path: Path) -> dict[Key, PinGroup]:
    """Its groups. An absent or empty file has none."""
    fix = (
        f"Restore it (git checkout -- {shlex.quote(str(path))}), or delete it and the next build will choose "
        "its pins anew."
    )
    if not (document := read_toml(path, _MAX_LOCK_BYTES, fix) if path.exists() else {}):
        return {}
    require_schema(document, SCHEMA, "lock file", path, fix)
    return {group.key: group for group in convert(document, _Document, path, fix).pins}


def write_lock(path: Path, groups: Mapping[Key, PinGroup]) -> None:
    """One line for each file keeps diffs readable."""
    lines = ["# Written by felloe. Keep it under version control.", f"schema = {SCHEMA}"]
    for _, group in sorted(groups.items()):
        lines += ["", "[[pins]]", f"kind = {_toml(group.kind)}", f"request = {_toml(group.request)}"]
        lines += ["files = [", *(f"  {_toml(pin)}," for pin in msgspec.to_builtins(group.files)), "]"]
        if group.facts:
            lines += ["facts = [", *(f"  {_toml(fact)}," for fact in group.facts), "]"]
    write_users_file(path, "\n".join(lines) + "\n")


def _key(kind: str, request: object) -> Key:
    return kind, json.dumps(request, sort_keys=True)


def _toml(value: Any) -> str:
    """JSON's strings and lists are TOML's, but for DEL."""
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    keys = (key if re.fullmatch(r"\w+", key, re.ASCII) else _toml(key) for key in value)
    return (
        f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in zip(keys, value.values(), strict=True))} }}"
    )
