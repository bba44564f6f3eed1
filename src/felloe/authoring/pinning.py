"""Finds and pins upstream's source, for `new` and `update`."""

import re
from pathlib import Path

from packaging.version import InvalidVersion, Version

from felloe.errors import MissingError, UsageError, suggest
from felloe.net import apt
from felloe.net import git as git_remote
from felloe.net.addresses import parts_of
from felloe.net.pypi import IndexFile
from felloe.recipe.model import Location
from felloe.sources.locations import obtain
from felloe.system.home import expand_home
from felloe.system.redact import mask_address, redact
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import git_for


def fetch_sdist(file: IndexFile, fetcher: Fetcher) -> Path:
    """Download an sdist, and hold it to the hashes that its index gives."""
    return fetcher.downloads.fetch(file.name, file.sha256, [file.url], fetcher.index.download)


def pin_sdist(name: str, release: str, fetcher: Fetcher) -> tuple[Location, str]:
    """Return the location and version of a release's sdist or, without a release, of the newest."""
    sdists = list(fetcher.index.sdists(name))
    if not sdists:
        indexes = redact(", ".join(fetcher.index.settings.indexes))
        raise MissingError(f"No sdist of {name} on: {indexes}", "Check the name, or use --git URL.")
    fitting = [(version, file) for version, file in sdists if not release or version == _version_in(release)]
    if not fitting:
        known = [str(version) for version in sorted({version for version, _ in sdists})[-10:]]
        raise UsageError(f"{name} has no sdist of {release}.", f"Its latest are: {', '.join(known)}.")
    offered = [(version, file) for version, file in fitting if not file.yanked] or fitting
    version, file = max(offered, key=lambda sdist: (not sdist[0].is_prerelease, sdist[0]))
    archive = fetch_sdist(file, fetcher)
    return Location(pypi=f"{name}=={version}", sha256=archive.name), str(version)


def pin_git(url: str, tag: str, release: str, fetcher: Fetcher) -> tuple[Location, str]:
    """Return the location and version of a tag, a branch or, by default, the newest version's tag."""
    url = _address(url)
    refs = git_remote.remote_refs(url, git_for(fetcher))
    tags = {
        ref.removeprefix("refs/tags/"): commit for ref, commit in refs.items() if ref.startswith("refs/tags/")
    }
    versions = {name: version for name in tags if (version := _version_in(name))}
    if not tag:
        fitting = [name for name in versions if not release or versions[name] == _version_in(release)]
        if release and versions and not fitting:
            raise UsageError(f"No tag of {url} is version {release}.", "Name the tag or branch with --tag.")
        tag = max(fitting, key=lambda name: (not versions[name].is_prerelease, versions[name]), default="")
    if tag in tags:
        return Location(git=url, tag=tag, commit=tags[tag]), release or str(versions.get(tag, ""))
    # A branch moves on, so only its commit is written down.
    if commit := refs.get(f"refs/heads/{tag}" if tag else "HEAD"):
        return Location(git=url, commit=commit), release
    names = [ref.split("/", 2)[2] for ref in refs if ref != "HEAD"]
    fix = suggest(tag, names[-30:]) if names else "Check the address."
    raise UsageError(f"{url} has no {f'tag or branch {tag}' if tag else 'default branch'}.", fix)


def pin_url(url: str, release: str, fetcher: Fetcher) -> tuple[Location, str]:
    """Return the location of an archive, and the release as given. Without one, the tree will tell it."""
    url = _address(url)
    if not parts_of(url).scheme:
        raise UsageError(f"{url} is neither an address nor a file.", "Begin it with https://")
    return Location(url=url, sha256=obtain(Location(url=url), "", fetcher)[1]), release


def pin_debian(package: str, release: str, fetcher: Fetcher) -> tuple[Location, str]:
    """Return the location and version of upstream's archive in a Debian source package."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", package):
        raise UsageError(f"'{package}' cannot be a Debian package.", "Give the source package's name alone.")
    version = release or apt.upstream_version(package)
    if not version:
        raise MissingError(
            f"apt knows no source package {package}.",
            "Check the name, run apt-get update, or give --release.",
        )
    failures = []
    for suffix in ("gz", "xz", "bz2"):
        file = f"{package}_{version}.orig.tar.{suffix}"
        try:
            sha256 = obtain(Location(debian=package, file=file), "", fetcher)[1]
        except MissingError as error:
            failures.append(error)
        else:  # Debian marks an archive that it has repacked, as in 1.2+dfsg.
            return Location(debian=package, file=file, sha256=sha256), re.split(r"[+~]", version)[0]
    raise failures[0]


def _address(url: str) -> str:
    if "://" not in url and expand_home(url).exists():
        return expand_home(url).resolve().as_uri()
    if re.match(r"https?://[^/]*@", url) or (url.startswith("http") and mask_address(url) != url):
        raise UsageError(
            "The address holds credentials, which would be written into the recipe.",
            "Leave them to git's credential helper or ~/.netrc.",
        )
    return url


def _version_in(tag: str) -> Version | None:
    try:
        return Version(re.sub(r"^[A-Za-z][\w-]*?[-_/](?=v?\d+\.)", "", tag))
    except InvalidVersion:
        return None
