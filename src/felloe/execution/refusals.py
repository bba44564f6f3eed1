"""Tells what a package's code was refused, and which key of the recipe would allow it."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from felloe.execution.logs import CommandFailed
from felloe.execution.policy import Policy
from felloe.system.files import write_script
from felloe.system.redact import mask_address

_GIT_ADDRESSES = ("https://", "http://", "git://", "ssh://", "git@")
_NOT_ALLOWED = re.compile(r"Permission denied|Operation not permitted|Read-only file system", re.IGNORECASE)
_NOT_THERE = re.compile(r"No such file|not found|nonexistent|does not exist|cannot open", re.IGNORECASE)
_NO_NETWORK = re.compile(
    r"Network is unreachable|name resolution|Name or service not known|Could not resolve|urlopen error"
    r"|n't connect to|Connection refused|Failed to establish a new connection"
    r"|socket\.py\", line \d+, in __init__"
)
_PATH = re.compile(r"""(?<=['"`‘])/[^'"`’\n]+|(?<![\w./:~'"`‘-])/[^\s'"`’:,;()]+""")  # noqa: RUF001
_UNCONFINED = "If you trust the package, --no-sandbox runs it unconfined."


class Refused(CommandFailed):
    """A program failed after the sandbox had kept it from a file."""


def explain(failure: CommandFailed, policy: Policy) -> CommandFailed:
    """Return the failure of a confined program, with what the sandbox refused if its output shows that."""
    for line in reversed(failure.tail):
        for path in _paths_complained_of(line):
            if refusal := _refusal_of(Path(path), line, policy):
                key, allowed = refusal
                message = f"{failure.message} The sandbox does not let it {key} {path}."
                refused = Refused(message, failure.tail)
                setting = f"sandbox.{key} = [{json.dumps(str(allowed), ensure_ascii=False)}]"
                refused.fix = f"To allow that, set in the recipe: {setting}\n{_UNCONFINED}"
                return refused
    if policy.network_key and not policy.network and any(map(_NO_NETWORK.search, failure.tail)):
        failure.fix = (
            f"The sandbox has no network. To allow it, set in the recipe: {policy.network_key} = true"
        )
    return failure


def _paths_complained_of(line: str) -> list[str]:
    """The paths in a line that complains of a file, the nearest to the complaint first."""
    complaint = _NOT_ALLOWED.search(line) or _NOT_THERE.search(line)
    if not complaint:
        return []

    def distance(path: re.Match[str]) -> int:
        return max(complaint.start() - path.end(), path.start() - complaint.end())

    paths = (path[0] for path in sorted(_PATH.finditer(line), key=distance))
    return [path for path in paths if not path.startswith("//") and "\0" not in path]  # Not Bazel's labels.


def _refusal_of(path: Path, line: str, policy: Policy) -> tuple[str, Path] | None:
    """The key that would have allowed an access of which this line complains, and the path to give it."""
    is_denied = _NOT_ALLOWED.search(line)
    if policy.may_write(path) or path == path.parent:
        return None
    if os.path.exists(path):
        if not policy.may_read(path):
            return "write" if "Read-only" in line else "read", path
        # The line may begin with the name of the program that complains.
        is_program = os.path.isfile(path) and os.access(path, os.X_OK)
        return ("write", path) if is_denied and not is_program else None
    if not os.path.isdir(path.parent):
        return None
    in_view = policy.may_read(path.parent) or any(
        allowed.is_relative_to(path.parent) for allowed in (*policy.readable, *policy.writable)
    )
    # In namespaces, a folder that is kept out looks absent.
    is_absent = policy.sandbox == "namespaces" and not in_view
    return ("write", path.parent) if is_denied or is_absent else None


def journal_of(policy: Policy) -> Path:
    return policy.folder / "refused-downloads"


def refuse_git(policy: Policy, env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` with settings under which git notes each remote address in the journal, and fails."""
    journal, helpers = journal_of(policy), policy.folder / "git-helpers"
    journal.touch()
    write_script(
        helpers / "git-remote-refused",
        f'#!/bin/sh\necho "$2" >>{shlex.quote(str(journal))}\necho "No network for $2" >&2\nexit 1\n',
    )
    git = {"GIT_ALLOW_PROTOCOL": "file:refused", "GIT_CONFIG_COUNT": str(len(_GIT_ADDRESSES))}
    for number, start in enumerate(_GIT_ADDRESSES):
        git[f"GIT_CONFIG_KEY_{number}"] = f"url.refused::{start}.insteadOf"
        git[f"GIT_CONFIG_VALUE_{number}"] = start
    return {**env, **git, "PATH": f"{env['PATH']}:{helpers}"}


def refused_downloads(policy: Policy, output: Sequence[str] = ()) -> list[str]:
    """The addresses that were asked for. For https, only `output` can tell more than the host."""
    text, journal = "\n".join(output), journal_of(policy)
    found: list[str] = []
    for asked in journal.read_text(errors="replace").split() if journal.is_file() else ():
        if re.fullmatch(r"[^/@]+:\d+", asked):
            host = f"https://{asked.removesuffix(':443')}"
            found += _addresses_in(text, re.escape(host)) or [host]
        else:
            found.append(asked)
    # Under Landlock the proxy is out of reach too.
    if not found and policy.sandbox == "landlock" and policy.notes_downloads and _NO_NETWORK.search(text):
        found += _addresses_in("\n".join(filter(_is_failed_download, output)), r"https?://[^\s/]+")
    return list(dict.fromkeys(map(mask_address, found)))


def _is_failed_download(line: str) -> bool:
    return re.search(r"(?i)download|fetch", line) is not None


def _addresses_in(text: str, start: str) -> Iterable[str]:
    return re.findall(rf"{start}/[^\s'\"<>]*[\w/]", text)
