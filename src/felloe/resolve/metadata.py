"""What a package requires, where no resolver can read it. Its own code runs only here, in the sandbox."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from felloe.errors import FelloeError, UsageError
from felloe.host.machine import Host
from felloe.net.addresses import local_path
from felloe.net.errors import Unreachable
from felloe.net.indexes import portable
from felloe.net.listings import IndexFile
from felloe.pipeline.sdist_metadata import BackendFailed, backend_metadata, may_run_backends
from felloe.resolve.direct import fetch_direct, pack_folder, version_of_commit, version_of_folder
from felloe.resolve.packages import Direct
from felloe.resolve.static_metadata import Metadata, recorded_metadata, static_metadata
from felloe.system.archives import unpack
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import PythonTarget
from felloe.wheels.metadata import Headers, read_metadata
from felloe.wheels.zip.archive import Archive

# Stands for the version of the user's own project where only its backend knows that.
_OWN_VERSION = "999999.0.0"
# By these, the usual tools take a version in the place of the one that git's tags would give.
_VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PBR_VERSION", "PDM_BUILD_SCM_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)


def version_variables(version: str) -> dict[str, str]:
    return dict.fromkeys(_VERSION_VARIABLES, version) if version else {}


class _Unanswered(Exception):
    """Keeps out of the store an answer that no backend gave."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data


