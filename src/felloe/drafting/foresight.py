"""Remedies for the failures that a source shows before it is built."""

import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from felloe.diagnose.remedies import (
    AddBuildRequirement,
    AddConfigSetting,
    AddLibrary,
    Applied,
    RegenerateCython,
    Remedy,
    SetRecipeKey,
)
from felloe.drafting.conda_namesake import namesakes_libraries
from felloe.drafting.survey import survey_needs, survey_project
from felloe.python.cython import SERIES, Generated, Series, first_cython_for, generated_files
from felloe.sources.locations import Source
from felloe.system.files import walk_files
from felloe.system.syntax import text_in
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.libraries import KERNEL_HEADERS
from felloe.versions import is_free_threaded, version_order

# What stands for a cause in the record of a remedy that no failure led to.
FORESEEN = "foreseen"
OLD_PYTHON_API = SetRecipeKey("compiler", "old_python_api", True)
# The days on which a tool dropped what projects used, and the releases from before.
_SETUPTOOLS = (
    (date(2024, 7, 17), "setuptools<71"),
    (date(2025, 3, 24), "setuptools<78"),
    (date(2026, 2, 6), "setuptools<81"),
)
_CMAKE_4 = date(2025, 3, 27)
_DROPPED_BY_SETUPTOOLS = re.compile(
    r"\b(import|from) pkg_resources|setuptools\.(command\.(test|easy_install)|extern|package_index)"
    r"|\bdry_run\b"
)
_KERNEL_INCLUDE = re.compile(rb"#\s*include\s*<linux/")
_MESON_TESTS = re.compile(r"option\(\s*'(tests?)'\s*,\s*type\s*:\s*'boolean'\s*,\s*value\s*:\s*true")
# hatchling gives every file this date, and other tools one before the first.
_FIXED_DATE, _FIRST_REAL_DATE = date(2020, 2, 2), date(2000, 1, 2)
_SCRIPT_FAILURES = {"build-script-error", "import-name-missing", "module-missing", "python-exception"}
_CYTHON_FAILURES = {"python-c-api-changed", "cython-compile-error", "cython-too-old", "compile-error"}


