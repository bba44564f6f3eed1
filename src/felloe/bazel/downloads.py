"""What Bazel downloads by itself: found before compiling, pinned one by one, and put back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from felloe.bazel.analysis import failed_repositories
from felloe.bazel.content_pins import ContentPins
from felloe.bazel.external import ExternalRepositories
from felloe.bazel.logs import Download
from felloe.bazel.modules import plain_name
from felloe.bazel.registries import RegistryFilesRequest
from felloe.bazel.repository_cache import cached, is_cached, place_in
from felloe.errors import MissingError
from felloe.execution.logs import CommandFailed, error_excerpt
from felloe.execution.refusals import Refused
from felloe.net.downloads import HashMismatch
from felloe.recipe.bazel_tables import Mirror
from felloe.recipe.cell import Cell, title_of
from felloe.recipe.model import Recipe
from felloe.store.lock_file import Pin
from felloe.store.pins import Pins
from felloe.store.requests import DownloadsRequest
from felloe.system.files import link_or_copy, remove
from felloe.system.redact import MASK, mask_address
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import download_git
from felloe.tools.needs import Pinned

NOT_FETCHED_FIX = (
    "Bazel wanted a repository that was not fetched beforehand. Run once without --locked and "
    "--offline; if that fails too, name the target in bazel.fetch or override the repository."
)


@dataclass(frozen=True)
class RepositoryDownloads:
    """What Bazel downloads to analyse the targets of one cell."""

    request: DownloadsRequest
    registry_request: RegistryFilesRequest
    title: str
    mirrors: Sequence[Mirror]

    @classmethod
    def of(cls, spec: Recipe, cell: Cell, mirrors: Sequence[Mirror], version: str) -> Self:
        request = DownloadsRequest(
            spec.name,
            cell.release.version,
            str(cell.platform),
            str(cell.host),
            cell.python if spec.product == "wheel" else "",
            dict(cell.parameters),
            tuple(name for name, value in cell.parameters.items() if value == spec.parameters[name].default),
        )
        of_registries = RegistryFilesRequest(spec.name, cell.release.version, version)
        return cls(request, of_registries, title_of(spec, cell), mirrors)

    def known(self, pins: Pins) -> Pinned:
        known = pins.known(self.request)
        if known is None:
            pins.require_open(f"Bazel's downloads for {self.title}")
        return known or ()

    def gather(self, external: ExternalRepositories, settings: object, *, for_offline: bool) -> Pinned:
        """Leave in Bazel's repository cache, or as overrides, all that the build will ask for."""
        fetcher, pins = external.workspace.fetcher, external.workspace.fetcher.pins
        found, is_closed = self.known(pins), pins.offline or pins.locked
        archives = {pin.sha256: pin for pin in found if not pin.file}
        # Even when locked, Bazel must get one whose address the lock file holds only masked.
        left_to_bazel = []
        for pin in archives.values():
            if fetcher.downloads.holds(pin.sha256) or pins.offline or (pins.locked and self._addresses(pin)):
                self._seed(fetcher, pin)
            else:
                left_to_bazel.append(pin)
        contents = ContentPins(external, found, settings)
        is_replayed = contents.replay()
        # A rule that is replayed does not ask for the repositories that it once read.
        kept = archives if contents.pins else {}
        # Only a run shows whether the pins still fit a graph of modules.
        if left_to_bazel or external.graph or not (is_closed and is_replayed):
            discovered = self._discover(external, contents, kept)
            if not is_closed:
                found = discovered
            elif new := next(
                (pin for pin in discovered if not pin.file and pin.sha256 not in archives), None
            ):
                pins.require_open(f"Bazel's repository {new.name}")
        elif external.unpatched and not for_offline:
            external.patch_offline()
        while for_offline and (failure := self._prove(external, contents, found)):
            suspects = failed_repositories(failure) - contents.suspects - set(contents.pins)
            if is_closed or not suspects:
                failure.message = f"The targets of {self.title} do not analyse without the network."
                failure.fix = NOT_FETCHED_FIX
                raise failure
            contents.suspects |= suspects
            external.forget()
            contents.restore()
            found = self._discover(external, contents, {pin.sha256: pin for pin in found if not pin.file})
        contents.record()
        if not is_closed:
            pins.cached.put(self.request, found)
        pins.lock(self.request, found)
        return found

    def _addresses(self, pin: Pin) -> list[str]:
        mirrors = [
            url for mirror in self.mirrors if mirror.sha256.lower() == pin.sha256 for url in mirror.urls
        ]
        return list(dict.fromkeys([*mirrors, *(url for url in pin.urls if MASK not in url)]))

    def _archive(self, fetcher: Fetcher, pin: Pin) -> Path:
        return fetcher.downloads.fetch(f"Bazel's repository {pin.name}", pin.sha256, self._addresses(pin))

    def _seed(self, fetcher: Fetcher, pin: Pin) -> None:
        if not is_cached(fetcher, pin.sha256):
            link_or_copy(self._archive(fetcher, pin), cached(fetcher, pin.sha256))

    def _discover(
        self, external: ExternalRepositories, contents: ContentPins, kept: dict[str, Pin]
    ) -> Pinned:
        """The pins of all that analysing the targets asks for, and those that are `kept`.

        Where Bazel cannot get an archive, felloe tries, as it knows the recipe's mirrors and the user's
        certificates. Then the analysis goes on from there, as it does after a repository is patched.
        """
        fetcher, analysis = external.workspace.fetcher, external.analysis
        while True:
            before = len(analysis.downloads)
            failure = external.analyse(online=True)
            if names := external.to_patch():
                for name in names:
                    if name in contents.to_take():
                        contents.take(name)
                    else:
                        external.patch(name)
                continue
            asked = analysis.downloads[before:] if failure else []
            if not (
                missing := [
                    download
                    for download in asked
                    if download.sha256 and not is_cached(fetcher, download.sha256)
                ]
            ):
                break
            for download in missing:
                pin = Pin(plain_name(download.repository), sha256=download.sha256, urls=download.urls)
                try:
                    self._seed(fetcher, pin)
                except (MissingError, HashMismatch) as error:
                    mirror = f'mirrors = [{{ sha256 = "{pin.sha256}", urls = ["ADDRESS"] }}]'
                    error.fix += (
                        f"\nIf another address has that file, add under [bazel] in the recipe: {mirror}"
                    )
                    raise
        # Also after a failure, which a changed upstream may have caused.
        for name in contents.to_take():
            contents.take(name)
        if failure:
            raise _unreachable(failure, external) or failure
        hashed = _keep(
            (download for download in analysis.downloads if download.repository not in contents.pins), fetcher
        )
        found = [*(kept | hashed).values(), *contents.pins.values()]
        return tuple(sorted(found, key=lambda pin: (pin.name, pin.sha256)))

    def _prove(
        self, external: ExternalRepositories, contents: ContentPins, found: Pinned
    ) -> CommandFailed | None:
        """Analyse from nothing but the pinned files, with no network. Returns any failure."""
        fetcher, own_cache = external.workspace.fetcher, external.workspace.folder / "pinned-archives"
        remove(own_cache)
        files = {pin.sha256: self._archive(fetcher, pin) for pin in found if not pin.file}
        for sha256, file in (
            files | (external.graph.registry_files.files() if external.graph else {})
        ).items():
            link_or_copy(file, place_in(own_cache, sha256))
        external.forget()
        contents.restore()
        try:
            external.patch_offline(f"--repository_cache={own_cache}", sealed=True)
        except CommandFailed as failure:
            return failure
        if any(
            activity.runs_git and name not in contents.pins
            for name, activity in external.analysis.activities.items()
        ):
            download_git(fetcher)  # The machine that builds may have none.
        return None


