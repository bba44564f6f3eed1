"""A source's crates as a need: pinned by Cargo.lock, kept among the downloads, and unpacked for a build."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from felloe.errors import OFFLINE_FIX, MissingError, UsageError
from felloe.rust.download import CargoDownload, git_request
from felloe.rust.lock import LOCK_NAME, CargoLock, Crate
from felloe.rust.project import RustProject
from felloe.store import lock_file
from felloe.store.entries import digest
from felloe.store.requests import CargoLockRequest
from felloe.system.archives import unpack
from felloe.system.syntax import text_in
from felloe.targets import host_platform
from felloe.toolchains.rust import RustToolchain
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, Pinned, Probes, Role


def folder_name(crate: Crate) -> str:
    """Return the folder, in the installed need, that takes the place of the crate's source."""
    return "registry" if crate.is_of_usual_registry else digest(crate.source)[:10]


@dataclass(frozen=True, kw_only=True)
class Crates(Need):
    """All that the Cargo.lock of each of a project's workspaces lists, for any platform."""

    recipe: str
    project: RustProject
    toolchain: RustToolchain

    def describe(self) -> str:
        return f"the crates of {self.recipe}"

    def probes(self, fetcher: Fetcher) -> Probes:
        return {}

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        return tuple(crate.pin for crate in self.crates(fetcher))

    def crates(self, fetcher: Fetcher) -> list[Crate]:
        locks = self.locks(fetcher).values()
        found = {(crate.label, crate.source): crate for lock in locks for crate in lock.crates}
        return [crate for _, crate in sorted(found.items())]

    def locks(self, fetcher: Fetcher) -> dict[PurePosixPath, CargoLock]:
        """Return each workspace's lock: its own if that fits its manifests, or else one that is pinned."""
        return {workspace: self._lock(workspace, fetcher) for workspace in self.project.workspaces}

    def _lock(self, workspace: PurePosixPath, fetcher: Fetcher) -> CargoLock:
        pins, own, request = fetcher.pins, self.project.lock(workspace), self._request(workspace)
        facts = pins.recorded(request)
        if facts is None and own and (pins.locked or pins.offline):
            return own
        if facts is None:
            pins.require_open(self.describe())
            with fetcher.cache.lock("pins", request.manifests, self.describe(), fetcher.reporter.note):
                facts = pins.recorded(request)  # Another cell may have resolved it meanwhile.
                facts = self._resolve(workspace, own, fetcher) if facts is None else facts
                pins.record(request, facts)
        pins.record(request, facts)
        lock = CargoLock.from_facts(facts) if facts else own
        if not lock:
            raise UsageError(
                f"{lock_file.LOCK_NAME} has a damaged entry for {self.describe()}.",
                "Restore the file, or build with --refresh to choose them anew.",
            )
        return lock

    def _request(self, workspace: PurePosixPath) -> CargoLockRequest:
        files = map(str, [*self.project.manifests, workspace / LOCK_NAME])
        texts = {name: text_in(self.project.tree, name) for name in files}
        return CargoLockRequest(self.recipe, str(workspace), digest(texts)[:20])

    def _resolve(
        self, workspace: PurePosixPath, own: CargoLock | None, fetcher: Fetcher
    ) -> tuple[dict[str, object], ...]:
        """Return the facts to pin: none if its own lock fits."""
        used = self._fetch(workspace, own, fetcher)
        if own and set(own.packages) == set(used.packages):
            return ()
        # An sdist often has the lock of a larger workspace, and leaving out the rest chooses nothing.
        chosen = {crate.pin for crate in used.crates} - {crate.pin for crate in (own.crates if own else ())}
        if chosen:
            problem = f"The {LOCK_NAME} of {self.recipe} is out of date"
            problem = problem if own else f"{self.recipe} has no usable {LOCK_NAME}"
            fetcher.reporter.note(f"{problem}, so {lock_file.LOCK_NAME} pins {len(chosen)} crate(s) for it.")
        return tuple(used.as_facts())

    def _fetch(self, workspace: PurePosixPath, lock: CargoLock | None, fetcher: Fetcher) -> CargoLock:
        toolchain, supplier, here = self.toolchain, fetcher, host_platform()
        if toolchain.host != here:  # The cell is another machine's.
            toolchain = replace(toolchain, platform=here, host=here)
            supplier = Fetcher(fetcher.cache, fetcher.reporter, fetcher.pins.apart())
        rust = toolchain.packages.install(toolchain.packages.pin(supplier, {}), supplier)
        with fetcher.cache.scratch("crates") as scratch:
            return CargoDownload(self.project, workspace, rust, scratch, fetcher).run(lock)

    def download(self, pins: Pinned, fetcher: Fetcher) -> None:
        for workspace, lock in self.locks(fetcher).items():
            absent = [crate for crate in lock.crates if not _archive(crate, fetcher)]
            if absent and fetcher.offline:
                raise MissingError(
                    f"Offline, and the crate {absent[0].label} is not in the cache.", OFFLINE_FIX
                )
            if absent:
                self._fetch(workspace, lock, fetcher)
            if not all(_archive(crate, fetcher) for crate in absent):
                raise UsageError(
                    f"The pins of {self.describe()} do not fit its manifests.",
                    "Run the same command once with --refresh and without --locked, and keep the lock file.",
                )

    def install(self, pins: Pinned, fetcher: Fetcher) -> Path:
        crates = self.crates(fetcher)

        def make(folder: Path) -> None:
            self.download(pins, fetcher)
            (folder / "registry").mkdir()
            for crate in crates:
                archive, place = _archive(crate, fetcher), folder / folder_name(crate) / crate.label
                assert archive
                unpack(archive, place, crate.label)
                checksums: dict[str, object] = {"files": {}, "package": crate.checksum or None}
                (place / ".cargo-checksum.json").unlink(missing_ok=True)
                (place / ".cargo-checksum.json").write_text(json.dumps(checksums))

        return fetcher.install_tool("crates", [[crate.source, crate.pin] for crate in crates], make).path


def _archive(crate: Crate, fetcher: Fetcher) -> Path | None:
    """Return a crate's archive if the cache has it whole. It is then part of this command's bundle."""
    sha256 = crate.checksum
    if crate.commit:
        made = fetcher.pins.cached.get(git_request(crate))
        if not made:
            return None
        sha256 = fetcher.pins.use(git_request(crate), made).files[0].sha256
    try:
        return fetcher.downloads.fetch(crate.label, sha256, []) if fetcher.downloads.holds(sha256) else None
    except MissingError:  # It was damaged, and is now gone.
        return None