@dataclass(frozen=True)
class Signs:
    """What a source shows of its age and its needs. `released` is None where its files have no real dates."""

    released: date | None
    # The bounds that it sets on each of its build requirements.
    requires: dict[str, SpecifierSet]
    generated: tuple[Generated, ...]
    has_native_code: bool
    uses_old_setuptools: bool
    includes_kernel_headers: bool
    meson_tests: str

    @classmethod
    def read(cls, source: Source, fetcher: Fetcher) -> Self:
        with fetcher.cache.scratch("new") as scratch:
            source.unpack(tree := scratch / "tree", fetcher)
            project = survey_project(tree)
            requires: dict[str, SpecifierSet] = {}
            for line in map(Requirement, [*project.build_requires, *survey_needs(tree, project).packages]):
                name = canonicalize_name(line.name)
                requires[name] = requires.get(name, SpecifierSet()) & line.specifier
            options = text_in(tree, "meson_options.txt") + text_in(tree, "meson.options")
            tests = _MESON_TESTS.search(options) if project.backend == "mesonpy" else None
            return cls(
                released=_date_of(source.archive(fetcher)) if source.location and not source.commit else None,
                requires=requires,
                generated=tuple(generated_files(tree)),
                has_native_code=project.has_native_code,
                uses_old_setuptools=bool(_DROPPED_BY_SETUPTOOLS.search(text_in(tree, "setup.py"))),
                includes_kernel_headers=any(map(_KERNEL_INCLUDE.search, _c_sources(tree))),
                meson_tests=tests[1] if tests else "",
            )

    def libraries(self, project: str, version: str, platform: Target, fetcher: Fetcher) -> list[Applied]:
        """Return the libraries that the release is likely to use. It asks conda-forge's index."""
        remedies = []
        if self.has_native_code:
            if libraries := namesakes_libraries(canonicalize_name(project), version, platform, fetcher):
                remedies.append(AddLibrary(f"conda-forge's {project}", tuple(libraries)))
            if self.includes_kernel_headers and platform.kernel_headers:
                remedies.append(AddLibrary("the kernel's headers", (KERNEL_HEADERS,)))
        return [Applied(remedy, FORESEEN) for remedy in remedies]

    def tools(self, python: str) -> list[Applied]:
        """Return the build tools and settings that suit the release's date and a Python."""
        remedies: list[Remedy] = []
        if self.uses_old_setuptools:
            remedies += self._setuptools_of_its_time()
        if self.released and self.released < _CMAKE_4 and self._allows("cmake<4"):
            remedies.append(AddBuildRequirement("cmake<4"))
        if self.meson_tests:  # They are no part of the wheel, and need more than it does.
            remedies.append(AddConfigSetting("setup-args", f"-D{self.meson_tests}=false"))
        remedies += self._for_cython(python)
        return [Applied(remedy, FORESEEN) for remedy in remedies]

    def alternatives(self, cause: str, python: str) -> Iterator[Remedy]:
        """Yield what may cure a cause that the log alone gives no remedy for, the best first."""
        if cause in _SCRIPT_FAILURES:
            yield from self._setuptools_of_its_time()
        uses_cython = "cython" in self.requires or self._regenerable(python)
        if cause in _CYTHON_FAILURES and uses_cython:
            later = [series for series in SERIES if _supports(series, python)]
            yield from (self._with_cython(series, python) for series in later[:2])

    def _allows(self, line: str) -> bool:
        """Return whether the project builds with this tool, and may do so at these versions."""
        wanted = Requirement(line)
        bounds = self.requires.get(wanted.name)
        return bounds is not None and not (bounds & wanted.specifier).is_unsatisfiable()

    def _setuptools_of_its_time(self) -> list[AddBuildRequirement]:
        lines = [line for dropped, line in _SETUPTOOLS if self.released and self.released < dropped]
        return [AddBuildRequirement(line) for line in filter(self._allows, lines)][:1]

    def _regenerable(self, python: str) -> bool:
        return any(file.source and file.is_too_old_for(python) for file in self.generated)

    def _with_cython(self, series: Series, python: str) -> Remedy:
        kind = RegenerateCython if self._regenerable(python) else AddBuildRequirement
        return kind(series.requirement)

    def _for_cython(self, python: str) -> Iterator[Remedy]:
        needs_old_api = any(not file.source and file.is_too_old_for(python) for file in self.generated)
        series = self._cython_for(python) if "cython" in self.requires or self._regenerable(python) else None
        if series:
            yield self._with_cython(series, python)
        if needs_old_api or (series and not _supports(series, python)):
            yield OLD_PYTHON_API

    def _cython_for(self, python: str) -> Series | None:
        """Return the Cython of the release's time or, if its output cannot serve the Python, the next."""
        if self.generated:
            version = max(file.version for file in self.generated)
            own = [series for series in SERIES if series.first <= version][-1]
        else:
            own = [series for series in SERIES if series.since <= (self.released or date.max)][-1]
        allowed = [series for series in SERIES if self._allows(series.requirement)]
        if allowed and own not in allowed:
            own = min(allowed, key=lambda series: abs(SERIES.index(series) - SERIES.index(own)))
        pinned = not allowed and self._allows(f"cython>={first_cython_for(python)}")
        if pinned or (own is SERIES[-1] and not self._regenerable(python)):
            return None
        # With the old API, 0.29 serves Python 3.13. NumPy for that Python has only Cython 3's headers.
        stretches = version_order(python) == (3, 13) and not is_free_threaded(python)
        if stretches and not any("numpy" in name for name in self.requires):
            return own
        return next(series for series in SERIES[SERIES.index(own) :] if _supports(series, python))


def _supports(series: Series, python: str) -> bool:
    first = version_order(first_cython_for(python))
    return series.first >= [other for other in SERIES if other.first <= first][-1].first


def _c_sources(tree: Path) -> Iterator[bytes]:
    for name, _ in walk_files(tree, frozenset({".git"})):
        if name.endswith((".c", ".cc", ".cpp", ".h", ".hpp")) and not (tree / name).is_symlink():
            yield (tree / name).read_bytes()


def _date_of(archive: Path) -> date | None:
    """Return the day of an archive's newest file, since not every index tells when it was uploaded."""
    with suppress(tarfile.TarError, OSError, ValueError, OverflowError):
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                day = date(*max(member.date_time for member in zipped.infolist())[:3])
        else:
            with tarfile.open(archive) as tarred:
                day = datetime.fromtimestamp(max(member.mtime for member in tarred), UTC).date()
        return day if day >= _FIRST_REAL_DATE and day != _FIXED_DATE else None
    return None
