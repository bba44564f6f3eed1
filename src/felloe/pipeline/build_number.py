"""Gives a repaired wheel its build tag, before the proof, so that what is published is what was proven."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from felloe.pipeline.job import Job
from felloe.pipeline.keys import KeyedStep
from felloe.pipeline.step_files import ArtifactFile
from felloe.system.files import sha256_of
from felloe.wheels.repair.retag import retag_wheel


@dataclass(frozen=True)
class _Inputs:
    """All that the numbering reads."""

    wheel: ArtifactFile
    build_number: str


class _Numbered(msgspec.Struct, frozen=True):
    """The wheel in the step's folder."""

    file: str
    sha256: str


def numbered(wheel: ArtifactFile, build_number: str, job: Job) -> ArtifactFile:
    def make(folder: Path) -> _Numbered:
        path = retag_wheel(wheel.path, folder, build=build_number)
        return _Numbered(path.name, sha256_of(path))

    stored = KeyedStep("number", _Inputs(wheel, build_number), _Numbered, job).run(make).value
    return ArtifactFile(stored.folder / stored.result.file, stored.result.sha256)
