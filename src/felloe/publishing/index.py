"""A static package index, written beside the wheels of a folder.

Each page says who wrote it, and a project's page names the metadata files written with it. Nothing else is
ever replaced or removed, and the folder needs no hidden record that a copy or an upload could lose.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from felloe.errors import UsageError
from felloe.publishing.index_pages import read_page, render_index
from felloe.publishing.listed_wheels import ListedWheel, read_wheels
from felloe.publishing.remote_files import fetch_published, upstream_files
from felloe.system.files import write_atomically
from felloe.system.redact import redact
from felloe.system.report import Reporter


def site_address(url: str) -> str:
    """Check --url, and return the address at which the folder is served, ending in a slash."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            raise UsageError(
                "--url is shown on the page, so it cannot hold a password or a query.",
                "Give the bare address. pip, uv and felloe read credentials from .netrc.",
            )
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            path = re.sub(r"(/simple|/index\.html)?/*$", "", quote(parts.path, safe="/%+@:,="))
            return f"{parts.scheme}://{parts.netloc}{path}/"
    raise UsageError(
        f"--url cannot be '{redact(url) if '://' in url else url.rpartition('@')[2]}'.",
        "Write it as --url https://example.org/wheels/",
    )


def write_index(
    folder: Path, site: str, reporter: Reporter, *, keep_published: bool, link_upstream: bool = False
) -> list[ListedWheel]:
    """Bring the folder's index up to date, and return the wheels that it lists."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.", "Name the folder that holds the wheels, such as dist.")
    if keep_published:
        fetch_published(folder, site, reporter)
    wheels, ours = read_wheels(folder, reporter), set(_written_before(folder))
    if not (wheels or ours or keep_published):
        raise UsageError(
            f"There is no wheel in {folder}.", "Name the folder that holds them; its subfolders are not read."
        )
    upstream = upstream_files(wheels, folder, site, reporter) if link_upstream else {}
    files = {folder / name: content for name, content in render_index(wheels, site, upstream)}
    changed = {path: content for path, content in files.items() if not _holds(path, content)}
    _refuse_to_overwrite(folder, changed, ours)
    stale = ours - set(files)
    # In this order, a page never names a file that is yet to come, and outlives those that it does name.
    for path in (path for path in stale if path.suffix == ".metadata"):
        path.unlink(missing_ok=True)
    for path, content in changed.items():
        write_atomically(path, content)
    for path in (path for path in stale if path.suffix == ".html"):
        path.unlink(missing_ok=True)
        with suppress(OSError):  # The folder holds something of the user's.
            path.parent.rmdir()
    return wheels


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _written_before(folder: Path) -> Iterator[Path]:
    for page in (folder / "index.html", folder / "simple/index.html", *folder.glob("simple/*/index.html")):
        if page.is_file() and not _through_link(folder, page) and (written := read_page(page.read_bytes())):
            yield page
            yield from (folder / f"{wheel.name}.metadata" for wheel in written.wheels)


def _through_link(folder: Path, path: Path) -> bool:
    return path.resolve() != folder.resolve() / path.relative_to(folder)


def _refuse_to_overwrite(folder: Path, files: Mapping[Path, bytes], ours: set[Path]) -> None:
    for path in files:
        folders = [folder / parent for parent in path.relative_to(folder).parents[:-1]]
        blocking = [step for step in folders if step.is_symlink() or (step.exists() and not step.is_dir())]
        if blocking or path.is_symlink() or (path.exists() and path not in ours):
            raise UsageError(
                f"{[*blocking, path][0]} is in the way, and felloe did not write it.",
                "Move it away, or put the wheels in a folder of their own. The index is as it was.",
            )
