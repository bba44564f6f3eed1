"""What upstream's own wheels tell: the native modules of a release, and the releases that need no build."""

import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from felloe.net.listings import IndexFile
from felloe.recipe.cell import BuildTarget
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import foreign_target, native_target
from felloe.versions import version_order
from felloe.wheels.names import parse_version

_MODULE = re.compile(
    r"(?:[^/]+\.data/platlib/)?([\w/]+)\.(?:(?:cpython-[\w-]+|abi3)\.so|(?:cp3[\w-]+\.)?pyd)"
)
# mypyc names its shared module after a hash of what it compiled.
_NOT_A_FEATURE = re.compile(r".*__mypyc|(.*\.)?(tests?|testing)\..*")
_FOR_CPYTHON = re.compile(r".+-cp3(\d+)-[^-]+-([^-]+)\.whl")


def native_modules(members: Iterable[str]) -> list[str]:
    """Return the names of the extension modules among a wheel's members."""
    found = filter(None, map(_MODULE.fullmatch, members))
    return sorted({match[1].replace("/", ".") for match in found})


def upstreams_modules(
    project: str, version: str, sdist_sha256: str, target: BuildTarget, fetcher: Fetcher
) -> list[str]:
    """Return those of its wheel for the target's platform and the nearest Python; none if it has no such."""
    minor, wheels = version_order(target.python)[1], []
    for file in _files_beside(project, version, sdist_sha256, fetcher):
        tags = _FOR_CPYTHON.fullmatch(file.name)
        if tags and any(map(target.platform.owns_tag, tags[2].split("."))):
            wheels.append((abs(int(tags[1]) - minor), file.name, file))
    if not wheels:
        return []
    file = min(wheels, key=lambda wheel: wheel[:2])[2]
    with fetcher.cache.scratch("new") as scratch, suppress(zipfile.BadZipFile):
        fetcher.index.download(file.url, scratch / "upstream.whl")
        with zipfile.ZipFile(scratch / "upstream.whl") as archive:
            return [name for name in native_modules(archive.namelist()) if not _NOT_A_FEATURE.fullmatch(name)]
    return []


def other_release(project: str, version: str, target: BuildTarget, fetcher: Fetcher) -> str:
    """Return a sentence that names the nearest release with a wheel or, failing that, the newest."""
    own, choose = parse_version(version), foreign_target if target.cross else native_target
    supported = set(choose(target.python, target.platform).supported_tags())

    def installs(file: IndexFile) -> bool:
        with suppress(InvalidWheelFilename):
            return not supported.isdisjoint(parse_wheel_filename(file.name)[3])
        return False

    # The first index that lists this release is the project's own.
    index = fetcher.index
    listings = (index.releases_on(place, canonicalize_name(project)) for place in index.settings.indexes)
    releases = next((listing for listing in listings if own in listing), {})
    usable = {
        release: offered
        for release, files in releases.items()
        if (offered := [file for file in files if not file.yanked]) and not release.is_prerelease
    }
    if not (own and usable):
        return ""
    with_wheel = sorted(release for release, files in usable.items() if any(map(installs, files)))
    nearest = [release for release in with_wheel if release > own][:1] or with_wheel[-1:]
    if nearest:
        return f"The nearest release with a wheel for Python {target.python} is {project}=={nearest[0]}."
    if max(usable) > own:
        return f"No release has a wheel for Python {target.python}. The newest is {project}=={max(usable)}."
    return ""


def _files_beside(project: str, version: str, sdist_sha256: str, fetcher: Fetcher) -> list[IndexFile]:
    """Return the release's files on the index that has this sdist. Another may have a stranger's project."""
    index, release = fetcher.index, parse_version(version)
    for place in (*index.settings.find_links, *index.settings.indexes) if release else ():
        assert release
        files = index.releases_on(place, canonicalize_name(project)).get(release, [])
        if any(not file.is_wheel and file.sha256 in (sdist_sha256, "") for file in files):
            return list(files)
    return []
