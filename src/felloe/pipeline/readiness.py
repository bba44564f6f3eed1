"""`doctor RECIPE`: every check that a build makes first, and whether what it needs can be had.

Nothing is installed or pinned, and of a large file only the first bytes are asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from felloe.errors import OFFLINE_FIX, FelloeError, MissingError, UsageError
from felloe.execution.git import machines_git
from felloe.findings import Check, Finding
from felloe.host.machine import Host
from felloe.net import apt, git
from felloe.net.reach import reach_any
from felloe.pipeline.needs import needs_of, resolve, runs_git
from felloe.pipeline.plan import Plan, make_plan
from felloe.pipeline.preflight import check_machine
from felloe.recipe.model import Location
from felloe.sources.local_source import LocalSource
from felloe.sources.locations import debian_urls, is_cached, known_pin, origin_of, sdist_urls
from felloe.store.pins import Pins
from felloe.system.redact import redact
from felloe.system.report import Reporter
from felloe.targets import host_platform
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import NO_GIT_FIX, is_git_cached
from felloe.tools.needs import conda_probes
from felloe.tools.unbuilt import Unbuilt

_NETWORK_FIX = "Check the network and the proxy settings."


class Readiness:
    """One command's checks. Cells share most of their addresses, and each is asked once."""

    def __init__(self, host: Host, fetcher: Fetcher) -> None:
        self._host, self._fetcher = host, fetcher
        self._answers: dict[str, str] = {}

    def of(self, plan: Plan, checkout: Path | None) -> list[Check]:
        checks, name = [], plan.builder.stage.NAME
        try:
            if choice := plan.builder.stage.tool_choice(self._fetcher.pins):
                checks.append(Check(name, f"{choice.version} from {choice.route} ({choice.reason})"))
        except UsageError as error:  # The tool that the flags asked for. The other checks are still of use.
            checks.append(_failed(name, f"{name}-unusable", error.message, error.fix))
            plan = make_plan(plan.loaded, plan.cell)
        checks += [self._source(name, places, checkout) for name, places in plan.locations.items()]
        checks += [self._mirror(sha256, urls) for sha256, urls in plan.builder.stage.mirrors() if urls]
        if runs_git(plan, checkout) and not machines_git():
            checks.append(self._supplied_git("git", "comes from conda-forge"))
        return [*check_machine(plan, self._host, self._fetcher.cache), *checks, *self._tools(plan)]

    def _failure(self, key: str, ask: Callable[[], object]) -> str:
        """Why it cannot be reached; empty if it can."""
        if key not in self._answers:
            try:
                ask()
                self._answers[key] = ""
            except MissingError as error:
                self._answers[key] = redact(error.message)
        return self._answers[key]

    def _source(self, name: str, locations: Sequence[Location], checkout: Path | None) -> Check:
        fetcher = self._fetcher
        if name == "source" and checkout:
            return Check(name, f"the folder {LocalSource(checkout).root}")
        if cached := next((place for place in locations if is_cached(place, fetcher)), None):
            return Check(name, f"{origin_of(cached)} is in the cache")
        if fetcher.offline:
            return _failed(name, "source-not-cached", "It is not in the cache.", OFFLINE_FIX)
        if all(place.git for place in locations) and not machines_git():
            return self._supplied_git(name, "is fetched with conda-forge's git, and so has not been tried")
        failures, pinned = [], False
        for place in locations:
            origin = origin_of(place)
            if fetcher.pins.locked and not known_pin(place, fetcher):
                continue
            pinned = True
            if not (failure := self._failure(repr(place), partial(_reach, place, fetcher))):
                return Check(name, f"{origin} can be reached")
            failures.append(f"{origin}: {failure}")
        if not pinned:
            message = "It has no pin, and --locked forbids choosing one."
            return _failed(name, "unpinned-source", message, "Run `felloe fetch` once without --locked.")
        fix = _NETWORK_FIX
        if name == "source":
            fix += " Or build from a checkout of your own with --source DIR."
        return _failed(name, "source-unreachable", "\n".join(["It cannot be fetched.", *failures]), fix)

    def _mirror(self, sha256: str, urls: Sequence[str]) -> Check:
        """Ask for a download that the recipe names a mirror of. The workspace may know other places."""
        name = redact(urls[0]).rpartition("/")[2]
        if self._fetcher.downloads.holds(sha256):
            return Check(name, "is in the cache")
        if self._fetcher.offline:
            return Check(name, "is not in the cache, and may not be needed")
        failure = self._failure(sha256, partial(reach_any, urls))
        message = f"The mirror of {name} cannot be reached: {failure}"
        findings = [Finding("mirror-unreachable", "warning", name, message, _NETWORK_FIX)] if failure else []
        return Check(name, "its mirror can be reached", findings)

    def _supplied_git(self, name: str, detail: str) -> Check:
        fetcher, failure = self._fetcher, ""
        if not is_git_cached(fetcher):
            ((service, ask),) = conda_probes(host_platform(), fetcher).items()
            failure = "it is not in the cache" if fetcher.offline else self._failure(service, ask)
        if failure:
            message = f"This machine has no working git, and conda-forge's cannot be had: {failure}"
            return _failed(name, "git-missing", message, NO_GIT_FIX)
        return Check(name, detail)

    def _tools(self, plan: Plan) -> Iterator[Check]:
        fetcher = self._fetcher
        if not (missing := _missing_tool(plan, fetcher)):
            yield Check("tools", "all are pinned and in the cache")
        elif isinstance(missing, UsageError):
            yield _failed("tools", "tools-not-pinned", missing.message, missing.fix)
        elif fetcher.offline:
            yield _failed("tools", "tools-not-cached", missing.message, OFFLINE_FIX)
        else:
            probes = {name: ask for need in needs_of(plan) for name, ask in need.probes(fetcher).items()}
            for name, ask in probes.items():
                if failure := self._failure(name, ask):
                    yield _failed(
                        name, "channel-unreachable", f"It cannot be reached: {failure}", _NETWORK_FIX
                    )
                else:
                    yield Check(name, "can be reached")


