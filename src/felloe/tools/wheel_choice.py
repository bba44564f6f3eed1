"""Chooses among the files of a release as pip does."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from felloe.net.listings import IndexFile
from felloe.net.pypi import PackageIndex, Releases
from felloe.tools.pythons import PythonTarget


class WheelChooser:
    """Ranks files for one target."""

    def __init__(self, target: PythonTarget) -> None:
        self.target = target
        self._ranks = {str(tag): number for number, tag in enumerate(target.supported_tags())}
        self._fits: dict[str, int | None] = {}

    def for_newest_machine(self) -> "WheelChooser":
        return WheelChooser(replace(self.target, oldest=self.target.platform.newest_version))

    def fit(self, file_name: str) -> int | None:
        """Return how well a wheel suits the target, 0 being best; None if it does not, or is no wheel."""
        triple = "-".join(file_name.split("-")[-3:]).lower()
        if triple not in self._fits:
            self._fits[triple] = None
            if triple.endswith(".whl") and triple.count("-") == 2:
                pythons, abis, platforms = (
                    part.split(".") for part in triple.removesuffix(".whl").split("-")
                )
                tags = (
                    f"{python}-{abi}-{system}" for python in pythons for abi in abis for system in platforms
                )
                self._fits[triple] = min(
                    (self._ranks[tag] for tag in tags if tag in self._ranks), default=None
                )
        return self._fits[triple]

    def admits(self, file: IndexFile) -> bool:
        """Return whether a file's Requires-Python lets the target in."""
        return _allows(file.requires_python, self.target.full_version)

    def is_usable(self, file: IndexFile) -> bool:
        """Return whether it is an sdist, or a wheel with a tag of the target's."""
        return not file.is_wheel or self.fit(file.name) is not None

    def wheels_among(self, files: Iterable[IndexFile]) -> list[IndexFile]:
        """Return the wheels that suit the target, the best first, each at its highest build number."""
        fitting: dict[str, IndexFile] = {}
        wheels = (file for file in files if self.fit(file.name) is not None)
        for wheel in sorted(wheels, key=lambda file: _build_number(file.name), reverse=True):
            fitting.setdefault("-".join(wheel.name.split("-")[-3:]), wheel)
        return sorted(fitting.values(), key=lambda file: self.fit(file.name) or 0)

    def unyanked(self, files: Sequence[IndexFile]) -> list[IndexFile]:
        """Return the files that are not yanked or, if none of those is usable, all."""
        kept = [file for file in files if not file.yanked]
        return kept if any(map(self.is_usable, kept)) else [*files]

    def files_of(self, project: str, version: Version, index: PackageIndex) -> list[IndexFile]:
        """Return a release's files on the find-links, and on the first index that has a usable one."""
        places = self._places_of(project, version, index)
        return [file for place in places for file in index.releases_on(place, project).get(version, ())]

    def releases_beside(self, project: str, version: Version, index: PackageIndex) -> Releases:
        """Return the project's releases in those places and on --index, but no namesake's elsewhere."""
        found: Releases = {}
        for place in (*self._places_of(project, version, index), *index.settings.added):
            for other, files in index.releases_on(place, project).items():
                found.setdefault(other, []).extend(files)
        return found

    def _places_of(self, project: str, version: Version, index: PackageIndex) -> list[str]:
        settings, having = index.settings, []
        for place in settings.indexes:
            files = index.releases_on(place, project).get(version, ())
            if any(map(self.is_usable, files)):
                return [*settings.find_links, place]
            having += [place] if files else []
        return [*settings.find_links, *(having[:1] or settings.indexes[-1:])]


@cache
def _allows(requires_python: str, version: str) -> bool:
    try:
        return version in SpecifierSet(requires_python)
    except InvalidSpecifier:
        return True


def _build_number(wheel_name: str) -> tuple[int, str]:
    parts = wheel_name.split("-")
    match = re.fullmatch(r"(\d{1,99})(.*)", parts[2]) if len(parts) == 6 else None
    return (int(match[1]), match[2]) if match else (-1, "")
