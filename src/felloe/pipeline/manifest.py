"""The record of how an artifact was made, and how far it is proven. It holds no date and no path."""

import json
from pathlib import Path
from typing import Any

import msgspec

from felloe.errors import UsageError
from felloe.pipeline.proof import FAILED, LEVELS, Level
from felloe.recipe.cell import Cell
from felloe.store.lock_file import Pin
from felloe.system.formats import convert, read_text, require_schema
from felloe.system.redact import redact, redact_document

SCHEMA = 1
MANIFEST_SUFFIX = ".manifest.json"
# In the place of a sandbox's name.
UNCONFINED = "none"
SBOM_SUFFIX = ".cdx.json"
_REBUILD = "Build it again, or remove it."
# What says which file is meant, and holds no address.
_VERBATIM = frozenset({"file", "sha256", "commit", "content", "release", "version", "purl"})


class SourceRecord(msgspec.Struct, omit_defaults=True):
    """A source that went into the artifact."""

    name: str
    origin: str
    sha256: str = ""
    commit: str = ""


class PatchRecord(msgspec.Struct):
    """A patch, and its optional parts that did not apply."""

    name: str
    reason: str
    digest: str
    missed: tuple[str, ...]


class ThirdParty(msgspec.Struct, frozen=True, omit_defaults=True):
    """A package whose code is in the wheel: bundled as `member`, or else linked statically."""

    name: str
    member: str = ""
    version: str = ""
    purl: str = ""
    licence: str = ""
    licence_files: tuple[str, ...] = ()


class Tests(msgspec.Struct, omit_defaults=True):
    """Where the proof ran, and what it ran with."""

    platform: str
    commands: tuple[tuple[str, ...], ...]
    packages: tuple[Pin, ...]
    warnings: tuple[str, ...]
    # What confined them; absent if none ran.
    sandbox: str = ""


class Manifest(msgspec.Struct, omit_defaults=True):
    """FILE.manifest.json. The keys with a default may be absent."""

    schema: int
    felloe: str
    file: str
    sha256: str
    verified: str
    recipe: str
    summary: str
    release: str
    parameters: dict[str, str]
    python: str
    platform: str
    host: str
    sources: tuple[SourceRecord, ...]
    downloads: tuple[Pin, ...]
    patches: tuple[PatchRecord, ...]
    tools: dict[str, tuple[Pin, ...]]
    framework: dict[str, str]
    bazelrc: str
    bundled: tuple[str, ...]
    tests: Tests
    compiler: str = ""
    # What confined the build.
    sandbox: str = ""
    third_party: tuple[ThirdParty, ...] = ()
    # The libraries that cannot be bundled, and that a machine must have.
    left_to_machine: tuple[str, ...] = ()
    # What the recipe was given beyond its own text.
    remedies: tuple[dict[str, Any], ...] | None = None
    # Where `verified` is `failed`: the level of the proof that failed, and its message.
    failed_level: str = ""
    failure: str = ""


def manifest_path(artifact: Path) -> Path:
    return artifact.with_name(artifact.name + MANIFEST_SUFFIX)


def read_manifest(path: Path) -> Manifest:
    try:
        document = json.loads(read_text(path, 16 << 20))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.", _REBUILD) from None
    require_schema(document, SCHEMA, "manifest", path, _REBUILD)
    return convert(document, Manifest, path, _REBUILD)


def json_text(document: object) -> str:
    """A manifest or a bill of materials as it is published, without secrets."""
    masked = redact_document(msgspec.to_builtins(document), _VERBATIM)
    return json.dumps(masked, indent=2, ensure_ascii=False) + "\n"


def manifest_of(artifact: Path, sha256: str) -> Manifest | None:
    """The manifest beside an artifact; None if there is none, or it is of another build of the same name."""
    manifest = read_manifest(manifest_path(artifact)) if manifest_path(artifact).exists() else None
    return manifest if manifest and manifest.sha256 == sha256 else None


def is_of_cell(manifest: Manifest, cell: Cell) -> bool:
    recorded = (manifest.release, manifest.python, manifest.platform)
    same_values = all(
        redact(cell.parameters.get(name, value)) == redact(value)
        for name, value in manifest.parameters.items()
    )
    return same_values and recorded == (cell.release.version, cell.python, str(cell.platform))


def with_proof(manifest: Manifest, level: Level, tests: Tests) -> Manifest:
    """The manifest after a proof. A weaker one changes nothing, and clears no failure of a stronger one."""
    bar = manifest.failed_level or manifest.verified
    if bar in LEVELS[LEVELS.index(level) + bool(manifest.failed_level) :]:
        return manifest
    return msgspec.structs.replace(manifest, verified=level, tests=tests, failed_level="", failure="")


def with_failure(manifest: Manifest, level: Level, message: str) -> Manifest:
    failed = max((known for known in LEVELS if known in (level, manifest.failed_level)), key=LEVELS.index)
    return msgspec.structs.replace(manifest, verified=FAILED, failed_level=failed, failure=redact(message))
