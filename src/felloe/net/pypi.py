"""Finds files on the package indexes that pip is set to use."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from felloe.errors import MissingError
from felloe.net.addresses import borrow_login, local_path, login_of, parts_of
from felloe.net.downloads import HashMismatch
from felloe.net.errors import Forbidden, NotFound, Unauthorized, Unreachable, fixes_of
from felloe.net.indexes import IndexSettings, index_settings
from felloe.net.listings import IndexFile as IndexFile
from felloe.net.listings import by_project, files_at, files_in_html, files_in_json, version_in
from felloe.system.redact import mask_address
from felloe.system.report import Reporter

if TYPE_CHECKING:
    from felloe.net.http import HttpClient

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
LOGIN_FIX = (
    "Check the index's user name and password: in its address (pip config list), in .netrc, or in"
    " UV_INDEX_NAME_USERNAME and UV_INDEX_NAME_PASSWORD."
)
SETTINGS_FIX = "Check the network, and pip's index and proxy settings (pip config list)."

Releases = dict[Version, list[IndexFile]]
Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Do work that waits for a server on several items at once. The first error stops the rest."""
    pool = ThreadPoolExecutor(8)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


class PackageIndex:
    """The indexes and find-links of the settings. Each page is read once."""

    def __init__(self, reporter: Reporter, settings: IndexSettings | None = None) -> None:
        self.reporter = reporter
        self.settings = settings or index_settings()
        self._clients: dict[bool, HttpClient] = {}
        self._pages: dict[str, list[IndexFile] | Unreachable] = {}
        self._flat: dict[str, dict[str, list[IndexFile]]] = {}
        self._releases: dict[tuple[str, str], Releases] = {}
        self._with_other_hashes: dict[str, IndexFile] = {}
        self._lock = threading.RLock()

    def download(self, url: str, part: Path) -> None:
        """Download a file, and hold it to the hashes that were listed for it beside the sha256."""
        self._client(url).download(self.signed_in(url), part)
        try:
            if url in self._with_other_hashes:
                self._with_other_hashes[url].require_hashes(part)
        except HashMismatch:
            part.unlink()
            raise

    def expect(self, files: Iterable[IndexFile]) -> None:
        """Remember the hashes that are listed for these files, for `download`."""
        self._with_other_hashes |= {file.url: file for file in files if file.other_hashes}

    def read(self, url: str) -> bytes:
        return self._client(url).read(self.signed_in(url))

    def signed_in(self, url: str) -> str:
        """Return the address with the login of an index on its host, which serves its files too."""
        return borrow_login(url, self.settings.addresses)

    def releases_on(self, index: str, project: str) -> Releases:
        """Return the project's wheels and sdists on one index or find-links, by version.

        Raises if it cannot say, since going on to the next might find a stranger's package of that name.
        """
        if (index, project) not in self._releases:
            try:
                files = self._files_on(index, project)
            except Unreachable as error:
                if not self._means_absent(error, index):
                    raise _lookup_error(project, {self._page_of(index, project): error}) from None
                files = []
            self._releases[index, project] = _by_version(files, project)
        return self._releases[index, project]

    def releases(self, project: str) -> Releases:
        """Return the project's wheels and sdists on all the indexes together, by version."""
        return _by_version(self.files(project), canonicalize_name(project))

    def look_ahead(self, projects: Iterable[str]) -> None:
        """Read the pages of several projects at once."""
        side_by_side(self._look_up, dict.fromkeys(projects))

    def files(self, project: str) -> list[IndexFile]:
        """Return the project's files on all the indexes. One that fails matters only if none has any."""
        found, failures = self._look_up(project)
        if not found and any(not isinstance(error, Forbidden) for error in failures.values()):
            raise _lookup_error(project, failures)
        for page, error in () if found else failures.items():
            # S3 and its like answer so for a page that is absent, and others for a wrong password.
            self.reporter.note(f"{mask_address(page)}: {error.message}. Taking it for an absent page.")
        return found

    def fault(self, project: str) -> MissingError | None:
        """Return what kept the indexes from listing any file of a project, other than not having it."""
        found, failures = self._look_up(project)
        return _lookup_error(project, failures) if failures and not found else None

    def urls_of(self, project: str, file_name: str) -> list[str]:
        return [file.url for file in self.files(project) if file.name == file_name]

    def sdists(self, project: str, version: Version | None = None) -> Iterator[tuple[Version, IndexFile]]:
        """Yield the sdists of the find-links and of the first index that has any, or any of this version."""
        for place in (*self.settings.find_links, *self.settings.indexes):
            found = [
                (listed, file)
                for listed, files in self.releases_on(place, canonicalize_name(project)).items()
                for file in files
                if not file.is_wheel and version in (None, listed)
            ]
            yield from found
            if found and place in self.settings.indexes:
                return

    def present_links(self) -> list[str]:
        """Return the find-links less those that are absent: pip passes over them, where uv would stop."""
        present = []
        for page in self.settings.find_links:
            try:
                if not local_path(page):
                    self._listing(page)
                present.append(page)
            except NotFound as error:
                self.reporter.note(f"{mask_address(page)}: {error.message}. Taking it for an absent page.")
            except Unreachable:
                present.append(page)  # uv will say why.
        return present

    def _means_absent(self, error: Unreachable, index: str) -> bool:
        """Whether an error only says that there is no such page. S3 and its like say so with 403."""
        if not isinstance(error, Forbidden):
            return isinstance(error, NotFound)
        if not login_of(self.signed_in(index)):
            return True
        try:
            self._client(index).probe(self.signed_in(f"{index.rstrip('/')}/"))
        except Unreachable:
            return False
        return True

    def _look_up(self, project: str) -> tuple[list[IndexFile], dict[str, Unreachable]]:
        settings, project = self.settings, canonicalize_name(project)
        found: list[IndexFile] = []
        failures: dict[str, Unreachable] = {}
        for place in (*settings.find_links, *settings.indexes, *settings.added):
            try:
                found += self._files_on(place, project)
            except Unreachable as error:
                if isinstance(error, Forbidden) or not isinstance(error, NotFound):
                    failures[self._page_of(place, project)] = error
        return found, failures

    def _page_of(self, place: str, project: str) -> str:
        if place in self.settings.find_links:
            return place
        base, question_mark, query = place.partition("?")
        return f"{base.rstrip('/')}/{project}/{question_mark}{query}"

    def _files_on(self, place: str, project: str) -> list[IndexFile]:
        found: list[IndexFile] = []
        # A local folder may be flat, or an index, or both.
        if place in self.settings.find_links or local_path(place):
            with self._lock:
                if place not in self._flat:
                    self._flat[place] = by_project(self._listing(place))
            found += self._flat[place].get(project, ())
        if place not in self.settings.find_links:
            found += self._listing(self._page_of(place, project))
        return [file for file in found if version_in(file.name, project)]

    def _listing(self, page: str) -> list[IndexFile]:
        if page not in self._pages:
            try:
                self._pages[page] = files = self._read_page(page)
                self.expect(files)
            except Unreachable as error:
                self._pages[page] = error
        answer = self._pages[page]
        if isinstance(answer, Unreachable):
            raise answer
        return answer

    def _read_page(self, page: str) -> list[IndexFile]:
        local = local_path(page)
        if local:
            return files_at(local)
        response = self._client(page).page(self.signed_in(page), _ACCEPT)
        if "json" in response.headers.get("Content-Type", ""):
            return files_in_json(response.content, response.url)
        return files_in_html(response.text, response.url)

    def _client(self, url: str) -> "HttpClient":
        from felloe.net.http import HttpClient

        settings, parts = self.settings, parts_of(url)
        trusted = bool({parts.hostname, parts.netloc.rpartition("@")[2]} & set(settings.trusted_hosts))
        with self._lock:
            if trusted not in self._clients:
                self._clients[trusted] = HttpClient(
                    self.reporter,
                    verify=False if trusted else settings.cert or None,
                    proxy=settings.proxy,
                    client_cert=settings.client_cert,
                )
        return self._clients[trusted]


def _by_version(files: Iterable[IndexFile], project: str) -> Releases:
    by_text: dict[str, list[IndexFile]] = {}
    for file in files:
        by_text.setdefault(version_in(file.name, project), []).append(file)
    found: Releases = {}
    for text, own in by_text.items():
        with suppress(InvalidVersion):
            found.setdefault(Version(text), []).extend(own)
    return found


def _lookup_error(project: str, failures: dict[str, Unreachable]) -> MissingError:
    tried = "".join(f"\n{mask_address(page)}: {error.message}" for page, error in failures.items())
    is_refused = any(isinstance(error, Unauthorized | Forbidden) for error in failures.values())
    fix = LOGIN_FIX if is_refused else fixes_of(failures.values()) or SETTINGS_FIX
    return MissingError(f"Cannot look up {project}. Tried:{tried}", fix)
