"""Puts a proven artifact in the output folder, with its manifest and bill of materials."""

import errno
import glob
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from felloe import __version__
from felloe.errors import FelloeError, MissingError
from felloe.pipeline.expectations import WrongWheel
from felloe.pipeline.job import Job
from felloe.pipeline.keys import Done
from felloe.pipeline.manifest import (
    SBOM_SUFFIX,
    SCHEMA,
    Manifest,
    PatchRecord,
    SourceRecord,
    Tests,
    is_of_cell,
    json_text,
    manifest_of,
    manifest_path,
    read_manifest,
    with_failure,
)
from felloe.pipeline.needs import Resolved
from felloe.pipeline.plan import Plan
from felloe.pipeline.proof import LEVELS, level_of
from felloe.pipeline.proof_records import remember
from felloe.pipeline.sbom import make_sbom
from felloe.pipeline.step_files import ArtifactFile
from felloe.pipeline.steps.build import Built
from felloe.pipeline.steps.patch import Patched
from felloe.pipeline.steps.repair import RepairResult
from felloe.pipeline.steps.verify import Verified
from felloe.sources.locations import Source
from felloe.store.entries import digest
from felloe.system.files import replacing, sha256_of, write_atomically
from felloe.system.redact import redact_document
from felloe.toolchains.choice import system_compiler


@dataclass(frozen=True)
class Results:
    """What the steps before gave."""

    resolved: Resolved
    sources: Mapping[str, Source]
    patched: Patched
    built: Built
    repaired: RepairResult | None
    artifact: ArtifactFile
    verified: Verified


def published_name(plan: Plan, artifact: ArtifactFile) -> str:
    if plan.spec.product == "wheel":
        return artifact.path.name
    return f"{plan.spec.name}-{plan.cell.release.version}-{plan.cell.platform}"


def publish(results: Results, out: Path, job: Job) -> Done[Path]:
    plan, manifest = results.resolved.plan, _manifest(results)
    target = out / manifest.file
    manifest = _with_strongest_proof(manifest, target, plan)
    sbom = make_sbom(manifest)
    records = {
        manifest_path(target): json_text(manifest),
        target.with_name(target.name + SBOM_SUFFIX): json_text(sbom),
    }
    with job.fetcher.cache.lock(
        "publish", digest(str(target.resolve()))[:20], str(target), job.reporter.note
    ):
        for leftover in out.glob(f".{glob.escape(target.name[:120])}*.tmp"):
            leftover.unlink()
        changed = {path: text for path, text in records.items() if not _holds(path, text)}
        is_new = not target.is_file() or sha256_of(target) != manifest.sha256
        if is_new:
            _warn_of_another_cell(target, plan, job)
        try:
            # All are written before any takes its place, so that a full disk leaves the old ones together.
            with ExitStack() as stack:
                for path, text in changed.items():
                    stack.enter_context(replacing(path)).write_text(text, encoding="utf-8")
                if is_new:
                    copy = shutil.copy if plan.spec.product == "program" else shutil.copyfile
                    copy(results.artifact.path, stack.enter_context(replacing(target)))
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            fix = "Free some space there" if is_full else "Check its owner and mode"
            raise MissingError(
                f"Cannot write into {out}: {error.strerror}.", f"{fix}, or name another folder with --out."
            ) from None
    remember(manifest, plan.loaded, job.fetcher.cache)
    ran = is_new or bool(changed)
    return Done(target, ran, str(out) if ran else "")


def tests_of(verified: Verified, plan: Plan) -> Tests:
    return Tests(
        str(plan.cell.host), verified.commands, verified.packages, verified.warnings, verified.sandbox
    )


def record_failure(path: Path, sha256: str, plan: Plan, error: FelloeError, job: Job) -> None:
    """Withdraw the proof in the manifest beside a file of these bytes, which have now failed."""
    if error.exit_code != FelloeError.exit_code or isinstance(error, WrongWheel):
        return
    if (manifest := manifest_of(path, sha256)) and is_of_cell(manifest, plan.cell):
        failed = with_failure(manifest, level_of(plan.cell.target), error.message.partition("\n")[0])
        write_atomically(manifest_path(path), json_text(failed))
        remember(failed, plan.loaded, job.fetcher.cache)


def _with_strongest_proof(manifest: Manifest, target: Path, plan: Plan) -> Manifest:
    """Return the manifest to write. What has been shown of the same bytes is never taken back."""
    try:
        before = manifest_of(target, manifest.sha256)
    except FelloeError:
        return manifest
    if not before or before.verified not in LEVELS:
        return manifest
    was, now = (LEVELS.index(proof.verified) for proof in (before, manifest))
    if not is_of_cell(before, plan.cell):
        return before if was >= now and before.recipe == manifest.recipe else manifest
    return structs.replace(manifest, verified=before.verified, tests=before.tests) if was > now else manifest


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def _warn_of_another_cell(target: Path, plan: Plan, job: Job) -> None:
    with suppress(FelloeError):  # It has no manifest that can be read.
        before = read_manifest(manifest_path(target))
        if target.is_file() and (before.recipe, redact_document(before.parameters)) != (
            plan.spec.name,
            redact_document(dict(plan.cell.parameters)),
        ):
            settings = "".join(f", {name} {value}" for name, value in before.parameters.items())
            message = f"{target} replaces the file of that name that was built for {before.recipe}{settings}."
            job.reporter.warn(message, "To keep both, build each into its own --out.")


def _manifest(results: Results) -> Manifest:
    plan = results.resolved.plan
    unused = {
        patch.name: ("The build does not use its repository.",) for patch in plan.builder.stage.patches()
    }
    misses = results.patched.misses | unused | results.built.patch_misses
    cell, toolchain = plan.cell, plan.builder.toolchains.get("target")
    asked = results.built.backend_packages
    return Manifest(
        schema=SCHEMA,
        felloe=__version__,
        file=published_name(plan, results.artifact),
        sha256=results.artifact.sha256,
        verified=results.verified.level,
        recipe=plan.spec.name,
        summary=plan.spec.summary,
        release=cell.release.version,
        parameters=dict(cell.parameters),
        python=cell.python,
        platform=str(cell.platform),
        host=str(cell.host),
        sources=tuple(
            SourceRecord(key, source.origin, "" if source.commit else source.sha256, source.commit)
            for key, source in results.sources.items()
        ),
        downloads=results.built.downloads,
        patches=tuple(
            PatchRecord(p.name, p.reason, digest(p.content), misses.get(p.name, ())) for p in plan.all_patches
        ),
        tools={
            **{str(role): pins for role, pins in results.resolved.needs.used_for("build").pins.items()},
            **({"backend-packages": asked} if asked else {}),
        },
        framework=dict(plan.facts.get("framework", {})),
        sandbox=results.built.sandbox,
        left_to_machine=results.repaired.left_to_machine if results.repaired else (),
        remedies=plan.loaded.remedies,
        bazelrc=plan.builder.stage.configuration(),
        bundled=results.repaired.bundled if results.repaired else (),
        third_party=results.repaired.third_party if results.repaired else results.built.linked,
        tests=tests_of(results.verified, plan),
        compiler=toolchain.describe()
        if toolchain and toolchain.needs()
        else ""
        if cell.pure
        else system_compiler(cell.target),
    )
