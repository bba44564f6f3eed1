"""What Bazel recorded of a run: what its repository rules did, and the compiles that it really ran."""

import ast
import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

# Field numbers in WorkspaceEvent, of Bazel's workspace_log.proto, and of each download's `integrity`.
_RULE, _EXECUTE = 2, 3
_INTEGRITY = {4: 5, 5: 6}
_URL, _ARGUMENT, _SHA256 = 1, 2, 3

_GIT = re.compile(r"(?<![\w.-])git(?=\s)")
_USES_NETWORK = re.compile(
    r"(?<![\w.-])(git\s(.*\s)?(clone|fetch|pull|ls-remote)(?![\w.-])"
    r"|(curl|wget)\s.*://|pip3? (install|download|wheel)\b)"
)
_ADDRESS = re.compile(r"""\b[a-z+]{3,9}://[^\s"']+""")

_OF_ACTIONS = re.compile(rb'"cat":"(action processing|local action execution|remote action execution)"')
_LOCAL = "local action execution"


@dataclass(frozen=True)
class Download:
    """A file that a repository rule asked for."""

    repository: str
    urls: tuple[str, ...]
    sha256: str  # Empty where the workspace gives none.


@dataclass
class Activity:
    """What the rule of one repository downloaded, and the commands that it ran."""

    downloads: list[Download] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)

    @property
    def runs_git(self) -> bool:
        return any(map(_GIT.search, self.commands))

    @property
    def is_loose(self) -> bool:
        """Whether it took something from the network that no hash vouches for."""
        return any(not download.sha256 for download in self.downloads) or any(
            map(_USES_NETWORK.search, self.commands)
        )

    @property
    def loose_addresses(self) -> list[str]:
        urls = [url for download in self.downloads if not download.sha256 for url in download.urls]
        if any(map(_USES_NETWORK.search, self.commands)):
            urls += _ADDRESS.findall("\n".join(self.commands))
        return list(dict.fromkeys(urls))


@dataclass(frozen=True)
class ResolvedRule:
    """What a rule was asked for, and what it says that it got. A rule of a project's own may say nothing."""

    remote: str = ""
    reference: str = ""  # The tag, branch, commit or hash that the workspace gives.
    commit: str = ""
    sha256: str = ""


def read_activities(log: Path) -> dict[str, Activity]:
    """By repository or extension, from the file that --experimental_workspace_rules_log_file writes."""
    content = log.read_bytes() if log.exists() else b""
    activities: dict[str, Activity] = {}
    position = 0
    while position < len(content):
        size, position = _varint(content, position)
        event = dict(_fields(content[position : position + size]))
        position += size
        repository = _actor(event.get(_RULE, b"").decode().strip())
        activity = activities.setdefault(repository, Activity())
        for kind in event.keys() & _INTEGRITY.keys():
            fields = [(number, value.decode()) for number, value in _fields(event[kind])]
            sha256 = _sha256(dict(fields).get(_SHA256, ""), dict(fields).get(_INTEGRITY[kind], ""))
            urls = tuple(value for number, value in fields if number == _URL)
            activity.downloads.append(Download(repository, urls, sha256))
        if _EXECUTE in event:
            words = (value.decode() for number, value in _fields(event[_EXECUTE]) if number == _ARGUMENT)
            activity.commands.append(" ".join(words))
    return activities


def _actor(context: str) -> str:
    """A repository's name, or an extension's as MODULE.bazel.lock has it: `//:deps.bzl%name`."""
    if found := re.fullmatch(r"module extension (?:(\S+) in )?(?:@@(?=//))?(\S+)", context):
        return f"{found[2]}%{found[1]}" if found[1] else found[2]
    return re.split(r"[:@ ]", context)[-1]


def read_resolutions(path: Path) -> dict[str, ResolvedRule]:
    """By repository, from the Starlark file that --experimental_repository_resolved_file writes."""
    try:
        module = ast.parse(path.read_text("latin-1"))
    except (OSError, SyntaxError, ValueError):  # Snapshots are then pinned by their content alone.
        return {}
    resolutions = {}
    for entry in map(_table, ast.walk(module)):
        if asked := _texts(entry.get("original_attributes")):
            parts = map(_table, ast.walk(entry.get("repositories", ast.List([], ast.Load()))))
            got = next((_texts(part["attributes"]) for part in parts if "attributes" in part), asked)
            commit = got.get("commit", "")
            resolutions[asked.get("name", "")] = ResolvedRule(
                remote=asked.get("remote", ""),
                reference=next(filter(None, map(asked.get, ("commit", "tag", "branch", "sha256"))), ""),
                commit=commit.lower() if re.fullmatch("[0-9a-fA-F]{40}", commit) else "",
                sha256=_sha256(got.get("sha256", ""), got.get("integrity", "")),
            )
    return resolutions


def _table(node: ast.AST | None) -> dict[object, ast.expr]:
    pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
    return {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}


def _texts(node: ast.AST | None) -> dict[object, str]:
    constants = ((key, value.value) for key, value in _table(node).items() if isinstance(value, ast.Constant))
    return {key: value for key, value in constants if isinstance(value, str)}


def _sha256(sha256: str, integrity: str) -> str:
    with suppress(ValueError):  # Bazel names a hash that is malformed.
        if integrity.startswith("sha256-"):
            sha256 = base64.b64decode(integrity.removeprefix("sha256-")).hex()
    return sha256.lower() if re.fullmatch("[0-9a-fA-F]{64}", sha256) else ""


def _varint(content: bytes, position: int) -> tuple[int, int]:
    value = 0
    for offset, byte in enumerate(content[position : position + 10]):
        value |= (byte & 0x7F) << (7 * offset)
        if byte < 0x80:
            return value, position + offset + 1
    return 0, len(content)


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """A protobuf message's strings and submessages. These messages' other fields are all varints."""
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        value, position = _varint(message, position)
        if tag & 7 == 2:
            yield tag >> 3, message[position : position + value]
            position += value


class _Event(msgspec.Struct):
    """A line of a profile."""

    cat: str = ""
    name: str = ""
    tid: int = 0
    ts: float = 0
    dur: float = 0


@dataclass(frozen=True)
class Compiles:
    """How many compiles ran, by where."""

    local: int = 0
    remote: int = 0


def count_compiles(profiles: list[Path]) -> Compiles:
    """Compile actions during which a process ran, here or on a worker. A cache hit runs none."""
    places: list[str] = []
    for profile in profiles:
        with profile.open("rb") as file:  # One event on each line.
            events = [
                msgspec.json.decode(line.strip().strip(b","), type=_Event)
                for line in file
                if _OF_ACTIONS.search(line)
            ]
        # In order of time for each thread, a process comes after the start of the action that it is part of.
        action = None
        for event in sorted(events, key=lambda event: (event.tid, event.ts, -event.dur)):
            if event.cat == "action processing":
                action = event if event.name.startswith("Compiling ") else None
            elif (
                action
                and action.tid == event.tid
                and (event.cat == _LOCAL or event.name == "execute remotely")
            ):
                places.append(event.cat)
                action = None
    return Compiles(places.count(_LOCAL), len(places) - places.count(_LOCAL))
