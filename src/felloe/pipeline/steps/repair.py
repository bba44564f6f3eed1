"""Bundles libraries and licences, strips the binaries, rewrites requirements and sets the earned tag."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from felloe.pipeline.job import Job
from felloe.pipeline.keys import Done, KeyedStep, Stored
from felloe.pipeline.manifest import ThirdParty
from felloe.pipeline.needs import Resolved
from felloe.pipeline.step_files import ArtifactFile, Files
from felloe.pipeline.steps.build import LIBRARIES, Built
from felloe.pipeline.third_party import kept_licences, origins_of, record_of
from felloe.recipe.model import Repair
from felloe.recipe.rendering import PLACEHOLDERS
from felloe.system.files import sha256_of
from felloe.system.report import listed
from felloe.targets import Target
from felloe.toolchains.base import LanguageToolchain, Toolchain
from felloe.toolchains.system_files import install_for_bundling, left_to_machine
from felloe.tools.cctools import macos_tools
from felloe.tools.libraries import library_folders
from felloe.tools.needs import PinnedNeeds, Role
from felloe.wheels.contents import read_binaries
from felloe.wheels.loader import is_excluded
from felloe.wheels.repair.wheel import repair_wheel
from felloe.wheels.zip.archive import Archive


@dataclass(frozen=True)
class RepairInputs:
    """All that a repair reads. `needs` has those that libraries are looked for in."""

    built_wheel: ArtifactFile
    built_libraries: Files
    linked: tuple[ThirdParty, ...]
    licences: Files
    repair_settings: Repair
    needs: PinnedNeeds
    toolchain: Toolchain | None
    other_toolchains: tuple[LanguageToolchain, ...]
    from_machine: tuple[str, ...]
    platform: Target
    # Set when a bundled system library has changed, to invalidate the cached repair.
    libraries_of_this_machine: tuple[str, Mapping[str, str]] | None = None


class RepairResult(msgspec.Struct, frozen=True):
    """The wheel in the step's folder, and its members that were bundled. A note is a message and a fix."""

    file: str
    sha256: str
    bundled: tuple[str, ...]
    third_party: tuple[ThirdParty, ...]
    notes: tuple[tuple[str, str], ...]
    # The hash of each file that was bundled, by its path.
    copied_from: dict[str, str]
    # The libraries that it links and that cannot be bundled.
    left_to_machine: tuple[str, ...] = ()


def repair_inputs(resolved: Resolved, built: Stored[Built]) -> RepairInputs:
    plan, result = resolved.plan, built.result
    settings, toolchain = plan.spec.repair, plan.builder.toolchains.get("target")
    searched = [Role.LIBRARIES, *([Role.TOOLS] if _below_tools(settings) else [])]
    others = tuple(language.toolchain for language in plan.builder.languages)
    searched += (need.name for used in (toolchain, *others) if used for need in used.needs())
    return RepairInputs(
        built_wheel=ArtifactFile(built.folder / result.file, result.sha256),
        built_libraries=Files({name: built.folder / LIBRARIES / name for name in result.libraries}),
        linked=result.linked,
        licences=Files(kept_licences(result.linked, built.folder)),
        repair_settings=settings,
        needs=resolved.needs.named(searched),
        toolchain=toolchain,
        other_toolchains=others,
        from_machine=plan.spec.libraries.system,
        platform=plan.cell.platform,
    )


def repair(inputs: RepairInputs, job: Job) -> Done[Stored[RepairResult]]:
    settings = inputs.repair_settings

    def make(folder: Path) -> RepairResult:
        library_paths = [*{path.parent for path in inputs.built_libraries.paths.values()}]
        if Role.TOOLS in inputs.needs.needs:
            tools = inputs.needs.folder(Role.TOOLS, job.fetcher)
            library_paths += (Path(f"{tools}{path}") for path in _below_tools(settings))
        supplied = []
        if pins := inputs.needs.pins.get(Role.LIBRARIES, ()):
            prefix = install_for_bundling(inputs.needs, inputs.platform, inputs.toolchain, job.fetcher)
            supplied = library_folders(prefix, inputs.platform)
        if inputs.toolchain:
            library_paths += [*supplied, *inputs.toolchain.runtime_folders(inputs.needs, job.fetcher)]
        for other in inputs.other_toolchains:
            library_paths += other.runtime_folders(inputs.needs, job.fetcher)
        notes: list[tuple[str, str]] = []
        repaired = repair_wheel(
            inputs.built_wheel.path,
            folder,
            exclude=(*settings.exclude, *left_to_machine(pins)),
            library_paths=library_paths,
            supplied=supplied,
            from_machine=inputs.from_machine,
            requires=[(name, line) for name, lines in settings.requires.items() for line in lines or ("",)],
            signing_tools=partial(macos_tools, job.fetcher),
            use_variables=False,
            strip_debug=not settings.keep_debug,
            keep_machine_paths=False,  # They would lead into the cache, which differs on each machine.
            linked_statically=origins_of(inputs.linked, inputs.licences.paths),
            warn=lambda message, fix: notes.append((message, fix)),
        )
        if inputs.toolchain and (reasons := repaired.tag_raised_by):
            message = f"{repaired.path.name} is not manylinux2014: {listed(reasons, 3)}."
            notes.append((message, "To serve older systems, take an older build of that library."))
        if left := _linked_among(repaired.path, left_to_machine(pins)):
            message = f"{repaired.path.name} leaves {listed(left)} to the machine, whose plugins link it too."
            notes.append((message, "Install it from the distribution, wherever the wheel is used."))
        bundled = [record_of(origin, member) for member, origin in repaired.origins.items()]
        third_party = (*map(record_of, repaired.linked_statically), *bundled)
        return RepairResult(
            repaired.path.name,
            sha256_of(repaired.path),
            repaired.bundled,
            third_party,
            tuple(notes),
            _hashes(repaired.copied_from),
            left,
        )

    done = KeyedStep("repair", inputs, RepairResult, job).run(make)
    while not done.ran and (now := _hashes(done.value.result.copied_from)) != done.value.result.copied_from:
        # A library of this machine has changed since then.
        changed = replace(inputs, libraries_of_this_machine=(done.value.identity, now))
        done = KeyedStep("repair", changed, RepairResult, job).run(make)
    for message, fix in done.value.result.notes:
        job.reporter.warn(message, fix)
    return done


def _linked_among(wheel: Path, patterns: Sequence[str]) -> tuple[str, ...]:
    if not patterns:
        return ()
    with Archive(wheel) as archive:
        needed = {name for binary in read_binaries(archive) for name in binary.slice.needed}
    return tuple(sorted(name for name in needed if is_excluded(name, patterns)))


def _hashes(paths: Iterable[str | Path]) -> dict[str, str]:
    return {str(path): sha256_of(Path(path)) if Path(path).is_file() else "" for path in paths}


def _below_tools(settings: Repair) -> list[str]:
    tools = PLACEHOLDERS.tools
    return [path.removeprefix(tools) for path in settings.library_paths if path.startswith(tools)]