def _failed(name: str, id: str, message: str, fix: str) -> Check:
    return Check(name, "", [Finding(id, "error", name, message, fix)])


def _missing_tool(plan: Plan, real: Fetcher) -> FelloeError | None:
    """The first fault that an offline build would meet among its tools."""
    quiet, locked = Reporter(), real.pins.locked
    pins = Pins(real.cache, quiet, real.pins.path, offline=True, locked=locked, read_only=True)
    try:
        resolved = resolve(plan, ("build", "test"), Fetcher(real.cache, quiet, pins))
        downloads = resolved.plan.builder.stage.known_downloads(pins) if real.offline or locked else ()
    except FelloeError as error:
        return error
    except Unbuilt as unbuilt:
        return MissingError(f"{unbuilt} has yet to be compiled.")
    # A tool that is given by its path has a hash, and no file in the cache.
    files = (
        pin for group in [*resolved.needs.pins.values(), downloads] for pin in group if pin.file or pin.urls
    )
    absent = next((pin for pin in files if not real.downloads.holds(pin.sha256)), None)
    return MissingError(f"{absent.file or absent.name} is not in the cache.") if absent else None


def _reach(location: Location, fetcher: Fetcher) -> None:
    if location.git:
        refs = git.remote_refs(location.git)
        found = refs.get(f"refs/tags/{location.tag}") or refs.get(f"refs/heads/{location.tag}")
        if location.tag and not found:
            raise MissingError(f"it has no tag {location.tag}")
        if location.tag and location.commit not in ("", found):
            raise MissingError(f"its tag is now {found}, not the pinned {location.commit}")
    elif location.pypi:
        sdist_urls(location, fetcher)
    elif location.debian:
        reach_any(debian_urls(location), apt.probe)
    else:
        reach_any([location.url, *location.mirrors])
