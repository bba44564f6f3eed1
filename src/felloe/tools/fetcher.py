"""One command's access to the cache, its pins and the network.

Choosing files (`*_pins`) is kept apart from installing them, so that a step's key can be worked out, and a
finished build recognised, without touching any tool. The modules that need the network load only then.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from felloe.net.downloads import Downloads
from felloe.net.indexes import NO_OPTIONS, IndexOptions, index_settings
from felloe.store.cache import Cache
from felloe.store.code import code_behind
from felloe.store.entries import Entry, Maker, Store
from felloe.store.lock_file import Pin
from felloe.store.pins import Pins
from felloe.store.requests import CondaRequest, PythonRequest
from felloe.system.report import Reporter, StderrReporter
from felloe.targets import Target, host_platform
from felloe.tools.pythons import PythonTarget, native_target
from felloe.tools.unbuilt import Unbuilt, Wanted, WantedWheel
from felloe.tools.uv_request import Release, ResolveRequest, Unsatisfiable
from felloe.wheels.metadata import read_metadata
from felloe.wheels.zip.archive import Archive

if TYPE_CHECKING:
    from felloe.net.pypi import IndexFile, PackageIndex
    from felloe.tools.uv_resolver import UvResolver

# What a relocatable folder believes its own path to be.
NOMINAL_PREFIX = "/felloe-toolchain"


class Fetcher:
    """Pins, downloads and installs files for one command."""

    def __init__(
        self, cache: Cache, reporter: Reporter, pins: Pins, index_options: IndexOptions = NO_OPTIONS
    ) -> None:
        self.index_options = index_options
        self.cache, self.reporter, self.pins = cache, reporter, pins
        self.offline = pins.offline
        self.downloads = Downloads(cache, reporter, offline=pins.offline)
        self.store = Store(cache, reporter)
        # Where the files resolved in this run were seen. Addresses are never stored.
        self.addresses: dict[str, str] = {}
        # The folders of the tools that it has installed, which a package's code may read.
        self.tools: set[Path] = set()
        # What other cells have built on demand. None where they were only pinned, as for another machine.
        self.built: dict[Wanted, Pin | None] = {}

    @classmethod
    def standalone(cls) -> "Fetcher":
        """For a command that has no recipe, and so no lock file."""
        cache, reporter = Cache(), StderrReporter()
        return cls(cache, reporter, Pins(cache, reporter, None))

    @cached_property
    def index(self) -> "PackageIndex":
        from felloe.net.pypi import PackageIndex

        return PackageIndex(self.reporter, index_settings(self.index_options))

    @property
    def work_done(self) -> int:
        """How many files and entries it has added to the cache."""
        return self.downloads.added + self.store.made

    def install_tool(self, kind: str, inputs: object, make: Maker) -> Entry:
        """Return the store's entry for a tool, and let the sandbox see it."""
        entry = self.store.ensure(kind, inputs, make)
        self.tools.add(entry.path)
        return entry

    def conda_pins(
        self, specs: Sequence[str], platform: Target | None = None, only: str = ""
    ) -> tuple[Pin, ...]:
        """The packages that satisfy `specs`; with `only`, that one without what it depends on."""

        platform = platform or host_platform()

        def resolve() -> Sequence[Pin]:
            from felloe.tools import conda

            pins = conda.solve(specs, platform, self.cache, self.reporter)
            return [pin for pin in pins if only in ("", pin.name)]

        request = CondaRequest(tuple(specs), platform.conda_subdir, only)
        return self.pins.get(request, f"{', '.join(specs)} ({platform})", resolve)

    def conda_files(self, pins: Sequence[Pin]) -> dict[Pin, Path]:
        from felloe.tools import conda

        return conda.download(pins, self.downloads)

    def conda_install(
        self,
        name: str,
        pins: Sequence[Pin],
        platform: Target | None = None,
        *,
        relocatable: bool = False,
        nominal_prefix: str = NOMINAL_PREFIX,
        finish: Callable[[Path], None] | None = None,
        finished_with: Sequence[object] = (),
    ) -> Path:
        """A folder with these packages. A relocatable one has the same bytes in every cache."""

        def make(prefix: Path) -> None:
            from felloe.tools import conda

            files = self.conda_files(pins)
            self.reporter.progress(0, 0, f"installing {name}")
            nominal = nominal_prefix if relocatable else None
            conda.install(files, prefix, platform or host_platform(), nominal_prefix=nominal)
            if finish:
                finish(prefix)

        # Other folders have their own path written into them, so a cache that was moved needs new ones.
        inputs = [
            pins,
            nominal_prefix if relocatable else str(self.cache.plain_root),
            finish and code_behind(finish),
            *finished_with,
        ]
        return self.install_tool(name, inputs, make).path

    def conda_unpack(self, pin: Pin) -> Path:
        """One package's files, to be read and never run."""

        def make(folder: Path) -> None:
            from felloe.tools import conda

            conda.extract(pin, self.conda_files([pin])[pin], folder)

        return self.install_tool(f"{pin.name}-files", pin, make).path

    def package_pins(
        self, requirements: Sequence[str], target: PythonTarget, *, alone: bool = False, without: str = ""
    ) -> tuple[Pin, ...]:
        """The files that satisfy `requirements`. `alone` leaves out all they need, `without` those named."""

        lines, options = tuple(sorted(set(requirements))), self.index_options
        request = PythonRequest(
            lines, target.python, str(target.platform), target.system, alone, without, options.identity()
        )
        # An older lock file does not say which indexes its pins are of. They serve where none can be chosen.
        older = structs.replace(request, indexes="")
        if (
            (self.pins.locked or self.offline)
            and self.pins.known(request) is None
            and self.pins.known(older, from_cache=False)
        ):
            request = older
        resolve = partial(self._resolve_packages, lines, target, alone, without)
        return (
            self.pins.get(request, f"{', '.join(lines)} ({target})", resolve, options.scope) if lines else ()
        )

    def resolver(self, target: PythonTarget) -> "UvResolver":
        from felloe.tools.uv_resolver import UvResolver, create_described_python

        inputs = [target, sys.executable, str(self.cache.root)]
        folder = self.store.ensure("resolver", inputs, partial(create_described_python, target=target)).path
        return UvResolver(target, self.index, self.cache, folder / "python")

    def wheels(self, pins: Sequence[Pin], target: PythonTarget) -> dict[str, Path]:
        """Return the packages' wheels by their proper names. Raises Unbuilt for sdists that have none yet."""
        built = self.require_built(pins, target)
        published = [pin for pin in pins if pin.file.endswith(".whl")]
        return {pin.file: self.package_file(pin) for pin in (*published, *built)}

    def require_built(self, pins: Sequence[Pin], target: PythonTarget) -> list[Pin]:
        """Return the wheels that other cells have built of the sdists among these. Raises Unbuilt."""
        sdists = (pin for pin in pins if not pin.file.endswith(".whl"))
        wanted = [WantedWheel(sdist, target.python, target.platform) for sdist in sdists]
        if unbuilt := [wheel for wheel in wanted if wheel not in self.built]:
            raise Unbuilt(*unbuilt)
        return [*filter(None, map(self.built.get, wanted))]

    def package_file(self, pin: Pin) -> Path:
        def download(url: str, part: Path) -> None:
            self.index.download(url, part)

        known = self.addresses.get(pin.file)
        addresses = [known] if known else partial(self._look_up, pin)
        return self.downloads.fetch(pin.file, pin.sha256, addresses, download)

    def _look_up(self, pin: Pin) -> list[str]:
        return self.index.urls_of(pin.name, pin.file)

    def _resolve_packages(
        self, lines: Sequence[str], target: PythonTarget, alone: bool, without: str
    ) -> list[Pin]:
        self.reporter.progress(0, 0, f"resolving {', '.join(lines)}")
        resolver, requirements_of = self.resolver(target), partial(self._requirements_of, target.python)
        request = ResolveRequest(
            lines,
            self.index_options.build_constraints,
            excludes=without.split(),
            flags=["--no-deps"] if alone else [],
            for_build=True,
        )
        try:
            try:
                files = resolver.best_files(replace(request, only_binary=[":all:"]), requirements_of)
            except Unsatisfiable:
                if alone:
                    raise
                files = resolver.best_files(request, requirements_of)
        except Unsatisfiable as error:
            raise resolver.error_for(error, f"{', '.join(lines)} ({target})") from None
        return [self._pin_of(release, file) for release, file in files.items()]

    def _requirements_of(self, python: str, release: Release, sdist: "IndexFile") -> list[str]:
        """Return what an sdist without static metadata requires, by its wheel for this machine."""
        (wheel,) = self.wheels(
            [self._pin_of(release, sdist)], native_target(python, host_platform())
        ).values()
        with Archive(wheel) as archive:
            return list(read_metadata(archive).all("Requires-Dist"))

    def _pin_of(self, release: Release, file: "IndexFile") -> Pin:
        self.addresses[file.name] = file.url
        sha256 = file.sha256 or self.downloads.fetch(file.name, "", [file.url], self.index.download).name
        return Pin(*release, file=file.name, sha256=sha256)
