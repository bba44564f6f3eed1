"""The files that a page of an index, or a folder, lists."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import msgspec
from packaging.utils import canonicalize_name

from felloe.net.downloads import HashMismatch
from felloe.net.errors import Unreachable

HASH_KINDS = frozenset(kind for kind in hashlib.algorithms_guaranteed if not kind.startswith("shake"))
_METADATA_KEYS = ("core-metadata", "dist-info-metadata")
_SOURCE_SUFFIX = re.compile(r"(?i)\.(tar(\.(gz|bz2|xz|zst))?|tgz|tbz|txz|zip)$")


@dataclass(frozen=True)
class IndexFile:
    """A file that an index or a lock file lists."""

    name: str
    url: str
    sha256: str = ""
    yanked: bool = False
    requires_python: str = ""
    has_metadata: bool = False
    # Each as `KIND:DIGITS`.
    other_hashes: tuple[str, ...] = ()

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    @property
    def hashes(self) -> tuple[str, ...]:
        return (f"sha256:{self.sha256}", *self.other_hashes) if self.sha256 else self.other_hashes

    def require_hashes(self, content: Path) -> None:
        """Raise HashMismatch unless the content has each of the listed hashes beside the sha256."""
        for listed in self.other_hashes:
            received = hash_of(content, listed.partition(":")[0])
            if received != listed:
                raise HashMismatch(
                    f"{self.name} does not match its hash:\n  listed   {listed}\n  received {received}",
                    "Find out why the file has changed before you change the hash.",
                )


def hash_of(path: Path, kind: str) -> str:
    """Return a file's hash as `KIND:DIGITS`."""
    with path.open("rb") as file:
        return f"{kind}:{hashlib.file_digest(file, kind).hexdigest()}"


def listed_file(name: str, url: str, hashes: Mapping[str, str], **more: object) -> IndexFile:
    """Return a file with those of its hashes that can be checked. Without a name, its address gives one."""
    others = (
        f"{kind}:{digits.lower()}" for kind, digits in hashes.items() if kind in HASH_KINDS - {"sha256"}
    )
    name = name or unquote(urlsplit(url).path).rpartition("/")[2]
    return IndexFile(name, url, hashes.get("sha256", "").lower(), other_hashes=tuple(others), **more)  # type: ignore[arg-type]


def is_source_archive(name: str) -> bool:
    return _SOURCE_SUFFIX.search(name) is not None


def version_in(name: str, project: str) -> str:
    """Return the version in the name of one of the project's wheels or sdists; empty for any other file."""
    if "/" in name:
        return ""
    if name.endswith(".whl"):
        parts = name.split("-")
        return parts[1] if len(parts) in (5, 6) and canonicalize_name(parts[0]) == project else ""
    stem = _SOURCE_SUFFIX.sub("", name)
    for dash in re.finditer(r"-(?=v?\d)", stem) if stem != name else ():
        if canonicalize_name(stem[: dash.start()]) == project:
            return stem[dash.end() :]
    return ""


def by_project(files: Iterable[IndexFile]) -> dict[str, list[IndexFile]]:
    """Sort the files of a flat listing. A name such as `a-1-2.zip` stands under each project it may be of."""
    found: dict[str, list[IndexFile]] = {}
    for file in files:
        for dash in re.finditer(r"-(?=\d)", file.name):
            found.setdefault(canonicalize_name(file.name[: dash.start()]), []).append(file)
    return found


class _JsonFile(msgspec.Struct, rename="kebab"):
    """A file of a page in JSON."""

    filename: str
    url: str
    hashes: dict[str, str]
    yanked: bool | str | None = False
    requires_python: str | None = None
    core_metadata: bool | dict[str, str] | None = False
    dist_info_metadata: bool | dict[str, str] | None = False


class _JsonPage(msgspec.Struct):
    """A project's page in JSON."""

    files: list[_JsonFile]


def files_in_json(content: bytes, base: str) -> list[IndexFile]:
    try:
        page = msgspec.json.decode(content, type=_JsonPage)
    except msgspec.MsgspecError:
        raise Unreachable("its answer is not a package listing") from None
    return [
        listed_file(
            file.filename,
            # A large project lists thousands, and joining is slow.
            file.url if file.url.startswith(("https://", "http://")) else urljoin(base, file.url),
            file.hashes,
            yanked=bool(file.yanked),
            requires_python=file.requires_python or "",
            has_metadata=bool(file.core_metadata or file.dist_info_metadata),
        )
        for file in page.files
    ]


class _Links(HTMLParser):
    """Collects the files that a page links to."""

    def __init__(self, base: str) -> None:
        super().__init__()
        self.base = base
        self.files: list[IndexFile] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        href = attributes.get("href")
        if tag == "base" and href:
            self.base = urljoin(self.base, href)
        if tag != "a" or not href:
            return
        with suppress(ValueError):  # One malformed link does not spoil the page.
            url, fragment = urldefrag(urljoin(self.base, href))
            kind, _, digits = fragment.partition("=")
            file = listed_file(
                "",
                url,
                {kind: digits},
                yanked="data-yanked" in attributes,
                requires_python=attributes.get("data-requires-python") or "",
                has_metadata=any(attributes.get(f"data-{key}", "false") != "false" for key in _METADATA_KEYS),
            )
            self.files.append(file)


def files_in_html(text: str, base: str) -> list[IndexFile]:
    links = _Links(base)
    links.feed(text)
    return links.files


def files_at(path: Path) -> list[IndexFile]:
    """Return what a local page links to, or what a folder without one holds."""
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        return files_in_html(page.read_text(errors="replace"), page.as_uri())
    return [IndexFile(file.name, file.as_uri()) for file in sorted(path.glob("*"))]
