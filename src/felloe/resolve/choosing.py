"""Finds the files of a locked package where it belongs, and keeps those that the target may use."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from felloe.errors import MissingError, UsageError
from felloe.net.addresses import local_path
from felloe.net.downloads import HashMismatch
from felloe.net.indexes import address_of, is_same_index, pip_default_index, portable
from felloe.net.listings import IndexFile, hash_of, listed_file
from felloe.net.pypi import PackageIndex, Releases, side_by_side
from felloe.resolve.direct import fetch_direct
from felloe.resolve.metadata import Inspector
from felloe.resolve.packages import BY_ADDRESS, USUAL_INDEX, Direct, LockedPackage, Package
from felloe.resolve.requirements import ParsedRequirement, RequirementSet
from felloe.tools.wheel_choice import WheelChooser


def releases_of(package: Package, chooser: WheelChooser, index: PackageIndex) -> Releases:
    """Return a project's releases in the places that this one comes from."""
    if package.index in ("", BY_ADDRESS):
        return chooser.releases_beside(package.project, Version(package.version), index)
    place = index.settings.usual if package.index == USUAL_INDEX else address_of(package.index)
    return index.releases_on(place, package.project)


class FileChooser:
    """Turns locked packages into packages with files. With `to_pin`, each file gets its sha256."""

    def __init__(self, requirements: RequirementSet, inspector: Inspector, *, to_pin: bool) -> None:
        self._requirements, self._inspector, self._to_pin = requirements, inspector, to_pin
        self._index = inspector.fetcher.index
        self.wheels = WheelChooser(inspector.target)
        self._newest = self.wheels.for_newest_machine()
        self._public = pip_default_index()
        self._hashed: dict[str, list[ParsedRequirement]] = {}
        for line in (*requirements.lines, *requirements.constraints):
            if line.hashes and line.applies(inspector.target.markers):
                self._hashed.setdefault(line.project, []).append(line)
        self._chosen: dict[LockedPackage, Package] = {}

    def choose_all(self, locked: Sequence[LockedPackage], *, is_fresh: bool) -> list[Package]:
        """Choose each one's files. `is_fresh` is for a resolver's answer, which the index must confirm."""
        new = [package for package in locked if package not in self._chosen]
        listings = side_by_side(lambda package: self._listed(package, is_fresh), new)
        for package, files in zip(new, listings, strict=True):
            if package.direct:
                self._chosen[package] = self._choose_direct(package, package.direct)
            else:
                self._chosen[package] = self._choose(package, files)
        return [self._chosen[package] for package in locked]

    def added_wheels(self, project: str) -> Releases:
        """Return the wheels of --index that suit the target, by version."""
        found: Releases = {}
        for place in self._index.settings.added:
            for version, files in self._index.releases_on(place, project).items():
                if wheels := self.wheels.wheels_among(filter(self.is_allowed, files)):
                    found.setdefault(version, []).extend(wheels)
        return found

    def is_allowed(self, file: IndexFile) -> bool:
        return not file.yanked and self.wheels.admits(file)

    def _place_of(self, index: str) -> str:
        """Return an index's address on this machine, with its login."""
        settings = self._index.settings
        if index == USUAL_INDEX or is_same_index(index, self._public):
            return settings.usual
        address = address_of(index)
        return next((known for known in settings.addresses if is_same_index(known, address)), address)

    def _listed(self, package: LockedPackage, is_fresh: bool) -> list[IndexFile]:
        """Return the files of its release, wherever they may come from."""
        if package.direct:
            return []
        project, version, index = package.project, Version(package.version), self._index
        self.added_wheels(project)  # Here its pages are read side by side.
        if package.files and not is_fresh:
            return [*package.files]
        if package.index:
            place = self._place_of(package.index)
            if is_fresh and place not in index.settings.explicit:
                # A resolver may have passed over an earlier index that refused the login.
                for earlier in index.settings.indexes[:-1]:
                    index.releases_on(earlier, project)
            files = [*index.releases_on(place, project).get(version, ())]
        elif package.hashes or project in self._hashed:
            places = (*index.settings.find_links, *index.settings.indexes)
            files = [file for place in places for file in index.releases_on(place, project).get(version, ())]
        else:
            files = self.wheels.files_of(project, version, index)
        if package.files and (package.index or "exclude-newer" in self._requirements.uv_settings):
            names = {file.name for file in package.files}
            files = [file for file in files if file.name in names] or [*package.files]
        return files

    def _choose(self, locked: LockedPackage, listed: Sequence[IndexFile]) -> Package:
        project = locked.project
        if locked.hashes and not listed and not self.added_wheels(project).get(Version(locked.version)):
            where = portable(self._place_of(locked.index)) if locked.index else "the indexes"
            raise self._index.fault(project) or MissingError(
                f"{locked.origin}: there is no {project} {locked.version} on {where}.",
                "Check the index, or lock again.",
            )
        may_take_wheels = self._requirements.binary.of(project) is not False
        files = [
            file for file in listed if not file.is_wheel or (may_take_wheels and self._newest.is_usable(file))
        ]
        limits = [(locked.origin, locked.hashes)] if locked.hashes else []
        limits += [(line.origin, line.hashes) for line in self._hashed.get(project, ())]
        for origin, hashes in limits:
            files = self._with_hashes(
                files, hashes, f"{origin}: no file of {project}=={locked.version}", listed
            )
        files = self.wheels.unyanked(files)
        admitted = [file for file in files if self.wheels.admits(file)]
        files = admitted if any(map(self.wheels.is_usable, admitted)) else files
        # A wheel that was built since cannot be among the hashes. It counts where --index names it.
        added = self.added_wheels(project).get(Version(locked.version), []) if may_take_wheels else []
        if not limits and not (locked.files and locked.index):
            files += added
        wheels = self.wheels.wheels_among(files) or self.wheels.wheels_among(added)
        if wheels and self._to_pin:
            wheels += [wheel for wheel in self._newest.wheels_among(files) if wheel not in wheels]
        sdists = sorted(
            (file for file in files if not file.is_wheel), key=lambda file: not file.name.endswith(".gz")
        )
        source = sdists[0] if sdists and not wheels else None
        taken = source or next(iter(wheels), None)
        if taken and taken.yanked:
            self._inspector.fetcher.reporter.warn(
                f"{taken.name} is yanked. It is taken, since its release is pinned."
            )
        if self._to_pin:
            wheels, source = [*map(self._with_sha256, wheels)], source and self._with_sha256(source)
        index = "" if taken in added else self._tie_of(locked)
        return Package(project, locked.version, tuple(wheels), source, index, origin=locked.origin)

    def _tie_of(self, locked: LockedPackage) -> str:
        """Return its `Package.index`. Only a lock file's package has an `origin`."""
        if not locked.index:
            return BY_ADDRESS if locked.files and locked.origin else ""
        place, settings = self._place_of(locked.index), self._index.settings
        if place == settings.usual:
            return USUAL_INDEX
        if place in settings.find_links:
            return ""
        return portable(locked.index if "${" in locked.index else place)

    def _with_hashes(
        self, files: Sequence[IndexFile], hashes: frozenset[str], what: str, listed: Iterable[IndexFile]
    ) -> list[IndexFile]:
        """Return the files that have one of the hashes. One whose listing cannot tell is downloaded."""
        kinds = {known.partition(":")[0] for known in hashes}

        def completed(file: IndexFile) -> IndexFile:
            told = {known.partition(":")[0] for known in file.hashes}
            if hashes & {*file.hashes} or kinds <= told:
                return file
            path = self._inspector.download(file)
            others = tuple(hash_of(path, kind) for kind in sorted(kinds - {"sha256"}))
            return replace(file, sha256=path.name, other_hashes=others)

        wanted = (file for file in files if file.is_wheel and (self._to_pin or self.wheels.is_usable(file)))
        wheels = [completed(wheel) for wheel in wanted]
        kept = [file for file in wheels if hashes & {*file.hashes}]
        sdists = [file for file in files if not file.is_wheel]
        if not any(self.wheels.is_usable(file) and not file.yanked for file in kept):
            sdists = [*map(completed, sdists)]
            kept += [file for file in sdists if hashes & {*file.hashes}]
        usable = [file for file in (*wheels, *sdists) if self.wheels.is_usable(file)]
        # A release of which only other platforms' wheels are locked is merely missing.
        is_any_listed = any(hashes & {*file.hashes} for file in listed)
        if usable and not is_any_listed and not any(map(self.wheels.is_usable, kept)):
            found = "".join(f"\n{' '.join(file.hashes)}  {file.name}" for file in usable)
            raise HashMismatch(
                f"{what} has one of its hashes. The index has:{found}",
                "Find out why the files have changed before you change the hashes.",
            )
        return kept

    def _with_sha256(self, file: IndexFile) -> IndexFile:
        if file.sha256 and not local_path(file.url):
            self._index.expect([file])
            return file
        # A file on this machine is read anew, since the cache may hold what it was.
        path = self._inspector.download(replace(file, sha256=""))
        if file.sha256 not in ("", path.name):
            raise HashMismatch(
                f"{file.name} does not match its sha256:\n  listed   {file.sha256}\n  received {path.name}",
                "Find out why the file has changed before you change the hash.",
            )
        return replace(file, sha256=path.name)

    def _choose_direct(self, locked: LockedPackage, direct: Direct) -> Package:
        for line in self._hashed.get(locked.project, ()) if direct.kind == "archive" else ():
            direct = replace(direct, hashes=line.hashes)
        if not direct.is_wheel:
            direct, source, metadata = self._inspector.of_direct(direct, locked.version)
            if metadata.name != locked.project:
                raise UsageError(
                    f"{locked.origin}: that is {metadata.name}, not {locked.project}.", "Correct the name."
                )
            return Package(
                locked.project, metadata.version, source=source, direct=direct, origin=locked.origin
            )
        wheel = listed_file("", direct.url, {})
        if self._to_pin or (direct.hashes and local_path(direct.url)):
            wheel = replace(wheel, sha256=fetch_direct(direct, self._inspector.fetcher)[1].name)
        version = str(parse_wheel_filename(wheel.name)[1])
        wheels = tuple(self.wheels.wheels_among([wheel]))
        return Package(locked.project, version, wheels, direct=direct, origin=locked.origin)
