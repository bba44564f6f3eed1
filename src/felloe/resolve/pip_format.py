"""Reads requirements.txt as pip does."""

import argparse
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NoReturn

from packaging.utils import canonicalize_name

from felloe.errors import UsageError
from felloe.net.addresses import local_path, parts_of
from felloe.resolve.requirements import RequirementSet, not_a_release, parse_line
from felloe.system.formats import read_text
from felloe.system.redact import keep_secret, redact

MAX_FILE_BYTES = 64 << 20
_COMMENT = re.compile(r"(^|\s)#.*")


class _Options(argparse.ArgumentParser):
    """The options that pip takes in a file."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


@cache
def _options() -> _Options:
    parser = _Options(add_help=False)
    repeatable = (
        *("--requirement -r", "--constraint -c", "--editable -e", "--extra-index-url", "--find-links -f"),
        *("--trusted-host", "--no-binary", "--hash"),
        # These say how pip is to build or choose, and change nothing here.
        *("--only-binary", "--use-feature", "--config-settings -C", "--global-option"),
    )
    for names in repeatable:
        parser.add_argument(*names.split(), action="append", default=[])
    parser.add_argument("--index-url", "--pypi-url", "-i")
    for name in ("--no-index", "--pre", "--prefer-binary", "--require-hashes"):
        parser.add_argument(name, action="store_true")
    return parser


def read_requirements(
    path: Path, wanted: RequirementSet, *, as_constraints: bool = False, above: tuple[Path, ...] = ()
) -> None:
    """Add a file, and those that it includes. `above` is the chain of files that led to it."""
    for number, text in _logical_lines(read_text(path, MAX_FILE_BYTES)):
        origin = f"{path}, line {number}"
        if re.match(r"<{7}|={7}|>{7}", text):
            raise UsageError(f"{origin} is a merge-conflict marker.", "Resolve the conflict.")
        requirement, *rest = re.split(r"(?:^|\s)(?=-)", text, maxsplit=1)
        try:
            options = _options().parse_args(shlex.split("".join(rest)))
        except ValueError as error:
            raise UsageError(f"{origin}: {redact(str(error))}.", "Write it as pip would take it.") from None
        if options.editable:
            raise not_a_release(text, origin)
        if requirement:
            line = parse_line(named_wheel(requirement.strip()), origin, _sha256s(options.hash, origin))
            (wanted.constraints if as_constraints else wanted.lines).append(line)
            continue
        _take_settings(options, path.parent, wanted)
        for names, is_constraint in ((options.requirement, False), (options.constraint, True)):
            for name in names:
                chain = (*above, path)
                read_requirements(
                    _included(name, origin, chain), wanted, as_constraints=is_constraint, above=chain
                )


def named_wheel(text: str) -> str:
    """A wheel's bare path or address as `NAME @ ADDRESS`. Any other requirement stays as it is."""
    match = re.fullmatch(r"(\S+\.whl(?:[#?]\S*)?)(\[.*\])?\s*(;.*)?", text)
    if not match or re.match(r"[\w.\[\],-]+@", text):
        return text
    address = match[1] if "://" in match[1] else Path(match[1]).absolute().as_uri()
    project = parts_of(address).path.rpartition("/")[2].partition("-")[0]
    return f"{project}{match[2] or ''} @ {address} {match[3] or ''}"


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, with continued lines joined and variables filled in."""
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
            yield start, re.sub(r"\$\{([A-Z0-9_]+)\}", _variable, whole)


def _variable(match: re.Match[str]) -> str:
    value = os.environ.get(match[1], "")
    if re.search("TOKEN|PASS|SECRET|KEY", match[1]):
        keep_secret(value)
    return value or match[0]


def _sha256s(hashes: list[str], origin: str) -> list[str]:
    found = [it.partition(":")[2] for it in hashes if it.lower().startswith("sha256:")]
    if hashes and not (found and all(re.fullmatch("[0-9a-fA-F]{64}", it) for it in found)):
        raise UsageError(f"{origin}: its hash is no sha256.", "Write --hash=sha256: and 64 hex digits.")
    return found


def _take_settings(options: argparse.Namespace, folder: Path, wanted: RequirementSet) -> None:
    indexes = wanted.indexes
    if options.index_url:
        indexes = replace(indexes, main=options.index_url, extra=())
    wanted.indexes = replace(
        indexes,
        trusted_hosts=(*indexes.trusted_hosts, *options.trusted_host),
        no_index=indexes.no_index or options.no_index,
    )
    wanted.add_indexes(*options.extra_index_url)
    wanted.add_links(*(str(folder / it) if os.path.exists(folder / it) else it for it in options.find_links))
    wanted.prereleases |= options.pre
    for name in (name.strip() for names in options.no_binary for name in names.split(",")):
        if name == ":none:":
            wanted.no_binary.clear()
        else:
            wanted.no_binary.add(name if name == ":all:" else canonicalize_name(name))


def _included(name: str, origin: str, chain: tuple[Path, ...]) -> Path:
    if re.match("https?://", name):
        raise UsageError(f"{origin}: {redact(name)} is on a server.", "Download it, and name the copy.")
    path = local_path(name) or chain[-1].parent / name
    if not path.is_file():
        raise UsageError(f"{origin}: there is no file {path}.", "Give its path from that file's folder.")
    if path.resolve() in [it.resolve() for it in chain]:
        circle = " -> ".join(map(str, (*chain, path)))
        raise UsageError(f"{origin}: these files include each other: {circle}.", "Remove that line.")
    return path
