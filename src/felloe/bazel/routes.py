"""Where a build's Bazel comes from: a path, the cache, conda-forge, its makers, or a bootstrap."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from felloe.bazel import releases
from felloe.bazel.binary import java_needed
from felloe.bazel.features import Feature, has
from felloe.bazel.install import (
    NAME_ONE,
    PinnedBazel,
    binary_of,
    install_checked,
    pinned_from,
    require_working,
)
from felloe.bazel.request import BazelRequest, as_range
from felloe.builders.base import ToolChoice
from felloe.errors import MissingError
from felloe.host.machine import Host
from felloe.net.errors import Unreachable
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request as CellRequest
from felloe.recipe.matrix import expand
from felloe.store.lock_file import Pin
from felloe.store.pins import Pins
from felloe.store.requests import BazelBinaryRequest, NearestCondaRequest, ProgramRequest, Request
from felloe.system.files import sha256_of
from felloe.targets import host_platform
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Need, Pinned, Probes, Role, conda_probes
from felloe.tools.unbuilt import Unbuilt, WantedProgram
from felloe.versions import version_matches, version_order

_RECIPE = "bazel"
# conda-forge's Bazel depends on these, which only compile Java. The channel may lack them, as for 8.7.0.
_FOR_JAVA_RULES = ("ijar", "singlejar")


@dataclass(frozen=True, kw_only=True)
class BazelNeed(Need):
    """Bazel, with a JDK if it embeds none."""

    HAS_FACTS = True
    request: BazelRequest

    def describe(self) -> str:
        return str(self.request.path or f"Bazel {self.request.version}, or another of {self.request.accepts}")

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        return choose(self.request, fetcher).pins

    def download(self, pins: Pinned, fetcher: Fetcher) -> None:
        fetcher.conda_files([pin for pin in pins if pin.subdir])
        if (choice := pinned_from(pins, self.request)).route != "conda-forge":
            binary_of(choice, fetcher)

    def install(self, pins: Pinned, fetcher: Fetcher) -> Path:
        return install_checked(pinned_from(pins, self.request), fetcher).executable

    def probes(self, fetcher: Fetcher) -> Probes:
        from felloe.net.reach import reach_any

        request = self.request
        if request.route not in ("official", "rosetta") or request.path:
            return conda_probes(request.host, fetcher)
        file = releases.file_name(request.version, request.platform)
        return {file: partial(reach_any, releases.urls(request.version, file))}

    def facts(self, pins: Pinned, fetcher: Fetcher, *, with_folders: bool) -> Mapping[str, str]:
        return {"version": pinned_from(pins, self.request).version}


def describe(wanted: BazelRequest, pins: Pins) -> ToolChoice:
    """The version, route and reason that a build would start from. Uses no network."""
    if wanted.path:
        return ToolChoice(wanted.version, "path", f"--bazel names {wanted.path}")
    reasons = []
    if wanted.instead_of or not wanted.has_official_binary:
        reasons.append(f"{wanted.instead_of or wanted.version} has no official binary for {wanted.host}")
    if wanted.instead_of:
        reasons.append(f"the recipe accepts {wanted.version}")
    if known := _recorded(wanted, pins):
        return ToolChoice(
            known.version, "cache", "; ".join([*reasons, f"already pinned, from {known.route}"])
        )
    first, *others = wanted.routes
    reasons.append("--bazel-from names it" if wanted.route else "not in the cache")
    reasons += [f"failing that: {', then '.join(others)}"] if others else []
    return ToolChoice(wanted.version, first, "; ".join(reasons))


def choose(wanted: BazelRequest, fetcher: Fetcher) -> PinnedBazel:
    if wanted.path:
        pin = Pin("bazel", wanted.version, sha256=sha256_of(wanted.path))
        choice = PinnedBazel("path", wanted.version, wanted.platform, (pin,), wanted.path)
    else:
        choice = _recorded(wanted, fetcher.pins) or _first_available(wanted, fetcher)
        # A lock file from another machine, or a pruned cache. There is nowhere to download this one from.
        if choice.route == "bootstrap" and not fetcher.downloads.holds(choice.pins[0].sha256):
            choice = _compiled(wanted, fetcher, choice.version, f"=={choice.version}")
        fetcher.pins.lock(_request(choice.route, wanted), choice.pins)
    if choice.route in ("path", "bootstrap") and (java := java_needed(binary_of(choice, fetcher))):
        choice = replace(choice, pins=(*choice.pins, *fetcher.conda_pins([f"openjdk {java}.*"], wanted.host)))
    return choice


def _request(route: str, wanted: BazelRequest) -> Request:
    if route == "conda-forge":
        return NearestCondaRequest("bazel", wanted.version, wanted.accepts, wanted.host.conda_subdir)
    if route == "bootstrap":
        return ProgramRequest("bazel", wanted.version, str(wanted.host))
    return BazelBinaryRequest(releases.file_name(wanted.version, wanted.platform))


def _choice(route: str, wanted: BazelRequest, pins: tuple[Pin, ...]) -> PinnedBazel:
    return PinnedBazel(
        route, next((pin.version for pin in pins if pin.name == "bazel"), ""), wanted.platform, pins
    )


def _recorded(wanted: BazelRequest, pins: Pins) -> PinnedBazel | None:
    """The lock file's choice by any route comes before the cache's."""
    for from_cache in (False, True):
        for route in wanted.routes:
            choice = _choice(route, wanted, pins.known(_request(route, wanted), from_cache=from_cache) or ())
            if version_matches(choice.version, wanted.accepts):
                return choice
    return None


def _first_available(wanted: BazelRequest, fetcher: Fetcher) -> PinnedBazel:
    """Only what is missing passes to the next route. A wrong hash stops the build."""
    if wanted.route != "bootstrap" or fetcher.pins.locked:  # Sources that were fetched compile offline.
        fetcher.pins.require_open(f"Bazel {wanted.version}")
    if "bootstrap" in wanted.routes and (compiled := _just_compiled(wanted, fetcher, wanted.accepts)):
        return compiled
    failures: list[str] = []
    for route in wanted.routes:
        try:
            if route == "bootstrap":
                if wanted.host != host_platform():
                    raise MissingError(f"only a machine of {wanted.host} can compile it.", NAME_ONE)
                fetcher.reporter.note(
                    "\n".join([*failures, "Compiling Bazel from source. This is done once."])
                )
                return _compiled(wanted, fetcher, wanted.version, wanted.accepts)
            return _downloaded(route, wanted, fetcher)
        except MissingError as error:
            failures.append(f"{route}: {error.message}")
            fix = error.fix
    raise MissingError("\n".join([f"Cannot supply Bazel {wanted.version}.", *failures]), fix)


def _downloaded(route: str, wanted: BazelRequest, fetcher: Fetcher) -> PinnedBazel:
    def resolve() -> tuple[Pin, ...]:
        pins = _from_conda(wanted, fetcher) if route == "conda-forge" else _official(wanted, fetcher)
        if wanted.host == host_platform():  # One that does not work must not be pinned.
            require_working(_choice(route, wanted, pins), fetcher)
        return pins

    return _choice(
        route, wanted, fetcher.pins.get(_request(route, wanted), f"Bazel {wanted.version}", resolve)
    )


def _from_conda(wanted: BazelRequest, fetcher: Fetcher) -> tuple[Pin, ...]:
    from felloe.tools import conda

    def solve(near: str, without: Sequence[str] = ()) -> tuple[Pin, ...]:
        specs = [f"bazel {near}", f"bazel {as_range(wanted.accepts)}"]
        specs += ["openjdk <22"] if has(wanted.version, Feature.PREFERS_JDK_21) else []
        try:
            return tuple(
                conda.solve(
                    specs, wanted.host, fetcher.cache, fetcher.reporter, without=without, headless=True
                )
            )
        except conda.NotOnChannel:
            return ()

    if exact := solve(f"=={wanted.version}") or solve(f"=={wanted.version}", _FOR_JAVA_RULES):
        return exact
    if not (newest := solve("*")):
        raise MissingError(f"it has no Bazel {wanted.accepts} for {wanted.host}.", NAME_ONE)
    major, minor, *_ = version_order(wanted.version)
    return solve(f"{major}.{minor}.*") or solve(f"{major}.*") or newest


def _official(wanted: BazelRequest, fetcher: Fetcher) -> tuple[Pin, ...]:
    version, file = wanted.version, releases.file_name(wanted.version, wanted.platform)
    sha256 = releases.known_sha256(version, wanted.platform) or _published_sha256(version, file, fetcher)
    if not sha256:
        sha256 = fetcher.downloads.fetch(file, "", releases.urls(version, file)).name
        fetcher.reporter.warn(f"{file} had no pin on record. It is now pinned to what arrived: {sha256}")
    elif wanted.host == host_platform():  # For another machine, the pin is enough.
        fetcher.downloads.fetch(file, sha256, releases.urls(version, file))
    return (Pin("bazel", version, file=file, sha256=sha256),)


def _published_sha256(version: str, file: str, fetcher: Fetcher) -> str:
    """Return the hash that Bazel's makers publish beside a binary; empty where a mirror lacks it."""
    from felloe.net.http import HttpClient

    for url in releases.urls(version, f"{file}.sha256"):
        with suppress(Unreachable, OSError):
            found = re.match(rb"([0-9a-f]{64})\b", HttpClient(fetcher.reporter).read(url))
            if found:
                return found[1].decode()
    return ""


def _compiled(wanted: BazelRequest, fetcher: Fetcher, preferred: str, accepts: str) -> PinnedBazel:
    """Return the Bazel that its cell has compiled, or else raise Unbuilt for that cell."""
    if compiled := _just_compiled(wanted, fetcher, accepts):
        return compiled
    cells = expand(load_recipe(_RECIPE), CellRequest(release="all"), Host(wanted.host)).cells
    offered = [cell.release.version for cell in cells]
    if not (version := releases.nearest(preferred, accepts, offered)):
        raise MissingError(
            f"the bazel recipe has no release {accepts} for {wanted.host}.",
            f"Name a binary with --bazel PATH, or choose from: {', '.join(offered)}.",
        )
    raise Unbuilt(WantedProgram(_RECIPE, version, wanted.host))


def _just_compiled(wanted: BazelRequest, fetcher: Fetcher, accepts: str) -> PinnedBazel | None:
    for item, pin in fetcher.built.items():
        is_bazel = isinstance(item, WantedProgram) and item.recipe == _RECIPE
        if is_bazel and pin and version_matches(pin.version, accepts):
            return _choice("bootstrap", wanted, (pin,))
    return None
