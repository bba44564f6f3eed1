"""Chooses a cell's remedies: those on record, those foreseen, and those for a failure."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs
from packaging.utils import canonicalize_name

from felloe.diagnose.matching import Cause
from felloe.diagnose.remedies import (
    AddBazelFlags,
    AddBuildRequirement,
    AddCompilerFlags,
    AddLibrary,
    Applied,
    Remedy,
    SetRecipeKey,
    is_safe,
    overrules,
)
from felloe.diagnose.wording import BuildContext, alternatives, from_this_machine, in_brief
from felloe.drafting.conda_namesake import packages_named_like
from felloe.drafting.foresight import FORESEEN, Signs
from felloe.drafting.upstream_wheel import other_release, upstreams_modules
from felloe.errors import FelloeError, MissingError, UsageError
from felloe.pipeline.job import Options
from felloe.pipeline.plan import Plan, make_plan
from felloe.pipeline.steps.fetch import fetch_sources
from felloe.python.compilation import NeedsAvx
from felloe.sources.locations import Source
from felloe.store.entries import digest
from felloe.store.lock_file import LOCK_NAME
from felloe.store.requests import RemediesRequest, UpstreamModulesRequest
from felloe.tools.fetcher import Fetcher

MOST_ATTEMPTS = 6
_MOST_GUESSES = 2
_NEEDS_A_PATCH = "Its usual remedy did not cure it. Use another release, or patch this one with felloe shell."
_NAME_ITS_FOLDER = (
    "The build has this library, and does not look where it is. Most projects read a variable for that.\n"
    'In the recipe, under [build.env], set the one that its setup.py names to "{{ paths.libraries }}".'
)
# What a library that was only foreseen may itself have caused.
_OF_LIBRARIES = {
    "compile-error",
    "library-api-changed",
    "library-too-old",
    "link-error",
    "undefined-reference",
}


@dataclass(frozen=True)
class Failure:
    """How an attempt failed."""

    error: FelloeError
    step: str
    causes: Sequence[Cause]


@dataclass(frozen=True)
class Progress:
    """How far a cell's attempts have got. It outlasts a wait for another cell."""

    applied: tuple[Applied, ...] = ()
    tried: frozenset[Remedy] = frozenset()
    attempts: int = 1
    is_spent: bool = False
    # After the last failure: a sentence that names another release to use.
    instead: str = ""


