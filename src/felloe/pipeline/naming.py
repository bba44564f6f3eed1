"""Gives a repaired wheel its final name before the proof, so that what is published is what was proven."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from felloe.errors import FelloeError
from felloe.pipeline.job import Job
from felloe.pipeline.keys import KeyedStep
from felloe.pipeline.manifest import manifest_of
from felloe.pipeline.plan import Plan
from felloe.pipeline.step_files import ArtifactFile
from felloe.sources.locations import Source
from felloe.system.files import sha256_of
from felloe.wheels.metadata import read_metadata
from felloe.wheels.repair.retag import retag_wheel
from felloe.wheels.zip.archive import Archive


@dataclass(frozen=True)
class _Inputs:
    """All that the retagging reads."""

    wheel: ArtifactFile
    build_number: str | None
    python_tag: str | None
    platform_tag: str | None


class _Retagged(msgspec.Struct, frozen=True):
    """The wheel in the step's folder."""

    file: str
    sha256: str


def retagged(
    wheel: ArtifactFile,
    job: Job,
    *,
    build: str | None = None,
    python_tag: str | None = None,
    platform_tag: str | None = None,
) -> ArtifactFile:
    """Return the wheel with a build number or, if it is pure, with a narrower tag."""

    def make(folder: Path) -> _Retagged:
        path = retag_wheel(
            wheel.path, folder, build=build, python_tag=python_tag, platform_tag=platform_tag, force=not build
        )
        return _Retagged(path.name, sha256_of(path))

    inputs = _Inputs(wheel, build, python_tag, platform_tag)
    stored = KeyedStep("number" if build else "retag", inputs, _Retagged, job).run(make).value
    return ArtifactFile(stored.folder / stored.result.file, stored.result.sha256)


def published_for_another_python(
    path: Path, plan: Plan, sources: Mapping[str, Source]
) -> ArtifactFile | None:
    """Return the file at a path, if an earlier command built it from the same source for another Python."""
    with suppress(FelloeError, OSError):
        manifest = manifest_of(path, sha256_of(path))
        if manifest and manifest.python != plan.cell.python:
            pins = {source.commit or source.sha256 for source in sources.values()}
            if pins == {source.commit or source.sha256 for source in manifest.sources}:
                return ArtifactFile(path, manifest.sha256)
    return None


def requires_the_same(wheel: Path, other: Path) -> bool:
    with Archive(wheel) as first, Archive(other) as second:
        return {*read_metadata(first).all("Requires-Dist")} == {*read_metadata(second).all("Requires-Dist")}
