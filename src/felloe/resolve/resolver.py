"""Resolves a set for one target, as if every missing wheel had been built.

uv chooses. It is told what each release without a wheel requires, and of a release that has no usable file
at all it is shown a stand-in. Those are learned as uv asks for them, until its answer needs nothing new.
"""

import copy
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from packaging.utils import canonicalize_name
from packaging.version import Version

from felloe.errors import FelloeError, MissingError, UsageError
from felloe.net.listings import IndexFile, version_in
from felloe.net.pypi import Releases
from felloe.resolve.choosing import FileChooser, releases_of
from felloe.resolve.formats.pip import PipReader
from felloe.resolve.formats.tables import as_damage_of
from felloe.resolve.lines import LineSolver
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import LockedPackage, Package, direct_at
from felloe.resolve.requirements import ParsedRequirement, ProjectFile, RequirementSet
from felloe.resolve.routes import Routes, built_requirements
from felloe.store.entries import digest
from felloe.system.files import write_atomically
from felloe.system.redact import redact
from felloe.tools.uv_request import NeedsMetadata, Release, ResolveRequest, Unsatisfiable
from felloe.versions import python_number

Solve = Callable[[ResolveRequest], list[LockedPackage]]
_MOST_ROUNDS = 500
# A name in uv's explanation: before a range of versions, or in one of these phrases.
_NAMED = re.compile(
    r"([A-Za-z0-9][\w.-]*)(?=[\[{<>=!~]| was not found)|(?:versions of|require|depends on) ([\w.-]*\w)"
)


def resolve_packages(
    requirements: RequirementSet, inspector: Inspector, routes: Routes, *, to_pin: bool
) -> list[Package]:
    """Return every package of a set: first those of its lock files and projects, then those of its lines."""
    if requirements.lines:
        own = ("constraints", "binary", "prereleases", "uv_settings")
        requirements = replace(requirements, **{name: copy.copy(getattr(requirements, name)) for name in own})
        PipReader(requirements).take_users_settings()
    inspector.fetcher.reporter.progress(0, 0, f"resolving for {inspector.target}")
    chooser, found = FileChooser(requirements, inspector, to_pin=to_pin), dict[str, Package]()
    for file in requirements.files:
        for package in _packages_of(
            file, Steering(requirements, inspector, routes, chooser), chooser, inspector
        ):
            earlier = found.setdefault(package.project, package)
            if earlier.version != package.version:
                versions = (
                    f"{earlier.origin} has {earlier.version}, and {package.origin} has {package.version}"
                )
                raise UsageError(
                    f"A set can hold one release of {package.project}: {versions}.",
                    "Lock again, or build each file by itself.",
                )
    if requirements.lines_for(inspector.target):
        solver = LineSolver(requirements, inspector, dict(found))
        steering = Steering(requirements, inspector, routes, chooser, [*solver.lines, *solver.constraints])
        packages = steering.resolve(solver.solve, roots=[line.project for line in solver.lines], as_pip=True)
        checks_hashes = requirements.require_hashes
        checks_hashes = any(line.hashes for line in solver.lines) if checks_hashes is None else checks_hashes
        if checks_hashes or not all(package.wheels for package in packages):
            parents = solver.parents(steering.hints(), packages)
            packages = [
                replace(package, needed_by=tuple(parents.get(package.project, ()))) for package in packages
            ]
        if checks_hashes:
            solver.require_hashes(packages)
        found |= {package.project: package for package in packages}
    return [found[project] for project in sorted(found)]


def _packages_of(
    file: ProjectFile, steering: "Steering", chooser: FileChooser, inspector: Inspector
) -> list[Package]:
    answer: list[LockedPackage] = []

    def solve(hints: ResolveRequest) -> list[LockedPackage]:
        with as_damage_of(file.path):
            found = file.packages(inspector, hints)
        answer[:] = [
            package for package in found if not (package.direct and package.direct.kind == "project")
        ]
        return [*answer]

    if file.takes_hints:
        packages = steering.resolve(solve, roots=file.roots(), as_pip=False)
    else:
        packages = chooser.choose_all(solve(ResolveRequest()), is_fresh=not file.is_lock)
    parents: dict[str, list[str]] = {}
    for locked in answer:
        for dependency in {*locked.dependencies} - {locked.project}:
            parents.setdefault(dependency, []).append(locked.project)
    return [
        replace(package, needed_by=tuple(sorted(parents.get(package.project, ())))) for package in packages
    ]


