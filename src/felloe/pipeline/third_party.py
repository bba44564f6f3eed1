"""The packages whose code a build links into its wheel, and their licences, kept with the build's result."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from felloe.builders.workspace import Workspace
from felloe.pipeline.builder import Builder
from felloe.pipeline.manifest import ThirdParty
from felloe.sources.locations import Source
from felloe.system.files import write_atomically
from felloe.wheels.repair.origins import Origin, licence_files

_FOLDER = "licences"


def keep_linked(
    builder: Builder, workspace: Workspace, sources: Mapping[str, Source], pinned: Sequence[str], folder: Path
) -> tuple[ThirdParty, ...]:
    """What was linked statically, with its licences below `folder`. `pinned` names the downloads."""
    records = []
    for origin in _linked(builder, workspace, sources, pinned):
        for name, text in origin.licences.items():
            write_atomically(folder / _FOLDER / origin.label / name, text)
        records.append(record_of(origin))
    return tuple(records)


def kept_licences(records: Sequence[ThirdParty], folder: Path) -> dict[str, Path]:
    """The files that `keep_linked` left below `folder`, by PACKAGE/FILE."""
    return {
        f"{label_of(record)}/{name}": folder / _FOLDER / label_of(record) / name
        for record in records
        for name in record.licence_files
    }


def origins_of(records: Sequence[ThirdParty], licences: Mapping[str, Path]) -> list[Origin]:
    origins = []
    for record in records:
        texts = {name: licences[f"{label_of(record)}/{name}"].read_bytes() for name in record.licence_files}
        origins.append(Origin(record.name, record.version, record.purl, record.licence, texts))
    return origins


def label_of(record: ThirdParty) -> str:
    return Origin(record.name, record.version, record.purl).label


def record_of(origin: Origin, member: str = "") -> ThirdParty:
    return ThirdParty(
        origin.name, member, origin.version, origin.purl, origin.licence, tuple(origin.licences)
    )


def _linked(
    builder: Builder, workspace: Workspace, sources: Mapping[str, Source], pinned: Sequence[str]
) -> Iterator[Origin]:
    for name, folder in sorted(builder.stage.linked_sources(workspace).items()):
        source = sources.get(f"@{name}")
        texts = licence_files(folder)
        if not texts and source and source.location and source.location.subdir:
            with tempfile.TemporaryDirectory(dir=workspace.folder) as scratch:
                whole = replace(source, location=msgspec.structs.replace(source.location, subdir=""))
                whole.unpack(Path(scratch, "whole"), workspace.fetcher)
                texts = licence_files(Path(scratch, "whole"))
        # One that has no licence and came from nowhere was generated, or is a folder of the project's.
        if texts or source or name in pinned:
            yield Origin(name, licences=texts)
    if toolchain := builder.toolchains.get("target"):
        yield from toolchain.linked_packages(workspace.needs, workspace.fetcher)
    for language in builder.languages:
        yield from language.linked_packages(workspace)