class Inspector:
    """Reads the metadata of wheels and sources, as they would be on one target."""

    def __init__(self, target: PythonTarget, host: Host, fetcher: Fetcher) -> None:
        self.target, self.host, self.fetcher = target, host, fetcher
        self.warned: set[str] = set()

    def on(self, platform: Target) -> "Inspector":
        other = Inspector(replace(self.target, platform=platform), self.host, self.fetcher)
        other.warned = self.warned
        return other

    def download(self, file: IndexFile, addresses: Callable[[], Iterable[str]] | None = None) -> Path:
        """Return a file among the downloads, which has every hash that is listed for it."""
        fetcher = self.fetcher
        transport = lambda url, part: fetcher.index.download(url, part)  # noqa: E731  The index is slow to set up.
        path = fetcher.downloads.fetch(file.name, file.sha256, addresses or [file.url], transport)
        file.require_hashes(path)
        return path

    def of_wheel(self, wheel: IndexFile, download: Callable[[], Path] | None = None) -> Metadata:
        """Read a wheel's metadata, from the index if it serves that, since the wheel may be large."""
        fetcher = self.fetcher
        if (
            wheel.has_metadata
            and not fetcher.offline
            and not (wheel.sha256 and fetcher.downloads.holds(wheel.sha256))
        ):
            try:
                return Metadata.of(Headers.parse(fetcher.index.read(f"{wheel.url}.metadata")))
            except Unreachable:
                pass

        def read(_: Path) -> dict[str, Any]:
            with Archive(download() if download else self.download(wheel)) as archive:
                return asdict(Metadata.of(read_metadata(archive)))

        # The answer is kept, so that a repeated build need not check the whole wheel's hash for it.
        return Metadata(
            **(fetcher.store.ensure("metadata", wheel.sha256, read).data if wheel.sha256 else read(Path()))
        )

    def of_direct(self, direct: Direct, version: str = "") -> tuple[Direct, IndexFile, Metadata]:
        """Fetch and read a source that is on no index. `version` is the one that a lock file gives it."""
        label = portable(direct.url)
        if direct.kind == "project":
            return direct, IndexFile("", direct.url), self.own_project(local_path(direct.url) or Path())
        direct, archive = fetch_direct(direct, self.fetcher)
        if direct.kind == "git":
            version = version or version_of_commit(direct, self.fetcher)
        elif direct.kind == "folder":
            version = version or version_of_folder(local_path(direct.url) or Path(), self.fetcher)
        hint = "" if direct.kind == "archive" else version
        metadata = self.of_source(archive, label, direct.subdirectory, hint, must_name=True)
        return (
            direct,
            IndexFile(f"{metadata.name}-{metadata.version}.tar", direct.url, archive.name),
            metadata,
        )

    def of_folder(self, folder: Path) -> Metadata:
        return self.of_source(pack_folder(folder, self.fetcher), folder.name, "", "", must_name=True)

    def own_project(self, folder: Path) -> Metadata:
        """Read the user's own project, without running it if only its version is unknown."""
        if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
            raise UsageError(
                f"{folder} has no pyproject.toml or setup.py.", "Run felloe in the project's folder."
            )
        static = static_metadata(folder)
        if static and static.name:
            return replace(static, version=static.version or _OWN_VERSION)
        return self.of_source(
            pack_folder(folder, self.fetcher), folder.name, "", _OWN_VERSION, must_name=True
        )

    def of_source(
        self, archive: Path, label: str, subdirectory: str = "", version: str = "", *, must_name: bool = False
    ) -> Metadata:
        """Read an archive among the downloads. `version` is told to a backend that would ask git.

        With `must_name`, nothing else knows its name and version, so a backend that fails is an error.
        """
        store, target = self.fetcher.store, self.target
        inputs = [archive.name, subdirectory, version, must_name, target.python, self.host.sandboxed]
        read = partial(self._read, archive, label, subdirectory, version, must_name)
        try:
            # Most projects never ask which platform they are on, and then one answer serves all.
            data = store.ensure("metadata", inputs, read).data
            if data.get("platform", str(target.platform)) != str(target.platform):
                data = store.ensure("metadata", [*inputs, str(target.platform)], read).data
        except _Unanswered as unanswered:
            data = unanswered.data
        metadata = Metadata(**data["metadata"])
        if "problem" in data and must_name and not (metadata.name and metadata.version):
            raise FelloeError(data["problem"], data["fix"])
        if "problem" in data and label not in self.warned:
            self.warned.add(label)
            recorded = ", ".join(metadata.requires) or "nothing"
            self.fetcher.reporter.warn(
                f"{data['problem']} What the archive records is taken: {recorded}.", data["fix"]
            )
        return metadata

    def _read(
        self, archive: Path, label: str, subdirectory: str, version: str, must_name: bool, _: Path
    ) -> dict[str, Any]:
        fetcher, host, target = self.fetcher, self.host, self.target
        with fetcher.cache.scratch("sdist") as scratch:
            unpack(archive, scratch / "tree", label)
            tree = scratch / "tree" / subdirectory
            if not (tree.is_dir() and tree.resolve().is_relative_to(scratch.resolve() / "tree")):
                raise UsageError(f"{label} has no folder {subdirectory}.", "Correct its subdirectory.")
            static = static_metadata(tree)
            if static and (not must_name or (static.name and static.version)):
                return {"metadata": asdict(static)}
            recorded = {"metadata": asdict(recorded_metadata(tree))}
            if not may_run_backends(host, fetcher):
                problem = (
                    f"This machine has no sandbox, so the backend of {label} is not asked what it requires."
                )
                fix = "If you trust the package, --no-sandbox asks it."
                raise _Unanswered({**recorded, "problem": problem, "fix": fix})
            fetcher.reporter.note(
                f"{label} has no static metadata, so its build backend is run, without a network."
            )
            variables = {} if (tree / "PKG-INFO").is_file() else version_variables(version)
            try:
                answer = backend_metadata(tree, target.python, target.platform, variables, host, fetcher)
            except BackendFailed as failure:
                problem = f"The backend of {label} cannot say what it requires."
                data = {
                    **recorded,
                    "problem": problem,
                    "fix": f"See {failure.log}",
                    "platform": str(target.platform),
                }
                if must_name:
                    raise _Unanswered(data) from None
                return data
        metadata = {"metadata": asdict(Metadata.of(Headers.parse(answer.metadata)))}
        return {**metadata, "platform": str(target.platform)} if answer.depends_on_platform else metadata