class Retries:
    """The remedies of one cell, from one attempt to the next."""

    def __init__(self, plan: Plan, options: Options, fetcher: Fetcher, progress: Progress | None) -> None:
        self._plan, self._options, self._fetcher = plan, options, fetcher
        # Nobody wrote it, so it has no choices that felloe must respect.
        self._is_draft = plan.loaded.is_draft_in(fetcher.cache.area("store"))
        # Whether the command's indexes may be asked about it.
        self._is_listed = self._is_draft and bool(plan.spec.source[0].pypi) and not plan.loaded.has_own_index
        self._may_ask = not (fetcher.pins.locked or fetcher.offline)
        self._before: Progress | None = None
        # The packages that were tried only for their names, and what each was hoped to have.
        self._guessed: dict[Remedy | None, str] = {}
        self.progress = progress or Progress(self._at_first() if options.retry else ())

    def plan(self) -> Plan:
        """Return the plan of the next attempt."""
        loaded, applied = self._plan.loaded, self.progress.applied
        if not (applied or self._upstreams_modules):
            return self._plan
        recipe = loaded.recipe
        if self._upstreams_modules:
            wheel = structs.replace(recipe.wheel, modules=self._upstreams_modules)
            recipe = structs.replace(recipe, wheel=wheel)
        for entry in applied:
            recipe = entry.remedy.apply(recipe)
        loaded = replace(loaded, recipe=recipe, remedies=tuple(entry.as_table() for entry in applied))
        return make_plan(loaded, self._plan.cell, self._plan.options)

    def succeeded(self) -> None:
        """Record the remedies, so that the next build starts with them."""
        if self._options.retry and (self.progress.applied or (self._is_draft and self._may_ask)):
            tables = [entry.as_table() for entry in self.progress.applied]
            self._fetcher.pins.record(_request(self._plan, bool(self._options.source)), tables)

    def go_on(self, failure: Failure) -> bool:
        """Take the next remedy for a failure, and return whether there was one."""
        progress = self._before = self.progress
        if not self._options.retry or self._fetcher.pins.locked:
            return False
        if progress.is_spent or progress.attempts >= MOST_ATTEMPTS:
            return False
        for entry in self._candidates(failure):
            if entry.remedy not in progress.tried and self._helps(entry.remedy):
                self._fetcher.reporter.note(f"{entry.cause}: trying again with {in_brief(entry.remedy)}.")
                applied, tried = (*progress.applied, entry), progress.tried | {entry.remedy}
                self.progress = Progress(applied, tried, progress.attempts + 1)
                return True
        return self._drop_foreseen_libraries(failure)

    def take_back(self, failure: Failure, earlier: FelloeError) -> bool:
        """Undo the last change if it only led astray, and return whether it did. `earlier` then says so."""
        before, self._before = self._before, None
        assert before
        is_unobtainable = failure.step == "provision" and isinstance(failure.error, MissingError)
        has_dropped = len(self.progress.applied) < len(before.applied)
        last = None if has_dropped else self.progress.applied[-1].remedy
        is_still_missed = last in self._guessed and self._guessed[last] in _missed(failure.causes)
        if not (is_unobtainable or has_dropped or is_still_missed or isinstance(earlier, NeedsAvx)):
            return False
        if has_dropped:  # Nothing is left to try.
            self.progress = replace(before, attempts=self.progress.attempts, is_spent=True)
            return True
        reason = failure.causes[0].message if failure.causes else failure.error.message
        tried = f"felloe tried {in_brief(self.progress.applied[-1].remedy)}: {reason.splitlines()[0]}"
        earlier.message = f"{earlier.message}\n{tried}"
        self.progress = replace(self.progress, applied=before.applied)
        return True

    def advise(self, error: FelloeError) -> None:
        """Find which other release to ask for, where nothing has cured this one."""
        plan = self._plan
        if self._is_listed and error.exit_code == FelloeError.exit_code and not self._fetcher.offline:
            with suppress(FelloeError):
                other = other_release(
                    plan.spec.name, plan.cell.release.version, plan.cell.target, self._fetcher
                )
                self.progress = replace(self.progress, instead=other)

    def without_dead_ends(self, causes: Sequence[Cause]) -> list[Cause]:
        """Return the causes, with another fix for each that advises what has been tried."""
        return [self._without_dead_end(cause) for cause in causes]

    def _without_dead_end(self, cause: Cause) -> Cause:
        context = BuildContext(by_felloe=True, own_compiler=True, bazel=bool(self._plan.builder.stage.NAME))
        tried = self.progress.tried | {entry.remedy for entry in self.progress.applied}
        if not cause.remedies:
            return cause
        if all(map(self._has_library, cause.remedies)):
            return replace(cause, fix=_NAME_ITS_FOLDER, remedies=())
        if not tried.issuperset(cause.remedies):
            return cause
        if cause.library:
            return replace(cause, fix=from_this_machine(cause.library, context), remedies=())
        rest = cause.fix.removeprefix(alternatives(cause.remedies, context)).strip()
        return replace(cause, fix=rest or _NEEDS_A_PATCH, remedies=())

    def _has_library(self, remedy: Remedy) -> bool:
        """Return whether a remedy adds only packages that the build has, at whatever version."""
        present = {spec.split()[0] for spec in self.plan().loaded.recipe.libraries.conda}
        return isinstance(remedy, AddLibrary) and present.issuperset(remedy.conda)

    def _at_first(self) -> tuple[Applied, ...]:
        recorded = recorded_remedies(self._plan, self._fetcher, of_checkout=bool(self._options.source))
        applied = tuple(self._foreseen() if recorded is None else recorded)
        if applied:
            remedies = "; ".join(in_brief(entry.remedy) for entry in applied)
            self._fetcher.reporter.note(f"{self._plan.spec.name} is built with {remedies}.")
        return applied

    def _foreseen(self) -> list[Applied]:
        if self._plan.builder.stage.NAME or not (self._is_draft and self._may_ask and self._signs):
            return []
        name, cell, foreseen = self._plan.spec.name, self._plan.cell, []
        if self._plan.builder.packager.compilation:
            foreseen = self._signs.libraries(name, cell.release.version, cell.platform, self._fetcher)
        foreseen += self._signs.tools(cell.python)
        return [entry for entry in foreseen if self._has_effect(entry.remedy)]

    def _candidates(self, failure: Failure) -> Iterator[Applied]:
        if isinstance(failure.error, NeedsAvx):
            remedy = SetRecipeKey("compiler", "baseline_sources", failure.error.sources)
            yield Applied(remedy, "cpu-level-too-high")
        if failure.step not in ("provision", "build"):
            return
        causes = [cause for cause in failure.causes if not cause.guess]
        for cause in causes:
            yield from (Applied(remedy, cause.id) for remedy in cause.remedies)
            if not self._plan.builder.stage.NAME and self._signs:
                others = self._signs.alternatives(cause.id, self._plan.cell.python)
                yield from (Applied(remedy, cause.id) for remedy in others)
            if cause.library and not cause.remedies:
                yield from (Applied(remedy, cause.id) for remedy in self._named_like(cause.library))

    def _named_like(self, library: str) -> list[Remedy]:
        names: list[str] = []
        if self._may_ask and self._has_effect(AddLibrary(library, ())):
            with suppress(MissingError):  # The failure at hand is the one to report.
                names = packages_named_like(library, self._plan.cell.platform, self._fetcher)
        remedies: list[Remedy] = [AddLibrary(library, (name,)) for name in names[:_MOST_GUESSES]]
        self._guessed |= dict.fromkeys(remedies, library)
        return remedies

    def _helps(self, remedy: Remedy) -> bool:
        recipe = self.plan().loaded.recipe
        if not self._is_draft and overrules(remedy, self._plan.loaded.recipe):
            return False
        if self._has_library(remedy):
            return False
        return is_safe(remedy) and self._has_effect(remedy) and remedy.apply(recipe) != recipe

    def _has_effect(self, remedy: Remedy) -> bool:
        builder = self._plan.builder
        if builder.stage.NAME:  # It takes its libraries and tools by its own rules.
            return isinstance(remedy, AddCompilerFlags | AddBazelFlags | AddBuildRequirement)
        of_compiler = isinstance(remedy, AddLibrary) or getattr(remedy, "table", "") == "compiler"
        return bool(builder.packager.compilation) or not of_compiler

    def _drop_foreseen_libraries(self, failure: Failure) -> bool:
        """A project that carries its own copy of a library may not build with another."""
        progress = self.progress
        foreseen = [
            entry.remedy
            for entry in progress.applied
            if entry.cause == FORESEEN and isinstance(entry.remedy, AddLibrary)
        ]
        is_suspect = not _OF_LIBRARIES.isdisjoint(cause.id for cause in failure.causes[:1])
        if not (foreseen and is_suspect):
            return False
        names = ", ".join(map(in_brief, foreseen))
        self._fetcher.reporter.warn(f"Trying again without {names}. The wheel may then do less.")
        kept = tuple(entry for entry in progress.applied if entry.remedy not in foreseen)
        self.progress = Progress(kept, progress.tried, progress.attempts + 1)
        return True

    @cached_property
    def _source(self) -> Source | None:
        with suppress(FelloeError):  # The attempt reports it.
            return fetch_sources({"source": self._plan.spec.source}, self._options, self._fetcher)["source"]
        return None

    @cached_property
    def _signs(self) -> Signs | None:
        with suppress(FelloeError):
            return Signs.read(self._source, self._fetcher) if self._source else None
        return None

    @cached_property
    def _upstreams_modules(self) -> tuple[str, ...]:
        plan, pins = self._plan, self._fetcher.pins
        name, cell = plan.spec.name, plan.cell
        if not (self._is_listed and plan.builder.toolchains):
            return ()
        sha256 = plan.spec.source[0].sha256
        request = UpstreamModulesRequest(name, sha256, cell.python, str(cell.platform))
        recorded = pins.recorded(request)
        if recorded is None and self._may_ask:
            modules = upstreams_modules(name, cell.release.version, sha256, cell.target, self._fetcher)
            recorded = tuple({"module": module} for module in modules)
        if recorded is not None:
            pins.record(request, recorded)
        return tuple(str(fact.get("module")) for fact in recorded or ())


