"""Remembers the last command that failed, for `felloe report`.

The record is masked as it is made, since only the command itself knows which of its values are secrets.
"""

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

import msgspec

from felloe import __version__
from felloe.errors import UsageError
from felloe.store.cache import Cache
from felloe.system.files import replacing
from felloe.system.redact import MASK, TOKEN, redact

_SECRET_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|(?:api|access|private)[_-]?key)"
)
# NAME=value, "NAME": "value" and their kin. The name has to end so: `tokenizer` is no secret.
_SECRET_SETTING = re.compile(
    rf"""(?i)({_SECRET_NAME}\\?["']?[ \t]*(?:=|:(?!:))[ \t]*)"""
    r"""(?:(\\?["']).{0,2000}?\2|(?:(?:bearer|basic)[ \t]+)?[^\s"',;=]+=*[^\s"',;]*)"""
)
_SHORTEST_SECRET = 6


class LastFailure(msgspec.Struct, frozen=True):
    """What a failed command left for a report. The mappings are by the names in its archive."""

    title: str
    time: float
    felloe: str
    files: dict[str, str]
    # Logs are large and already masked, so only their paths are kept.
    logs: dict[str, str]


def mask_for_report(text: str) -> str:
    """Mask more than a log does, since a report is made to be published.

    That is also whatever has the name or the form of a secret, and the path of the home folder.
    """
    text = redact(text)
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and re.search(f"(?i){_SECRET_NAME}$", name):
            text = text.replace(value, MASK)
    text = _SECRET_SETTING.sub(rf"\1\2{MASK}\2", TOKEN.sub(MASK, text))
    home = os.path.expanduser("~").rstrip("/")
    return re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", "~", text) if home else text


def record_failure(cache: Cache, title: str, files: Mapping[str, str], logs: Mapping[str, Path]) -> None:
    failure = LastFailure(
        mask_for_report(_encodable(title)),
        time.time(),
        __version__,
        {name: mask_for_report(_encodable(text)) for name, text in files.items()},
        {name: path.absolute().as_uri() for name, path in logs.items()},
    )
    with replacing(_path(cache)) as scratch:
        scratch.touch(0o600)
        scratch.write_bytes(msgspec.json.encode(failure))


def read_last_failure(cache: Cache) -> LastFailure:
    try:
        return msgspec.json.decode(_path(cache).read_bytes(), type=LastFailure)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        raise UsageError(
            f"No failure is recorded in {cache.root}.",
            "Run the build that fails again, and then: felloe report",
        ) from None


def _path(cache: Cache) -> Path:
    return cache.area("history") / "last-failure.json"


def _encodable(text: str) -> str:
    """Spell out the bytes of a path or an argument that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()
