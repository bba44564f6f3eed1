"""Gets each source from the first of its locations that can give it, checked against its pin."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from felloe.errors import OFFLINE_FIX, MissingError
from felloe.net.downloads import HashMismatch
from felloe.net.errors import fixes_of
from felloe.pipeline.job import Options
from felloe.recipe.model import Location
from felloe.sources.local_source import LocalSource
from felloe.sources.locations import (
    Source,
    held_archive,
    is_cached,
    known_pin,
    obtain,
    origin_of,
    source_request,
)
from felloe.store.lock_file import LOCK_NAME, Pin
from felloe.system.archives import unpack
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import git_for


def fetch_sources(
    locations: Mapping[str, Sequence[Location]], options: Options, fetcher: Fetcher
) -> dict[str, Source]:
    sources = {}
    for name, places in locations.items():
        if name == "source" and options.source:
            felloes_own = (options.out, fetcher.cache.root, fetcher.cache.plain_root)
            local = LocalSource(options.source, felloes_own, git_for(fetcher))
            sources[name] = Source("local", local.digest(), local=local)
            local.report(fetcher.reporter)
        else:
            sources[name] = _first_available(name, places, fetcher)
    return sources


def _first_available(name: str, locations: Sequence[Location], fetcher: Fetcher) -> Source:
    def is_locked(location: Location) -> bool:
        return fetcher.pins.known(source_request(location), from_cache=False) is not None

    failures = []
    # Locations may differ in content, so the one that was used before comes first.
    for location in sorted(locations, key=lambda at: (not is_locked(at), not is_cached(at, fetcher))):
        try:
            return _from(location, fetcher)
        except MissingError as error:
            failures.append(error)
    fix = fixes_of(failures) or "Check the network and the proxy settings."
    if name == "source":
        fix += " Or build from a checkout of your own with --source DIR."
    what = "the source" if name == "source" else name
    message = "\n".join([f"Cannot get {what}.", *(error.message for error in failures)])
    raise MissingError(message, OFFLINE_FIX if fetcher.offline else fix)


def _from(location: Location, fetcher: Fetcher) -> Source:
    origin, request, pin = origin_of(location), source_request(location), known_pin(location, fetcher)
    if sha256 := held_archive(location, pin, fetcher):
        _confirm(location, pin, fetcher)
    elif pin:
        sha256 = obtain(location, pin, fetcher)[0].name
    else:
        fetcher.pins.require_open(origin)
        archive, pin = obtain(location, "", fetcher)
        sha256 = archive.name
        # A server's error page may come with status 200, and must not be pinned for good.
        with fetcher.cache.scratch("unpack") as scratch:
            unpack(archive, scratch / "tree", origin)
        fetcher.reporter.warn(f"{origin} had no pin on record. {LOCK_NAME} now holds what arrived: {pin}")
    pinned = Pin(commit=pin) if location.git else Pin(sha256=pin)
    fetcher.pins.cached.put(request.exact(), [pinned])
    fetcher.pins.lock(request, [pinned])
    return Source(origin, sha256, pinned.commit, location)


def _confirm(location: Location, pin: str, fetcher: Fetcher) -> None:
    """Refuse a pin that the cache can satisfy only with what another location gave.

    That is how a recipe looks whose release was raised and whose hash was not.
    """
    request = source_request(location).exact()
    seen = [*(fetcher.pins.known(request) or ()), *(fetcher.pins.cached.get(request) or ())]
    if any(pin in (known.sha256, known.commit) for known in seen) or (location.git and not location.tag):
        return
    found = pin
    with suppress(MissingError):  # Nothing speaks against the pin, then.
        found = obtain(location, "", fetcher)[1]
    if found != pin:
        raise HashMismatch(
            f"{origin_of(location)} does not match its pin:\n  pinned   {pin}\n  received {found}",
            "If the release is new, give it its own pin. Otherwise find out why the source has changed.",
        )