class Steering:
    """What uv must be told so that it resolves as if the missing wheels existed. `lines` are for messages."""

    def __init__(
        self,
        requirements: RequirementSet,
        inspector: Inspector,
        routes: Routes,
        chooser: FileChooser,
        lines: Sequence[ParsedRequirement] = (),
    ) -> None:
        self._requirements, self._inspector, self._routes = requirements, inspector, routes
        self._chooser, self._lines = chooser, lines
        self._target, self._fetcher = inspector.target, inspector.fetcher
        self._asked: set[str] = set()
        self._metadata: dict[Release, list[str]] = {}
        self._stand_ins: dict[Release, None] = {}
        self._constraints: list[str] = []
        self._as_pip = False

    def hints(self, constraints: Sequence[str] = ()) -> ResolveRequest:
        metadata, stand_ins = self._metadata, [*self._stand_ins]
        return ResolveRequest(
            constraints=[*self._constraints, *constraints], metadata=metadata, stand_ins=stand_ins
        )

    def resolve(self, solve: Solve, roots: Sequence[str], *, as_pip: bool) -> list[Package]:
        """`roots` are the projects that are asked for by name. `as_pip` holds to all of Requires-Python."""
        self._asked, self._as_pip = {*roots}, as_pip
        # Last time's metadata spares a round for each release. Whatever is used of it is checked again.
        name = digest([sorted(roots), str(self._target), self._fetcher.index.settings])[:20]
        memory = self._fetcher.cache.area("history") / f"requirements-{name}.json"
        with suppress(OSError, ValueError):
            self._metadata = {
                (project, version): lines for project, version, lines in json.loads(memory.read_bytes())
            }
        # Else uv would pass over a release that only a recipe can give, for some ancient one with a wheel.
        for project in roots:
            self._offer_recipe(project)
        try:
            packages = self._settle(solve)
        except Unsatisfiable as error:
            raise self._conflict(str(error)) from None
        if self._requirements.prefer_binary:
            for package in [package for package in packages if not package.wheels and not package.direct]:
                packages = self._prefer_wheel(solve, package, packages)
        lacking = [package.release for package in packages if not (package.wheels or package.direct)]
        write_atomically(
            memory,
            json.dumps(
                [[*release, self._metadata[release]] for release in lacking if release in self._metadata]
            ),
        )
        return packages

    def _settle(self, solve: Solve, constraints: Sequence[str] = ()) -> list[Package]:
        """With further `constraints` it is only a trial, in which no more stand-ins are offered."""
        remembered = bool(self._metadata) and not constraints
        for _ in range(_MOST_ROUNDS):
            try:
                locked = solve(self.hints(constraints))
            except NeedsMetadata as need:
                if not self._supply(need):
                    break
                continue
            except Unsatisfiable as error:
                if not constraints and self._offer_for(str(error)):
                    continue
                if not remembered:
                    raise
                self._metadata, remembered = {}, False
                continue
            packages = self._chooser.choose_all(locked, is_fresh=True)
            if not (
                self._offer_newer(packages) or self._exclude_other_pythons(packages) or self._learn(packages)
            ):
                return packages
        raise FelloeError(
            "The resolution does not settle.", "Narrow the ranges of the packages without wheels."
        )

    def _supply(self, need: NeedsMetadata) -> bool:
        """Give uv the metadata that it would have run code for. Returns whether that is new."""
        # Assume no dependencies; read the metadata only if uv selects this release.
        release, requires = (need.project, need.version), list[str]()
        if need.url:
            metadata = self._inspector.of_direct(direct_at(need.url, need.project))[2]
            release, requires = (need.project, metadata.version), metadata.requires
        is_new = release not in self._metadata
        self._metadata[release] = requires
        for pinned in self._pinned_sdists:
            self._metadata.setdefault(pinned, [])
        return is_new

    @cached_property
    def _pinned_sdists(self) -> list[Release]:
        """The releases that uv must take and has no wheel of. It would stop for each in turn."""
        versions = {
            line.project: part.version
            for line in self._lines
            if line.project in self._asked and line.project not in self._requirements.redescribed
            for part in line.requirement.specifier
            if part.operator == "==" and "*" not in part.version
        }
        self._fetcher.index.look_ahead(versions)
        found = []
        for project, version in versions.items():
            with suppress(MissingError):  # uv will say why.
                files = self._files_of(project, version)
                spellings = {str(Version(version_in(file.name, project))) for file in files}
                if len(spellings) == 1 and not any(
                    file.is_wheel and self._chooser.wheels.is_usable(file) for file in files
                ):
                    found.append((project, spellings.pop()))
        return found

    def _learn(self, packages: Sequence[Package]) -> bool:
        """Correct what uv was told of these releases. Returns whether any of it was wrong."""
        before, versions = dict(self._metadata), dict(package.release for package in packages)
        for package in packages:
            if package.direct or package.project in self._requirements.redescribed:
                continue
            if not package.wheels:
                self._metadata[package.release] = self._requirements_of(package, versions)
            elif package.release in self._stand_ins or package.release in self._metadata:
                self._metadata[package.release] = self._inspector.of_wheel(package.wheels[0]).requires
        return self._metadata != before

    def _requirements_of(self, package: Package, versions: Mapping[str, str]) -> list[str]:
        route = self._routes.route(package, self._target, versions)
        if route.kind != "recipe":
            # The release may be for another framework than the set's. Its requirements then tell uv so.
            route = self._routes.route(package, self._target, {})
        return built_requirements(route, lambda: self._upstreams_requirements(package), self._asked)

    def _upstreams_requirements(self, package: Package) -> list[str]:
        inspector = self._inspector
        if package.source:
            return inspector.of_source(inspector.download(package.source), package.source.name).requires
        wheels = [file for file in self._files_of(package.project, package.version) if file.is_wheel]
        return inspector.of_wheel(wheels[0]).requires if wheels else []

    def _files_of(self, project: str, version: str) -> list[IndexFile]:
        return self._chooser.wheels.files_of(project, Version(version), self._fetcher.index)

    def _exclude_other_pythons(self, packages: Sequence[Package]) -> bool:
        """Rule out the releases that pip would, since uv ignores the upper bound of Requires-Python."""
        count, admits = len(self._constraints), self._chooser.wheels.admits
        for package in packages if self._as_pip else ():
            file = package.source or next(iter(package.wheels), None)
            if file and not admits(file) and self._routes.route(package, self._target, {}).kind != "recipe":
                releases = self._fetcher.index.releases(package.project).items()
                refused = {
                    package.version,
                    *(str(version) for version, files in releases if not any(map(admits, files))),
                }
                self._constraints.append(
                    package.project + ",".join(f"!={version}" for version in sorted(refused))
                )
                self._fetcher.reporter.note(
                    f"{' '.join(package.release)} is for Python {file.requires_python}, so pip skips it."
                )
        return len(self._constraints) > count

    def _offer(self, project: str, versions: Iterable[str]) -> bool:
        """Add stand-ins for those of the versions that have no usable file. Returns whether any is new."""
        count, chooser = len(self._stand_ins), self._chooser
        takes_sdists = not self._requirements.binary.of(project)
        for version in versions:
            files = filter(chooser.is_allowed, self._files_of(project, version))
            if not any(chooser.wheels.is_usable(file) and (file.is_wheel or takes_sdists) for file in files):
                self._stand_ins[project, version] = None
        return len(self._stand_ins) > count

    def _offer_recipe(self, project: str) -> bool:
        before = set(self._stand_ins)
        self._offer(project, self._routes.versions_of(project, self._target))
        # What the recipe alone can tell lets uv pass over the releases for another framework in one round.
        for release in self._stand_ins.keys() - before:
            route = self._routes.route(Package(*release), self._target, {})
            self._metadata.setdefault(release, built_requirements(route, list, self._asked))
        return len(self._stand_ins) > len(before)

    def _offer_newer(self, packages: Iterable[Package]) -> bool:
        """Show uv the newer releases that it cannot see: those of --index, and those that are hidden."""
        count, chooser = len(self._stand_ins), self._chooser
        for package in (package for package in packages if not package.direct):
            project, chosen = package.project, Version(package.version)
            self._offer(
                project, (str(version) for version in chooser.added_wheels(project) if version > chosen)
            )
            if len(self._fetcher.index.settings.indexes) > 1:
                beside = releases_of(package, chooser.wheels, self._fetcher.index)
                self._offer_hidden(
                    project, {version: beside[version] for version in beside if version > chosen}
                )
        return len(self._stand_ins) > count

    def _offer_hidden(self, project: str, releases: Releases) -> bool:
        """Show uv those of the releases that an earlier index hides by having them for other platforms."""
        count, index, wheels = len(self._stand_ins), self._fetcher.index, self._chooser.wheels
        for place in index.settings.indexes[:-1] if self._as_pip else ():
            for version, files in index.releases_on(place, project).items():
                allowed = filter(self._chooser.is_allowed, releases.get(version, ()))
                if not any(map(wheels.is_usable, files)) and any(map(wheels.is_usable, allowed)):
                    self._stand_ins[project, str(version)] = None
        return len(self._stand_ins) > count

    def _offer_for(self, explanation: str) -> bool:
        """Offer what --index or a recipe can give and, failing that, the releases that nothing can."""
        text = " ".join(explanation.split())
        names = [*dict.fromkeys(_names_in(text))]
        added = sum(self._offer(name, map(str, self._chooser.added_wheels(name))) for name in names)
        if added + sum(map(self._offer_recipe, names)):
            return True
        parts = re.split(r"ha(?:s|ve) no (?:usable )?wheels", text)[:-1]
        blamed = [name for part in parts for name in _names_in(part)[-1:]]
        if sum(self._offer_hidden(name, self._fetcher.index.releases(name)) for name in blamed):
            return True
        return sum(self._offer(name, self._published(name)) for name in blamed) > 0

    def _published(self, project: str) -> list[str]:
        releases = self._fetcher.index.releases(project).items()
        return [str(version) for version, files in releases if any(map(self._chooser.is_allowed, files))]

    def _prefer_wheel(self, solve: Solve, package: Package, packages: list[Package]) -> list[Package]:
        """Take an older release that has a wheel on the same index, if that changes no other package."""
        project, index, chooser = package.project, self._fetcher.index, self._chooser
        if package not in packages or self._requirements.binary.of(project) is False:
            return packages
        releases = releases_of(package, chooser.wheels, index)
        with_wheels = {
            version
            for version, files in releases.items()
            if chooser.wheels.wheels_among(filter(chooser.is_allowed, files))
        }
        if not with_wheels:
            return packages
        others = {*index.releases(project), *releases, Version(package.version)}
        others |= {Version(version) for name, version in self._stand_ins if name == project}
        limit = project + ",".join(f"!={version}" for version in sorted(others - with_wheels))
        kept = [
            f"{other.project}=={other.version}"
            for other in packages
            if other is not package and not other.direct
        ]
        try:
            found = self._settle(solve, [limit, *kept])
        except Unsatisfiable:
            return packages
        self._constraints.append(limit)
        taken = next(other.version for other in found if other.project == project)
        self._fetcher.reporter.note(
            f"{project} {package.version} has no wheel for {self._target}, so {taken} is taken, which has."
        )
        return found

    def _conflict(self, explanation: str) -> FelloeError:
        text = " ".join(explanation.split())
        # uv takes an index that refuses for one without the project.
        for project in re.findall(r"([\w.-]+) was not found in", text):
            if fault := self._fetcher.index.fault(project):
                return fault
        named = set(_names_in(text))
        places = "".join(
            f"\n{line.origin}: {line.requirement}" for line in self._lines if line.project in named
        )
        # uv's hints name its own flags, and it was asked about the last possible patch release.
        python = python_number(self._target.python)
        said = re.sub(rf"(>=)?{re.escape(python)}\.99\b", python, explanation.partition("hint: ")[0])
        reason = "\n".join(line.strip() for line in said.splitlines() if line.strip())
        return UsageError(
            redact(f"The requirements cannot be met for {self._target}.{places}\n{reason}"),
            "Correct or loosen those lines, or choose another --python.",
        )


def _names_in(text: str) -> list[str]:
    without_markers = re.sub(r"\{[^}]*\}", "{}", text)
    return [canonicalize_name(before or after) for before, after in _NAMED.findall(without_markers)]
