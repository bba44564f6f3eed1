"""Reads requirements.txt, and the user's settings for pip, as pip does."""

import argparse
import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urljoin

from felloe.errors import MissingError, UsageError
from felloe.net.addresses import local_path
from felloe.net.errors import Unreachable
from felloe.net.indexes import TRUE_WORDS, IndexOptions, index_settings, pip_settings
from felloe.net.listings import HASH_KINDS
from felloe.net.pypi import PackageIndex
from felloe.net.variables import expand_variables
from felloe.resolve.requirements import ALL, RequirementSet, parse_requirement
from felloe.system.formats import read_text
from felloe.system.redact import mask_address, redact
from felloe.system.report import Reporter

MAX_FILE_BYTES = 64 << 20
_COMMENT = re.compile(r"(^|\s)#.*")
_CHOICES = {
    "no-binary": ("binary", False),
    "only-binary": ("binary", True),
    "only-final": ("prereleases", False),
    "all-releases": ("prereleases", True),
}
_ON_A_SERVER = re.compile("https?://")


class _Options(argparse.ArgumentParser):
    """The options that pip takes in a file."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


class _InOrder(argparse.Action):
    """Keeps the options that undo each other in the order of the line."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        namespace.choices = [*namespace.choices, (self.option_strings[0].removeprefix("--"), values)]


@cache
def _options() -> _Options:
    parser = _Options(add_help=False)
    repeatable = (
        *("--requirement -r", "--constraint -c", "--editable -e", "--extra-index-url", "--find-links -f"),
        *("--trusted-host", "--hash", "--config-settings -C"),
        "--use-feature",  # None of pip's features changes what is installed.
    )
    for names in repeatable:
        parser.add_argument(*names.split(), action="append", default=[])
    for name in _CHOICES:
        parser.add_argument(f"--{name}", action=_InOrder, dest="choices", default=[])
    parser.add_argument("--index-url", "--pypi-url", "-i")
    for name in ("--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-require-hashes"):
        parser.add_argument(name, action="store_true")
    return parser


class PipReader:
    """Adds files to a set of requirements, each with the files that it includes."""

    def __init__(self, requirements: RequirementSet, *, offline: bool = False) -> None:
        self._requirements, self._offline = requirements, offline

    def read(self, place: str, *, as_constraints: bool = False, above: Sequence[str] = ()) -> None:
        """`place` is a path or an address, and `above` the chain of files that led to it."""
        for number, typed in _logical_lines(self._text_of(place)):
            origin = f"{mask_address(place)}, line {number}"
            if re.match(r"<{7}|={7}|>{7}", typed):
                raise UsageError(f"{origin} is a merge-conflict marker.", "Resolve the conflict.")
            text, *rest = re.split(r"(?:^|\s)(?=-)", expand_variables(typed), maxsplit=1)
            options = _parse("".join(rest), origin)
            if text or options.editable:
                self._add_line(text or options.editable[0], options, origin, as_constraints)
                continue
            self._take_settings(options, _as_typed(typed, options), place)
            chain = (*above, place)
            for name in options.requirement:
                self.read(_included(name, origin, chain), above=chain)
            for name in options.constraint:
                self.read(_included(name, origin, chain), as_constraints=True, above=chain)

    def take_users_settings(self) -> None:
        """Add what pip's own files and variables say of the choice of packages, below what the files say."""
        settings, requirements = pip_settings(), self._requirements
        own = {name: dict(getattr(requirements, name).values) for name in ("binary", "prereleases")}
        if settings.get("pre", "").lower() in TRUE_WORDS:
            requirements.prereleases.take(ALL, True)
        for option, (name, value) in _CHOICES.items():
            getattr(requirements, name).take(",".join(settings.get(option, "").split()), value)
        for name, values in own.items():
            getattr(requirements, name).values |= values
        requirements.prefer_binary |= settings.get("prefer-binary", "").lower() in TRUE_WORDS
        if requirements.require_hashes is None and settings.get("require-hashes", "").lower() in TRUE_WORDS:
            requirements.require_hashes = True
        if "uploaded-prior-to" in settings:
            requirements.uv_settings.setdefault("exclude-newer", settings["uploaded-prior-to"])
        for place in (*settings.get("constraint", "").split(), *os.environ.get("UV_CONSTRAINT", "").split()):
            self.read(place, as_constraints=True)

    def _text_of(self, place: str) -> str:
        if not _ON_A_SERVER.match(place):
            return read_text(Path(place), MAX_FILE_BYTES)
        if self._offline:
            raise MissingError(f"Offline, and {mask_address(place)} is on a server.", "Name a copy of it.")
        index = PackageIndex(Reporter(), index_settings(self._requirements.indexes))
        try:
            return index.read(place).decode(errors="replace")
        except Unreachable as error:
            raise MissingError(f"Cannot read {mask_address(place)}: {error.message}.", error.fix) from None

    def _add_line(self, text: str, options: argparse.Namespace, origin: str, is_constraint: bool) -> None:
        if options.editable and not re.search("[:@]", text):
            text = os.path.join(".", text)  # An editable is a path even where it looks like a name.
        line = parse_requirement(text, origin, [_checked_hash(listed, origin) for listed in options.hash])
        line = replace(line, config_settings=tuple(options.config_settings))
        (self._requirements.constraints if is_constraint else self._requirements.lines).append(line)

    def _take_settings(self, options: argparse.Namespace, typed: argparse.Namespace, place: str) -> None:
        requirements, folder = self._requirements, Path(place).parent
        if typed.index_url:
            requirements.indexes = replace(
                requirements.indexes, main=typed.index_url, extra=(), drops_users=True
            )
        links = [str(folder / link) if os.path.exists(folder / link) else link for link in typed.find_links]
        more = IndexOptions(
            extra=tuple(typed.extra_index_url),
            find_links=tuple(links),
            trusted_hosts=tuple(typed.trusted_host),
            no_index=options.no_index,
        )
        requirements.add_indexes(more)
        if options.pre:
            requirements.prereleases.values[ALL] = True
        for option, names in options.choices:
            choice, value = _CHOICES[option]
            getattr(requirements, choice).take(names, value)
        requirements.prefer_binary |= options.prefer_binary
        if options.require_hashes or options.no_require_hashes:
            requirements.require_hashes = bool(options.require_hashes or requirements.require_hashes)