def _unreachable(failure: CommandFailed, external: ExternalRepositories) -> MissingError | None:
    """The error for a repository without a hash that could not be reached."""
    activities, text = external.analysis.activities, "\n".join(failure.tail)
    failed = [activities[name] for name in sorted(failed_repositories(failure)) if name in activities]
    urls = [mask_address(url) for activity in failed for url in activity.loose_addresses]
    if (
        urls
        and not isinstance(failure, Refused)
        and ("Error downloading" in text or "error running 'git" in text)
    ):
        reasons = [line for line in error_excerpt(failure.tail, 200) if line.startswith("fatal: ")]
        lines = ["Bazel cannot download:", *dict.fromkeys([*urls, *reasons])]
        fix = "Check the address and the network."
        if external.workspace.policy.sandbox:
            fix += ' For a login of yours, set: sandbox.read = ["~/.netrc", "~/.gitconfig", "~/.ssh"]'
        return MissingError("\n".join(lines), fix)
    return None


def _keep(downloads: Iterable[Download], fetcher: Fetcher) -> dict[str, Pin]:
    """The pins of those that arrived with a hash, whose files then lie among felloe's own downloads too."""
    pins = {
        download.sha256: Pin(
            plain_name(download.repository),
            sha256=download.sha256,
            urls=tuple(map(mask_address, download.urls)),
        )
        for download in sorted(downloads, key=lambda download: download.repository)
        if download.sha256 and cached(fetcher, download.sha256).exists()
    }
    for sha256 in pins:
        if not fetcher.downloads.holds(sha256):
            fetcher.downloads.add(cached(fetcher, sha256))
    return pins
