"""Has uv resolve the lines of a set. It is shown stand-ins for sources, so that it fetches and runs none."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.requirements import Requirement

from felloe.errors import UsageError
from felloe.resolve.formats.pylock import select_packages
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import USUAL_INDEX, Direct, LockedPackage, Package
from felloe.resolve.requirements import ALL, UNNAMED, ParsedRequirement, RequirementSet, parse_requirement
from felloe.resolve.static_metadata import Metadata
from felloe.tools.uv_request import Release, ResolveRequest


class LineSolver:
    """The lines and constraints of a set, for one target. `locked` are the packages of its lock files."""

    def __init__(
        self, requirements: RequirementSet, inspector: Inspector, locked: Mapping[str, Package]
    ) -> None:
        self._requirements, self._inspector, self._locked = requirements, inspector, locked
        self._markers = inspector.target.markers
        self._sources: dict[str, tuple[LockedPackage, list[str]]] = {}
        self.lines = [*map(self._named, requirements.lines_for(inspector.target))]
        applying = (line for line in requirements.constraints if line.applies(self._markers))
        self.constraints = [*map(self._named, applying)]

    def solve(self, hints: ResolveRequest) -> list[LockedPackage]:
        inspector = self._inspector
        table = inspector.fetcher.resolver(inspector.target).compile(self._request(hints))
        found = select_packages(table, inspector.fetcher.cache.root / "answer", inspector.target)
        return [
            self._sources[package.project][0] if package.project in self._sources else self._as_asked(package)
            for package in found
            if package.project not in self._locked
        ]

    def parents(self, hints: ResolveRequest, packages: Iterable[Package]) -> dict[str, list[str]]:
        pins = [f"{package.project}=={package.version}" for package in packages if not package.direct]
        request = self._request(replace(hints, constraints=[*hints.constraints, *pins]))
        return self._inspector.fetcher.resolver(self._inspector.target).parents(request)

    def require_hashes(self, packages: Iterable[Package]) -> None:
        """Refuse what pip would in its mode of checking hashes. What only --package needs is left alone."""
        of_files = [line for line in self.lines if line.origin != "--package"]
        lines = [*of_files, *self.constraints]
        hashed = {line.project for line in lines if line.hashes or (line.direct and line.direct.hashes)}
        pinned = {line.project for line in lines if line.direct or _is_exact(line.requirement)}
        reached, rest = {line.project for line in of_files}, [*packages]
        while more := {package.project for package in rest if reached & {*package.needed_by}} - reached:
            reached |= more
        loose = [
            f"\n{package.project}=={package.version}"
            + (f", for {package.needed_by[0]}" if package.needed_by else "")
            for package in rest
            if package.project in reached - (hashed & pinned)
            if not package.direct or package.direct.kind == "archive"  # No other kind can have a hash.
        ]
        if loose:
            raise UsageError(
                "With --require-hashes, which any --hash implies, each package needs == and a hash. "
                f"These lack one:{''.join(loose)}",
                "Write the file with a tool that adds all hashes, or begin it with --no-require-hashes.",
            )

    def _as_asked(self, package: LockedPackage) -> LockedPackage:
        """Return one of uv's answers with the address that its line gave, since uv leaves out the login."""
        for line in (*self.lines, *self.constraints) if package.direct else ():
            if line.project == package.project and line.direct:
                return replace(package, direct=line.direct, origin=line.origin)
        return replace(package, origin="")

    def _named(self, line: ParsedRequirement) -> ParsedRequirement:
        """Return a line that names its source's project in the place of the address."""
        if not line.direct or line.direct.is_wheel:
            return line
        direct = line.direct
        if direct.kind == "archive" and line.hashes:
            direct = replace(direct, hashes=line.hashes)
        name = self._read_source(direct, line)
        extras = ",".join(sorted(line.requirement.extras))
        return replace(line, requirement=Requirement(f"{name}[{extras}]"))

    def _read_source(self, direct: Direct, line: ParsedRequirement) -> str:
        """Fetch and read a source, and return its project."""
        pinned, _, metadata = self._inspector.of_direct(direct)
        name = metadata.name
        if line.project not in (UNNAMED, name):
            raise UsageError(f"{line.origin}: that is {name}, not {line.project}.", "Correct the name.")
        package = (
            self._sources[name][0]
            if name in self._sources
            else LockedPackage(name, metadata.version, line.origin, direct=pinned)
        )
        if package.direct != pinned:
            raise UsageError(f"{package.origin} and {line.origin} give {name} two sources.", "Keep one.")
        if name not in self._sources or line.requirement.extras:
            self._sources[name] = package, []  # First, since sources may need each other.
            self._sources[name] = package, self._without_addresses(metadata, line)
        return name

    def _without_addresses(self, metadata: Metadata, line: ParsedRequirement) -> list[str]:
        """Return a source's requirements, having read each further source that they name."""
        found = []
        for text in metadata.requires:
            requirement = Requirement(text)
            marker, extras = requirement.marker, ("", *line.requirement.extras)
            applies = not marker or any(
                marker.evaluate({**self._markers, "extra": extra}) for extra in extras
            )
            if requirement.url and applies:
                further = parse_requirement(text, f"{line.origin}, by {metadata.name}")
                if further.project in self._sources or not (further.direct and further.direct.is_wheel):
                    if further.direct and further.project not in self._sources:
                        self._read_source(further.direct, further)
                    requirement.url = None
            found.append(str(requirement))
        return found

    def _request(self, hints: ResolveRequest) -> ResolveRequest:
        requirements = self._requirements
        # A lock's package that the indexes may not have is taken as it is, without its requirements.
        apart = [
            own.release for own in self._locked.values() if own.direct or own.index not in ("", USUAL_INDEX)
        ]
        metadata: dict[Release, list[str]] = {release: [] for release in apart}
        metadata |= {package.release: lines for package, lines in self._sources.values()}
        pins = [f"{own.project}=={own.version}" for own in self._locked.values()]
        prereleases = {
            name: "allow" if value else "disallow" for name, value in requirements.prereleases.values.items()
        }
        flags = [
            f"--prerelease={mode}" if name == ALL else f"--prerelease-package={name}={mode}"
            for name, mode in prereleases.items()
        ]
        binary = requirements.binary.values
        if binary.get(ALL):
            flags += [f"--no-binary={name}" for name, value in binary.items() if not value]
        return replace(
            hints,
            requirements=[str(line.requirement) for line in self.lines],
            constraints=[*(str(line.requirement) for line in self.constraints), *pins, *hints.constraints],
            flags=flags,
            only_binary=[name for name, value in binary.items() if value],
            settings=requirements.uv_settings,
            metadata={**hints.metadata, **metadata},
            fixed=[*metadata],
        )


def _is_exact(requirement: Requirement) -> bool:
    return any(part.operator in ("==", "===") and "*" not in part.version for part in requirement.specifier)
