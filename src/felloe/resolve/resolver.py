"""Resolves requirements for one target, as if every missing wheel had been built.

uv chooses. It is told what each release without a wheel requires, and of a release that has no usable file
at all it is shown a stand-in. Those are learned as uv asks for them, until its answer needs nothing new.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from felloe.errors import FelloeError, UsageError
from felloe.net.addresses import without_login
from felloe.net.downloads import HashMismatch
from felloe.net.pypi import IndexFile
from felloe.resolve.metadata import sdist_requirements, wheel_requirements
from felloe.resolve.requirements import ParsedRequirement, RequirementSet
from felloe.resolve.routes import Routes, built_requirements
from felloe.store.entries import digest
from felloe.system.files import write_atomically
from felloe.system.redact import redact
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import PythonTarget
from felloe.tools.uv_resolver import NeedsMetadata, Package, Release, ResolveRequest, Unsatisfiable
from felloe.versions import python_number

_MOST_ROUNDS = 500
# A name in uv's explanation: before a range of versions, or in one of these phrases.
_NAMED = re.compile(
    r"([A-Za-z0-9][\w.-]*)(?=[\[{<>=!~]| was not found)|(?:versions of|require|depends on) ([\w.-]*\w)"
)


class Resolver:
    """One set of requirements, and what has been learned for it."""

    def __init__(
        self, wanted: RequirementSet, target: PythonTarget, routes: Routes, fetcher: Fetcher
    ) -> None:
        self._wanted, self._target, self._routes, self._fetcher = wanted, target, routes, fetcher
        self._uv, self._lines = fetcher.resolver(target), wanted.lines_for(target)
        self._asked = {line.project for line in self._lines}
        # A lock file has been resolved already.
        self._is_locked = not wanted.lines
        self._metadata: dict[Release, list[str]] = {}
        self._stand_ins: dict[Release, None] = {}
        self._known: dict[IndexFile, list[str]] = {}

    def resolve(self) -> list[Package]:
        if not self._lines:
            return []
        question = self._question()
        self._fetcher.reporter.progress(0, 0, f"resolving for {self._target}")
        # Last time's metadata spares a round for each release. Whatever is used of it is checked again.
        name = digest([question.requirements, str(self._target), self._fetcher.index.settings])[:20]
        memory = self._fetcher.cache.area("history") / f"requirements-{name}.json"
        with suppress(OSError, ValueError):
            self._metadata = {(it, version): lines for it, version, lines in json.loads(memory.read_bytes())}
        # Else uv would pass over a release that only a recipe can give, for some ancient one with a wheel.
        with_recipes = [it.project for it in self._lines if self._routes.recipe_of(it.project)]
        self._fetcher.index.look_ahead(with_recipes)
        for project in with_recipes:
            self._offer_recipe(project)
        try:
            packages = self._settle(question)
        except Unsatisfiable as error:
            raise self._conflict(str(error)) from None
        lacking = [package for package in packages if not self._has_wheel(package)]
        self._fetcher.index.look_ahead(package.project for package in lacking)
        for package in () if self._is_locked else lacking:
            question, packages = self._prefer_wheel(package, question, packages)
        kept = [[*it.release, self._metadata[it.release]] for it in packages if it.release in self._metadata]
        write_atomically(memory, json.dumps(kept))
        packages = [self._allowed(package) for package in packages]
        parents: Mapping[str, Sequence[str]] = {line.project: line.needed_by for line in self._lines}
        if not self._is_locked and not all(package.wheels for package in packages):
            parents = self._uv.parents(self._informed(question), packages)
        return [replace(it, needed_by=tuple(parents.get(it.project, ()))) for it in packages]

    def releases_with_wheels(self, project: str) -> list[Version]:
        """The final ones, oldest first."""
        found = self._fetcher.index.releases(project).items()
        return sorted(it for it, files in found if not it.is_prerelease and any(map(self._serves, files)))

    def _question(self) -> ResolveRequest:
        def texts(lines: Iterable[ParsedRequirement]) -> list[str]:
            return [str(line.requirement) for line in lines]

        wanted = self._wanted
        flags = ["--no-deps"] if self._is_locked else []
        flags += ["--prerelease=allow"] if wanted.prereleases else []
        return ResolveRequest(texts(self._lines), texts(wanted.constraints), texts(wanted.overrides), flags)

    def _informed(self, question: ResolveRequest) -> ResolveRequest:
        return replace(question, metadata=self._metadata, stand_ins=list(self._stand_ins))

    def _settle(self, question: ResolveRequest, *, may_offer: bool = True) -> list[Package]:
        remembered = bool(self._metadata) and may_offer
        for _ in range(_MOST_ROUNDS):
            try:
                packages = self._uv.packages(self._informed(question))
            except NeedsMetadata as need:
                if need.release in self._metadata:
                    break
                self._metadata[need.release] = []  # Only if uv keeps this release is the truth worth finding.
                continue
            except Unsatisfiable as error:
                if may_offer and self._offer_for(str(error)):
                    continue
                if not remembered:
                    raise
                self._metadata, remembered = {}, False
                continue
            if self._is_locked or not self._learn(packages):
                return packages
        raise FelloeError(
            "The resolution does not settle.", "Narrow the ranges of the packages without wheels."
        )

    def _learn(self, packages: Sequence[Package]) -> bool:
        """Correct what uv was told of these releases. Returns whether any of it was wrong."""
        before, versions = dict(self._metadata), dict(package.release for package in packages)
        for package in packages:
            if self._has_wheel(package):
                self._metadata.pop(package.release, None)
            else:
                self._metadata[package.release] = self._requirements_of(package, versions)
        return self._metadata != before

    def _requirements_of(self, package: Package, versions: Mapping[str, str]) -> list[str]:
        route = self._routes.route(package, self._target, versions)
        if route.kind != "recipe":
            # The release may be for another framework than the set's. Its requirements then tell uv so.
            route = self._routes.route(package, self._target, {})
        return built_requirements(route, lambda: self._upstreams_requirements(package), self._asked)

    def _upstreams_requirements(self, package: Package) -> list[str]:
        # Before any of its code can run, it must be the file that the user's hashes allow.
        allowed = self._allowed(package)
        others = self._fetcher.index.releases(package.project).get(Version(package.version), ())
        file = next(filter(None, (*allowed.wheels, allowed.sdist, *others)), None)
        if file and file not in self._known:
            self._known[file] = (
                wheel_requirements(file, self._fetcher)
                if file.name.endswith(".whl")
                else sdist_requirements(file, self._target.python, self._routes.host, self._fetcher)
            )
        return self._known[file] if file else []

    def _has_wheel(self, package: Package) -> bool:
        return bool(package.wheels) and not {":all:", package.project} & self._wanted.no_binary

    def _serves(self, file: IndexFile) -> bool:
        is_fit = file.name.endswith(".whl") and self._uv.fit(file.name) is not None
        return is_fit and not file.yanked and self._admits(file)

    def _admits(self, file: IndexFile) -> bool:
        """By the lower bound of Requires-Python alone, as uv does."""
        with suppress(InvalidSpecifier):
            floors = [it for it in SpecifierSet(file.requires_python) if it.operator.startswith(">")]
            return all(f"{python_number(self._target.python)}.99" in floor for floor in floors)
        return True

    def _offer(self, project: str, versions: Iterable[str]) -> bool:
        """Add stand-ins for those of the versions that have no usable file. Returns whether any is new."""
        count = len(self._stand_ins)
        for version in versions:
            files = self._fetcher.index.releases(project).get(Version(version), ())
            if not any(self._serves(file) or not file.name.endswith(".whl") for file in files):
                self._stand_ins[project, version] = None
        return len(self._stand_ins) > count

    def _offer_recipe(self, project: str) -> bool:
        before = set(self._stand_ins)
        self._offer(project, self._routes.versions_of(project, self._target))
        # What the recipe alone can tell lets uv pass over the releases for another framework in one round.
        for release in (new := self._stand_ins.keys() - before):
            route = self._routes.route(Package(*release), self._target, {})
            self._metadata.setdefault(release, built_requirements(route, list, self._asked))
        return bool(new)

    def _offer_for(self, explanation: str) -> bool:
        """Offer what a recipe can build and, only if that is nothing new, the releases that nothing can."""
        text = " ".join(explanation.split())
        if sum(map(self._offer_recipe, _names_in(text))):
            return True
        blamed = [
            name
            for part in re.split(r"ha(?:s|ve) no (?:usable )?wheels", text)[:-1]
            for name in _names_in(part)[-1:]
        ]
        return sum(self._offer(name, self._published(name)) for name in blamed) > 0

    def _published(self, project: str) -> list[str]:
        found = self._fetcher.index.releases(project).items()
        return [
            str(version)
            for version, files in found
            if any(self._admits(it) and not it.yanked for it in files)
        ]

    def _prefer_wheel(
        self, package: Package, question: ResolveRequest, packages: list[Package]
    ) -> tuple[ResolveRequest, list[Package]]:
        """Take another release that has a wheel, if that is allowed and changes no other package."""
        project = package.project
        ranges = [line.requirement.specifier for line in self._lines if line.project == project]
        if (
            package not in packages
            or self._from_every_index(package).wheels
            or {":all:", project} & self._wanted.no_binary
            or not any(all(version in it for it in ranges) for version in self.releases_with_wheels(project))
        ):
            return question, packages
        with_wheels = {str(version) for version in self.releases_with_wheels(project)}
        lacking = [f"!={it}" for name, it in self._stand_ins if name == project and it not in with_wheels]
        others = [f"{it.project}=={it.version}" for it in packages if it is not package]
        trial = replace(
            question,
            constraints=[*question.constraints, project + ",".join(lacking)],
            flags=[*question.flags, f"--only-binary={project}"],
        )
        try:
            found = self._settle(replace(trial, constraints=[*trial.constraints, *others]), may_offer=False)
        except Unsatisfiable:
            return question, packages
        taken = next(it for it in found if it.project == project)
        self._fetcher.reporter.note(
            f"{project} {package.version} has no wheel for {self._target}, so {taken.version} is taken, "
            f"which has. To build the other, require {project}=={package.version}."
        )
        pins = [f"{it.project}=={it.version}" for it in found]
        return replace(question, constraints=[*question.constraints, *pins]), found

    def _allowed(self, package: Package) -> Package:
        """The package with only the files that `--no-binary` and the user's hashes leave."""
        markers = self._target.platform.markers(self._target.python)
        lines = (*self._lines, *self._wanted.constraints)
        hashed = [it for it in lines if it.hashes and it.project == package.project and it.applies(markers)]
        if not any(all(wheel.sha256 in it.hashes for it in hashed) for wheel in package.wheels):
            package = self._from_every_index(package)
        package = package if self._has_wheel(package) else replace(package, wheels=())
        for line in hashed:
            package = self._matching(package, line)
        return package

    def _from_every_index(self, package: Package) -> Package:
        """uv takes a release's files from one index. pip takes them from all."""
        files = self._fetcher.index.releases(package.project).get(Version(package.version), ())
        wheels = sorted(filter(self._serves, files), key=lambda file: self._uv.fit(file.name) or 0)
        sdist = package.sdist or next((file for file in files if not file.name.endswith(".whl")), None)
        return replace(package, wheels=(*package.wheels, *wheels), sdist=sdist)

    def _matching(self, package: Package, line: ParsedRequirement) -> Package:
        def sha256(file: IndexFile) -> str:
            fetch = self._fetcher.downloads.fetch
            return file.sha256 or fetch(file.name, "", [file.url], self._fetcher.index.download).name

        if wheel := next((file for file in package.wheels if sha256(file) in line.hashes), None):
            return replace(package, wheels=(wheel,))
        # A wheel that was built since cannot be among the hashes. One counts if it is where --index says.
        own = [file for file in package.wheels if without_login(file.url).startswith(self._wanted.own_places)]
        files = [*(file for file in package.wheels if file not in own), *filter(None, [package.sdist])]
        if not files or (package.sdist and sha256(package.sdist) in line.hashes):
            return replace(package, wheels=tuple(own))
        found = "".join(f"\n{sha256(it)}  {it.name}" for it in files)
        raise HashMismatch(
            f"{line.origin}: no file of {line.requirement} has one of its hashes. The index has:{found}",
            "Find out why the files have changed before you change the hashes.",
        )

    def _conflict(self, explanation: str) -> FelloeError:
        text = " ".join(explanation.split())
        # uv takes an index that refuses for one without the project.
        for project in re.findall(r"([\w.-]+) was not found in", text):
            if fault := self._fetcher.index.fault(project):
                return fault
        named = set(_names_in(text))
        lines = [it for it in (*self._lines, *self._wanted.constraints) if it.project in named]
        places = "".join(f"\n{line.origin}: {line.requirement}" for line in lines)
        # uv's hints name its own flags, and it was asked about the last possible patch release.
        python = python_number(self._target.python)
        said = explanation.partition("hint: ")[0].replace(f">={python}.99", python)
        reason = "\n".join(line.strip() for line in said.splitlines() if line.strip())
        return UsageError(
            redact(f"The requirements cannot be met for {self._target}.{places}\n{reason}"),
            "Correct or loosen those lines, or choose another --python.",
        )


def _names_in(text: str) -> list[str]:
    without_markers = re.sub(r"\{[^}]*\}", "{}", text)
    return [canonicalize_name(before or after) for before, after in _NAMED.findall(without_markers)]
