"""Fetches what a requirement names by its address, as an archive that is pinned by commit or content."""

import os
import re
import tarfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from felloe.errors import OFFLINE_FIX, MissingError, UsageError
from felloe.execution.git import GitFailed
from felloe.net import git
from felloe.net.addresses import local_path
from felloe.net.downloads import HashMismatch
from felloe.net.listings import hash_of, listed_file
from felloe.recipe.model import Location
from felloe.resolve.packages import Direct
from felloe.resolve.static_metadata import recorded_metadata
from felloe.sources.local_source import LocalSource
from felloe.sources.locations import obtain
from felloe.store.lock_file import LOCK_NAME, Pin
from felloe.store.requests import GitArchiveRequest
from felloe.system.files import walk_files
from felloe.system.redact import mask_address
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import git_for
from felloe.wheels.names import parse_version

_COMMIT = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
# Some backends want all three parts.
_NO_VERSION = "0.0.0"
# What a folder holds that is felloe's own output, and so must not change its hash.
_OWN_OUTPUT = (LOCK_NAME, "dist", "wheelhouse")


def fetch_direct(direct: Direct, fetcher: Fetcher, sha256: str = "") -> tuple[Direct, Path]:
    """Return the source with its commit, and its archive among the downloads. `sha256` is a known pin."""
    if direct.kind == "git":
        return _from_git(direct, fetcher)
    if direct.kind != "archive":
        if sha256 and fetcher.downloads.holds(sha256):
            return direct, fetcher.downloads.fetch(direct.url, sha256, [])
        return direct, pack_folder(local_path(direct.url) or Path(), fetcher)
    listed = [known.partition(":")[2] for known in direct.hashes if known.startswith("sha256:")]
    # A file on this machine is read anew, since the cache may hold what it was.
    sha256 = sha256 or (listed[0] if len(listed) == 1 and not local_path(direct.url) else "")
    name = listed_file("", direct.url, {}).name
    archive = fetcher.downloads.fetch(
        name, sha256, [direct.url], lambda url, part: fetcher.index.download(url, part)
    )
    received = {hash_of(archive, known.partition(":")[0]) for known in direct.hashes}
    if direct.hashes and not received & direct.hashes:
        raise HashMismatch(
            f"{mask_address(direct.url)} has none of its hashes. It has: {', '.join(sorted(received))}",
            "Find out why the file has changed before you change the hashes.",
        )
    return direct, archive


def version_of_commit(direct: Direct, fetcher: Fetcher) -> str:
    """Return the version that a backend would take from git's tags, which an archive does not have."""
    tags = [direct.revision]
    if not parse_version(_without_prefix(direct.revision)) and not fetcher.offline:
        refs = git.remote_refs(direct.url, git_for(fetcher))
        tags = [
            ref.rpartition("/")[2]
            for ref, commit in refs.items()
            if commit == direct.commit and "/tags/" in ref
        ]
    versions = filter(None, (parse_version(_without_prefix(tag)) for tag in tags))
    return str(max(versions, default=f"{_NO_VERSION}+g{direct.commit[:9]}"))


def version_of_folder(folder: Path, fetcher: Fetcher) -> str:
    """Return a folder's version by the nearest tag of its checkout, or by the sdist around it."""
    for parent in (folder, *folder.parents):
        if (parent / "PKG-INFO").is_file():
            return recorded_metadata(parent).version or _NO_VERSION
        if (parent / ".git").exists():
            with suppress(GitFailed):
                tag = git_for(fetcher).run(parent, "describe", "--tags", "--abbrev=0", env={})[0]
                return str(parse_version(_without_prefix(os.fsdecode(tag).strip())) or _NO_VERSION)
            break
    return _NO_VERSION


def pack_folder(folder: Path, fetcher: Fetcher) -> Path:
    """Return an archive of a folder's source files, which has the same bytes wherever they are the same."""
    left_out = (*(Path(name) for name in _OWN_OUTPUT), fetcher.cache.root)
    source = LocalSource(folder, left_out, git_for(fetcher))
    content = source.digest()
    request = GitArchiveRequest(content)
    known = fetcher.pins.cached.get(request)
    if known and fetcher.downloads.holds(known[0].sha256):
        return fetcher.downloads.fetch(str(folder), known[0].sha256, [])
    with fetcher.cache.scratch("folder") as scratch:
        source.copy_to(scratch / "tree", content)
        with tarfile.open(scratch / "tree.tar", "w") as archive:
            for name, _ in sorted(walk_files(scratch / "tree")):
                archive.add(scratch / "tree" / name, f"tree/{name}", filter=git.anonymous)
        sha256 = fetcher.downloads.add(scratch / "tree.tar")
    fetcher.pins.cached.put(request, [Pin(sha256=sha256)])
    return fetcher.downloads.fetch(str(folder), sha256, [])


def _without_prefix(tag: str) -> str:
    return re.sub(r"^[A-Za-z][\w.]*[-_/]v?(?=\d)", "", tag) if "." in tag else ""


def _from_git(direct: Direct, fetcher: Fetcher) -> tuple[Direct, Path]:
    commit = direct.commit or _commit_of(direct, fetcher)
    # As pip does, it takes the submodules too.
    archive, commit = obtain(Location(git=direct.url, commit=commit, submodules=True), commit, fetcher)
    return replace(direct, commit=commit), archive


def _commit_of(direct: Direct, fetcher: Fetcher) -> str:
    revision, shown = direct.revision, mask_address(direct.url)
    if _COMMIT.fullmatch(revision):
        return revision
    if fetcher.offline:
        raise MissingError(f"Offline, and {shown} is not pinned to a commit.", OFFLINE_FIX)
    refs = git.remote_refs(direct.url, git_for(fetcher))
    for ref in (f"refs/heads/{revision}", f"refs/tags/{revision}", revision or "HEAD"):
        if ref in refs:
            return refs[ref]
    is_abbreviated = re.fullmatch("[0-9a-f]{4,}", revision)
    if not (is_abbreviated or revision.startswith("refs/")):
        raise UsageError(f"{shown} has no branch, tag or commit '{revision}'.", "Correct what follows its @.")
    # Only a fetch can tell which commit these stand for.
    with fetcher.cache.scratch("git") as scratch:
        commit, tag = (revision, "") if is_abbreviated else ("", revision)
        commit, archive = git.export(direct.url, commit, tag, True, scratch, git_for(fetcher))
        fetcher.pins.cached.put(GitArchiveRequest(commit, True), [Pin(sha256=fetcher.downloads.add(archive))])
    return commit
