"""Turns the manifests of builds into records of proof."""

from pathlib import Path

from felloe.errors import UsageError
from felloe.pipeline.manifest import MANIFEST_SUFFIX, Manifest, read_manifest
from felloe.pipeline.proof import LEVELS
from felloe.recipe.loader import LoadedRecipe
from felloe.recipe.proofs import OwnRecords, Record, publish_records
from felloe.store.cache import Cache
from felloe.system.files import sha256_of
from felloe.system.redact import redact


def remember(manifest: Manifest, loaded: LoadedRecipe, cache: Cache) -> None:
    """Bring this machine's record up to date with a manifest that has just been written."""
    if record := _record_of(manifest):
        OwnRecords(loaded, cache).add(record)
    else:
        OwnRecords(loaded, cache).withdraw(manifest.sha256)


def record_folder(folder: Path, loaded: LoadedRecipe) -> tuple[Path, int]:
    """Add the recipe's builds at any depth of a folder to its proof.toml. Gives it and their number."""
    name, manifests = loaded.recipe.name, []
    for path in sorted(folder.rglob(f"*{MANIFEST_SUFFIX}")):
        if (manifest := read_manifest(path)).recipe == name:
            artifact = path.with_name(path.name.removesuffix(MANIFEST_SUFFIX))
            if not (artifact.is_file() and sha256_of(artifact) == manifest.sha256):
                raise UsageError(f"The file that {path} describes is not beside it.", "Build it again.")
            manifests.append(manifest)
    if not manifests:
        raise UsageError(f"{folder} holds no build of {name}.", "Name the --out folder of its builds.")
    records = sorted(filter(None, map(_record_of, manifests)), key=lambda record: record.strength)
    failed = [manifest.sha256 for manifest in manifests if not _record_of(manifest)]
    return publish_records(loaded, records, failed), len(manifests)


def _record_of(manifest: Manifest) -> Record | None:
    """None if its proof has failed."""
    if not (level := next((known for known in LEVELS if known == manifest.verified), None)):
        return None
    return Record(
        release=manifest.release,
        parameters={name: redact(value) for name, value in manifest.parameters.items()},
        python=manifest.python,
        platform=manifest.platform,
        host=manifest.host,
        level=level,
        stand_in=any(source.origin == "local" for source in manifest.sources),
        sha256=manifest.sha256,
    )