def _parse(text: str, origin: str) -> argparse.Namespace:
    try:
        words = shlex.split(text)
        if len(words) > 2 and words[0] in ("-e", "--editable") and ";" in text and " --" not in text:
            words = ["-e", text.split(maxsplit=1)[1]]  # `uv export` writes a marker after an editable.
        return _options().parse_args(words)
    except ValueError as error:
        raise UsageError(f"{origin}: {redact(str(error))}.", "Write it as pip would take it.") from None


def _as_typed(line: str, expanded: argparse.Namespace) -> argparse.Namespace:
    """Return a line's options with their variables still in them, unless a variable holds an option."""
    try:
        return _options().parse_args(shlex.split(line))
    except ValueError:
        return expanded


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, without its comment and with its continuations."""
    start, parts = 1, list[str]()
    for number, line in enumerate([*text.splitlines(), ""], 1):
        if not parts:
            start = number
        if line.rstrip().endswith("\\") and not line.lstrip().startswith("#"):
            parts.append(line.rstrip()[:-1])
            continue
        # A page or a chat gives no-break spaces, and `cat` leaves a second file's BOM in the middle.
        whole = "".join([*parts, " ", line] if line.startswith("#") else [*parts, line])
        whole, parts = _COMMENT.sub("", whole.replace("\ufeff", "").replace("\xa0", " ")).strip(), []
        if whole:
            yield start, whole


def _checked_hash(listed: str, origin: str) -> str:
    kind, _, digits = listed.lower().partition(":")
    if kind not in HASH_KINDS & {"sha256", "sha384", "sha512"}:
        raise UsageError(f"{origin}: its hash is no sha256, sha384 or sha512.", "pip takes no other kind.")
    length = hashlib.new(kind).digest_size * 2
    if not re.fullmatch(f"[0-9a-f]{{{length}}}", digits):
        raise UsageError(
            f"{origin}: its hash is no {kind}.", f"Write --hash={kind}: and {length} hex digits."
        )
    return f"{kind}:{digits}"


def _included(name: str, origin: str, chain: Sequence[str]) -> str:
    if _ON_A_SERVER.match(name) or _ON_A_SERVER.match(chain[-1]):
        place = urljoin(chain[-1], name) if _ON_A_SERVER.match(chain[-1]) else name
        if not _ON_A_SERVER.match(place):
            raise UsageError(f"{origin}: a file on a server may not include {name}.", "Name a copy of it.")
    else:
        place = str(local_path(name) or Path(chain[-1]).parent / name)
        if not os.path.isfile(place):
            raise UsageError(f"{origin}: there is no file {place}.", "Give its path from that file's folder.")
    if os.path.realpath(place) in map(os.path.realpath, chain):
        circle = redact(" -> ".join((*chain, place)))
        raise UsageError(f"{origin}: these files include each other: {circle}.", "Remove that line.")
    return place
