"""What a command asks for, as a value."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from felloe.errors import UsageError
from felloe.net.indexes import NO_OPTIONS, IndexOptions
from felloe.pipeline.job import Options
from felloe.recipe.matrix import Request
from felloe.store.cache import Cache
from felloe.store.lock_file import LOCK_NAME
from felloe.store.pins import Pins
from felloe.system.report import Reporter
from felloe.tools.fetcher import Fetcher


@dataclass(frozen=True)
class Pinning:
    """How pins may be chosen: only from the lock file, only from the cache, or all anew."""

    locked: bool = False
    offline: bool = False
    refresh: bool = False

    @contextmanager
    def fetcher(
        self, reporter: Reporter, indexes: IndexOptions = NO_OPTIONS, *, read_only: bool = False
    ) -> Iterator[Fetcher]:
        """Open the cache and the current folder's lock file, which `read_only` never writes."""
        if self.refresh and (self.locked or self.offline):
            raise UsageError("--refresh cannot go with --locked or --offline.", "Leave one of them out.")
        cache = Cache()
        pins = Pins(cache, reporter, Path(LOCK_NAME), read_only=read_only, **vars(self))
        with cache.in_use(reporter.note):
            yield Fetcher(cache, reporter, pins, indexes)


@dataclass(frozen=True)
class SetRequest:
    """The requirements of a project, as the user named them."""

    files: Sequence[str] = ()
    packages: Sequence[str] = ()
    indexes: Sequence[str] = ()
    no_dev: bool = False
    prefer_binary: bool = False
    # As pip's flag takes them.
    no_binary: Sequence[str] = ()
    # The oldest systems on which it must install, by their flags.
    oldest: dict[str, str] = field(default_factory=dict)
    # Whether the output folder is to hold every wheel of it.
    wheelhouse: bool = False


@dataclass(frozen=True)
class BuildRequest:
    """Any number of recipes and a set of requirements, with the cells that are wanted of them."""

    recipes: Sequence[str] = ()
    requirements: SetRequest | None = None
    cells: Request = field(default_factory=Request)
    options: Options = field(default_factory=Options)
    pinning: Pinning = Pinning()
    sandboxed: bool = True
    # The bundle that `build` loads first, or that `fetch` writes.
    bundle: Path | None = None
