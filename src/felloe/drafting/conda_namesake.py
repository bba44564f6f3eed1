"""Finds libraries on conda-forge by name: those of its own package of a project, and one that is missed."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from felloe.diagnose.suppliers import stem_of
from felloe.targets import PLATFORMS, Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.libraries import is_offered
from felloe.versions import version_order

if TYPE_CHECKING:
    from felloe.tools.conda import Build

# Python, the compilers' own libraries, and what no wheel of felloe's links.
_NO_LIBRARY = re.compile(
    r"_.*|python.*|pypy.*|cpython|lib(gcc|stdcxx|cxx|gomp|gfortran).*|.*openmp.*|.*cuda.*|tk|mpi"
    r"|vc(\d+_runtime|omp\d+)?|vs\d+_runtime|ucrt|m2w64-.*|libwinpthread|pywin32.*"
)
# A package names those that it needs to run, and these have their headers.
_WITH_HEADERS = {
    "libzlib": "zlib",
    "libglib": "glib",
    "libexpat": "expat",
    "liblzma": "liblzma-devel",
    "libfreetype": "freetype",
    "libfreetype6": "freetype",
    "libxml2-16": "libxml2-devel",
    "libboost": "libboost-devel",
    "libgirepository": "gobject-introspection",
    "libblas": "openblas",
    "libcblas": "openblas",
    "liblapack": "openblas",
    "libbrotlidec": "brotli",
    "libbrotlienc": "brotli",
    "libbrotlicommon": "brotli",
}
# The versions of these are not those of the package that has their headers.
_OWN_VERSIONS = ("libblas", "libcblas", "liblapack")
# With the first, a wheel uses the machine's own copies of both. So it is linked against those of 2022.
_OLD_GLIB = {"gobject-introspection": "gobject-introspection >=1.66,<1.75", "glib": "glib <2.73"}
_LIBRARY_NAMES = ("lib{}-devel", "{}-devel", "{}", "lib{}", "{}-cpp", "{}-c")
_VARIANT = re.compile(r"cuda|gpu|(?<!no)mpi_|openmpi|impi|pypy")


def namesakes_libraries(project: str, version: str, platform: Target, fetcher: Fetcher) -> list[str]:
    """Return them as the target has them: at the versions that conda-forge built against, if it can."""
    choices = _library_sets(project, version, platform, fetcher)
    if not (choices and choices[0]):
        return []
    plain = list(dict.fromkeys(spec.split()[0] for spec in choices[-1]))
    if "gobject-introspection" in plain:
        choices.insert(0, [*({name: name for name in plain} | _OLD_GLIB).values()])
    for specs in filter(None, (*choices, plain)):
        if _can_be_had(specs, platform, fetcher):
            return specs
    offered = [name for name in plain if is_offered(name, platform, fetcher)]
    if absent := [name for name in plain if name not in offered]:
        fetcher.reporter.warn(
            f"conda-forge builds {project} with {', '.join(absent)}, which it lacks for {platform}."
        )
    return offered if offered and _can_be_had(offered, platform, fetcher) else []


def packages_named_like(library: str, platform: Target, fetcher: Fetcher) -> list[str]:
    """Return the target's packages that may have a header or library, by their names, the likeliest first."""
    from felloe.tools import conda

    stem = stem_of(library.lower().partition("/")[0]).removesuffix("-config")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]+", stem):
        return []
    stems = dict.fromkeys([stem, stem.replace("_", "-"), stem.rstrip("0123456789.-") or stem])
    names = [form.format(stem) for stem in stems for form in _LIBRARY_NAMES]
    builds = sorted(conda.builds_of(names, platform, fetcher.cache), key=lambda build: build.timestamp)
    newest = {build.name: build for build in builds}
    return [name for name in names if name in newest and not newest[name].is_for_python]


def _library_sets(project: str, version: str, platform: Target, fetcher: Fetcher) -> list[list[str]]:
    """Return the libraries of the release's first build, then of its last, which may have needed patches."""
    from felloe.tools import conda

    name = project.removesuffix("-binary")
    names = list(dict.fromkeys([name, name.replace("-", "_"), f"python-{name}", f"{name}-python"]))
    # A mirror may have few packages for the target, and their libraries have the same names everywhere.
    others = [other for other in PLATFORMS if other.system_glob == platform.system_glob and other != platform]
    for where in (platform, *others):
        builds = [build for build in conda.builds_of(names, where, fetcher.cache) if build.is_for_python]
        if builds:
            break
    else:
        return []
    ranks = {build: (names.index(build.name), *_distance(build, version)) for build in builds}
    best = min(ranks.values())
    nearest = sorted((build for build in builds if ranks[build] == best), key=lambda build: build.timestamp)
    wanted = [
        [spec for spec in build.depends if not _NO_LIBRARY.fullmatch(spec.split()[0])]
        for build in dict.fromkeys((nearest[0], nearest[-1]))
    ]
    needed = sorted({spec.split()[0] for specs in wanted for spec in specs})
    found = conda.builds_of(needed, where, fetcher.cache) if needed else []
    newest = {build.name: build for build in sorted(found, key=lambda build: build.timestamp)}
    # Headers may come with scripts, and so with a Python.
    modules = {name for name, build in newest.items() if build.is_for_python or build.is_noarch}
    libraries = newest.keys() - (modules - {*_WITH_HEADERS.values()})
    return [
        list(dict.fromkeys(_with_headers(spec) for spec in specs if spec.split()[0] in libraries))
        for specs in wanted
    ]


def _distance(build: "Build", version: str) -> tuple[object, ...]:
    """Order builds: the release itself, the next, then the one before. Of each, the plain variant."""
    own, wanted = version_order(build.version), version_order(version)
    nearness = (0, own) if own >= wanted else (1, tuple(-part for part in own))
    return (*nearness, bool(_VARIANT.search(build.build + " ".join(build.depends))))


def _with_headers(spec: str) -> str:
    name, *rest = spec.split()
    if name in _OWN_VERSIONS or not rest or rest == ["*"]:
        return _WITH_HEADERS.get(name, name)
    # A build string stays, since it tells hdf5 with MPI from hdf5 without.
    return " ".join([_WITH_HEADERS[name], rest[0]] if name in _WITH_HEADERS else [name, *rest])


def _can_be_had(specs: Sequence[str], platform: Target, fetcher: Fetcher) -> bool:
    from felloe.tools import conda

    try:
        pins = conda.solve(specs, platform, fetcher.cache, fetcher.reporter)
    except conda.NotOnChannel:
        return False
    # No wheel is to carry an OpenSSL that gets no more fixes.
    return not any(pin.name == "openssl" and version_order(pin.version) < (3,) for pin in pins)
