"""What an index takes from other sites: the wheels that it has published before, and upstream's files."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from felloe.errors import FelloeError, MissingError
from felloe.net.addresses import local_path, without_login
from felloe.net.errors import Forbidden, NotFound, Unreachable
from felloe.net.indexes import index_settings
from felloe.net.pypi import IndexFile, PackageIndex
from felloe.pipeline.manifest import MANIFEST_SUFFIX, SBOM_SUFFIX
from felloe.publishing.index_pages import WrittenPage, read_page
from felloe.publishing.listed_wheels import ListedWheel
from felloe.system.files import replacing, sha256_of, write_atomically
from felloe.system.redact import mask_address
from felloe.system.report import Reporter
from felloe.wheels.faults import WheelError
from felloe.wheels.names import parse_wheel_name


def fetch_published(folder: Path, site: str, reporter: Reporter) -> None:
    """Download the site's wheels that the folder lacks, which the next deployment would otherwise drop."""
    remote = PackageIndex(reporter)

    def page(name: str) -> WrittenPage:
        if found := read_page(remote.read(site + name)):
            return found
        raise Unreachable(f"{name} is not a page that felloe wrote; the site may want a sign-in")

    try:
        try:
            projects = page("simple/").projects
        except Forbidden as answer:
            # S3 answers so for an absent page. So does a closed site, whose wheels would then be dropped.
            raise MissingError(
                f"Cannot fetch what is published at {site}: {answer.message}.",
                "If it is empty, leave out --keep-published this once. Else put its login in .netrc.",
            ) from None
        except NotFound:
            reporter.note(f"Nothing is published at {site} yet.")
            return
        for link in (link for project in projects for link in page(f"simple/{project}/").wheels):
            path = folder / link.name
            if not path.exists():
                _fetch_wheel(remote, site + link.address, link.sha256, path)
            elif sha256_of(path) != link.sha256:
                reporter.warn(f"{path.name} differs from the published file, whose hash lock files may hold.")
    except Unreachable as error:
        raise MissingError(
            f"Cannot fetch what is published at {site}: {error.message}.",
            "Try again. A site that wants a sign-in, as private Pages do, must be opened to everyone. "
            "Without --keep-published the index would list only the wheels in this folder.",
        ) from None


def _fetch_wheel(remote: PackageIndex, url: str, sha256: str, path: Path) -> None:
    with replacing(path) as scratch:
        remote.download(url, scratch)
        if sha256_of(scratch) != sha256:
            raise FelloeError(
                f"{url} does not have the hash that its index gives.",
                "Try again once the site has finished updating, or build that wheel into this folder.",
            )
        for suffix in (MANIFEST_SUFFIX, SBOM_SUFFIX):
            if not (record := path.with_name(path.name + suffix)).exists():
                with suppress(NotFound):
                    write_atomically(record, remote.read(url + suffix))


def upstream_files(
    wheels: Sequence[ListedWheel], folder: Path, site: str, reporter: Reporter
) -> dict[str, list[IndexFile]]:
    """Return upstream's files of the same releases, by project.

    A wheel that has only tags of one of ours is left out, so that installers take ours.
    """
    found: dict[str, dict[str, IndexFile]] = {wheel.project: {} for wheel in wheels}
    settings = index_settings()
    # One by one, so that an index that is down stops the command and is not taken for an empty one.
    for address in settings.indexes:
        index = PackageIndex(reporter, replace(settings, indexes=(address,), find_links=()))
        for wheel in wheels:
            for file in index.releases(wheel.project).get(wheel.version, ()):
                file = replace(file, url=without_login(file.url))
                if _is_own(file.url, folder, site) or _is_replaced(file.name, wheel, wheels):
                    continue
                if mask_address(file.url) != file.url:
                    reporter.warn(f"{file.name} is not linked, since its address may hold a secret.")
                elif not (site and local_path(file.url)):  # Of no use to a site's visitors.
                    found[wheel.project].setdefault(file.name, file)
    return {project: [files[name] for name in sorted(files)] for project, files in found.items()}


def _is_own(url: str, folder: Path, site: str) -> bool:
    path = local_path(url)
    return (
        path.resolve().parent == folder.resolve()
        if path
        else bool(site) and url.rpartition("/")[0] + "/" == site
    )


def _is_replaced(file_name: str, wheel: ListedWheel, wheels: Sequence[ListedWheel]) -> bool:
    ours = [own for own in wheels if (own.project, own.version) == (wheel.project, wheel.version)]
    try:
        return any({*parse_wheel_name(file_name).tags} <= {*own.name.tags} for own in ours)
    except WheelError:
        return False
