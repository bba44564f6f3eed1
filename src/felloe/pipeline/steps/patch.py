"""Unpacks the source and applies its patches."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from felloe.pipeline.job import Job
from felloe.pipeline.keys import Done, KeyedStep, Stored
from felloe.pipeline.plan import Plan
from felloe.recipe.model import Overlay
from felloe.recipe.patches import Patch
from felloe.sources.locations import Source
from felloe.sources.patching import apply_patch, series_of
from felloe.system.files import remove
from felloe.system.journal import inside
from felloe.tools.git import git_for


@dataclass(frozen=True)
class PatchInputs:
    """All that the patched tree is made of."""

    source: Source
    overlays: tuple[tuple[Overlay, Source], ...]
    patches: tuple[Patch, ...]


class Patched(msgspec.Struct, frozen=True):
    """What missed among the optional parts of each patch. The step's folder is the tree."""

    misses: dict[str, tuple[str, ...]]


Tree = Stored[Patched]


def patch_inputs(plan: Plan, sources: Mapping[str, Source]) -> PatchInputs:
    overlays = tuple((overlay, sources[f"overlay:{overlay.into}"]) for overlay in plan.spec.overlays)
    return PatchInputs(sources["source"], overlays, plan.patches)


def patch(inputs: PatchInputs, job: Job) -> Done[Tree]:
    def make(tree: Path) -> Patched:
        inputs.source.unpack(tree, job.fetcher)
        patches: list[Patch] = []
        for overlay, source in inputs.overlays:
            remove(folder := inside(tree, overlay.into))
            source.unpack(folder, job.fetcher)
            patches += series_of(tree, overlay)
        git = git_for(job.fetcher)
        misses = {patch.name: tuple(apply_patch(patch, tree, git)) for patch in [*patches, *inputs.patches]}
        return Patched({name: found for name, found in misses.items() if found})

    done = KeyedStep("patch", inputs, Patched, job).run(make)
    warn_of_misses(done.value.result.misses, job)
    return done


def warn_of_misses(misses: Mapping[str, tuple[str, ...]], job: Job) -> None:
    for name, found in misses.items():
        for miss in found:
            job.reporter.warn(f"Patch {name}: {miss} The build does not depend on it.")
