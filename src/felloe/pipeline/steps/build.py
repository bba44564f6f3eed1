"""Runs the builder, and keeps what it made."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from felloe.bazel.logs import count_compiles
from felloe.builders.base import Gathered
from felloe.errors import FelloeError
from felloe.pipeline.job import Job
from felloe.pipeline.keys import Done, KeyedStep, Stored
from felloe.pipeline.manifest import UNCONFINED, ThirdParty
from felloe.pipeline.steps.patch import warn_of_misses
from felloe.pipeline.steps.provision import BuildInputs, Provisioned, provision
from felloe.pipeline.third_party import keep_linked
from felloe.system.files import copy_file, sha256_of
from felloe.tools.needs import Pinned

LIBRARIES = "libraries"


class Built(msgspec.Struct, frozen=True):
    """The artifact in the step's folder, and the libraries to bundle beside it, by their hashes."""

    file: str
    sha256: str
    compiled: int
    compiled_remotely: int
    downloads: Pinned
    libraries: dict[str, str]
    linked: tuple[ThirdParty, ...]
    # Of each of the builder's patches that was applied.
    patch_misses: dict[str, tuple[str, ...]]
    backend_packages: Pinned
    warnings: tuple[str, ...]
    broken_calls: tuple[str, ...]
    sandbox: str


# A workspace, and what its builder has downloaded.
Prepared = tuple[Provisioned, Gathered]


def is_built(inputs: BuildInputs, job: Job) -> bool:
    return KeyedStep("build", inputs, Built, job).is_stored()


def prepare(inputs: BuildInputs, job: Job, *, for_offline: bool = False) -> Prepared:
    ready = provision(inputs, job)
    return ready, ready.builder.gather_downloads(ready.workspace, for_offline=for_offline)


def build(inputs: BuildInputs, job: Job, prepared: Prepared | None, *, is_draft: bool) -> Done[Stored[Built]]:
    def make(folder: Path) -> Built:
        ready, gathered = prepared or prepare(inputs, job)
        artifact = ready.builder.run(ready.workspace)
        copy_file(artifact, folder / artifact.name)
        compiles = count_compiles(sorted(job.work.glob("profiles/*")))
        remarks = ready.builder.packager.remarks(ready.workspace)
        return Built(
            file=artifact.name,
            sha256=sha256_of(folder / artifact.name),
            compiled=compiles.local + compiles.remote + remarks.compiled,
            backend_packages=gathered.packages,
            warnings=remarks.warnings,
            broken_calls=tuple(ready.builder.packager.broken_calls(artifact, ready.workspace)),
            sandbox=ready.workspace.policy.sandbox or UNCONFINED,
            compiled_remotely=compiles.remote,
            downloads=gathered.downloads,
            patch_misses=dict(gathered.patch_misses),
            libraries=_keep_libraries(ready.workspace.tree, inputs.libraries_to_bundle, folder / LIBRARIES),
            linked=keep_linked(
                ready.builder,
                ready.workspace,
                inputs.further_sources,
                [pin.name for pin in gathered.downloads],
                folder,
            ),
        )

    done = KeyedStep("build", inputs, Built, job).run(make)
    inputs.builder.identity.stage.lock_downloads(done.value.result.downloads, job.fetcher)
    warn_of_misses(done.value.result.patch_misses, job)
    for warning in done.value.result.warnings:
        job.reporter.warn(warning)
    if calls := done.value.result.broken_calls:
        _report_broken(calls, job, is_draft=is_draft)
    return done


def _report_broken(calls: Sequence[str], job: Job, *, is_draft: bool) -> None:
    """A draft's only test is an import, which these pass. A recipe's author may know them to be unused."""
    more = [f"There are {len(calls)} such calls."] if len(calls) > 1 else []
    message = "\n".join(["The wheel has functions that fail on this Python when called.", calls[0], *more])
    fix = "Use a newer release or an older Python, or patch the source in a recipe."
    if is_draft:
        raise FelloeError(message, f"{fix} With any recipe, this is only a warning.")
    job.reporter.warn(message, fix)


def _keep_libraries(tree: Path, names: Sequence[str], folder: Path) -> dict[str, str]:
    kept = {}
    for library in (path for name in names for path in sorted((tree / name).glob("*"))):
        if (
            library.is_file()
            and re.search(r"\.(so[.\d]*|dylib|dll)$", library.name)
            and library.name not in kept
        ):
            copy_file(library, folder / library.name)
            kept[library.name] = sha256_of(library)
    return kept