def recorded_remedies(
    plan: Plan, fetcher: Fetcher, *, of_checkout: bool = False
) -> tuple[Applied, ...] | None:
    """Return the remedies that a cell was last built with; None if there is no record of it."""
    recorded = fetcher.pins.recorded(_request(plan, of_checkout))
    return None if recorded is None else tuple(map(_read, recorded))


def _missed(causes: Sequence[Cause]) -> set[str]:
    return {cause.library for cause in causes}


def _request(plan: Plan, of_checkout: bool) -> RemediesRequest:
    spec, cell = plan.spec, plan.cell
    # Once its author has changed any of these, a recipe may need other remedies or none.
    written = [
        of_checkout or [location.sha256 or location.commit for location in spec.source],
        [patch.name for patch in plan.all_patches],
        *(spec.libraries.conda, spec.tools.conda, spec.build.requires, spec.build.env),
    ]
    return RemediesRequest(
        canonicalize_name(spec.name),
        cell.release.version,
        cell.python,
        str(cell.platform),
        digest(written)[:20],
        dict(cell.parameters),
    )


def _read(table: dict[str, object]) -> Applied:
    entry = Applied.from_table(table)
    if not (entry and is_safe(entry.remedy)):
        raise UsageError(
            f"{LOCK_NAME} has a remedy that felloe does not apply: {table}",
            "Restore the file, or build with --refresh to find the remedies anew.",
        )
    return entry
