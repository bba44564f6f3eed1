"""One command's access to the cache, its pins and the network.

Choosing files (`*_pins`) is kept apart from installing them, so that a step's key can be worked out, and a
finished build recognised, without touching any tool. The modules that need the network load only then.
"""

import sys
import sysconfig
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from felloe.net.downloads import Downloads
from felloe.net.indexes import NO_OPTIONS, IndexOptions, index_settings
from felloe.store.cache import Cache
from felloe.store.code import code_behind
from felloe.store.entries import Store
from felloe.store.lock_file import Pin
from felloe.store.pins import Pins
from felloe.store.requests import CondaRequest, PythonRequest
from felloe.system.report import Reporter, StderrReporter
from felloe.targets import Target, host_platform
from felloe.tools.pythons import PythonTarget, python_spec
from felloe.versions import is_free_threaded

if TYPE_CHECKING:
    from felloe.net.pypi import PackageIndex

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
        ]
        return self.store.ensure(name, inputs, make).path

    def conda_unpack(self, pin: Pin) -> Path:
        """One package's files, to be read and never run."""

        def make(folder: Path) -> None:
            from felloe.tools import conda

            conda.extract(pin, self.conda_files([pin])[pin], folder)

        return self.store.ensure(f"{pin.name}-files", pin, make).path

    def package_pins(
        self, requirements: Sequence[str], target: PythonTarget, *, alone: bool = False, without: str = ""
    ) -> tuple[Pin, ...]:
        """The files that satisfy `requirements`. `alone` leaves out all they need, `without` those named."""

        def resolve() -> Sequence[Pin]:
            from felloe.tools import uv

            python = Path(sys.executable)
            if is_free_threaded(target.python) != bool(sysconfig.get_config_var("Py_GIL_DISABLED")):
                prefix = self.conda_install("python", self.conda_pins([python_spec(target.python)]))
                python = prefix / "bin" / "python"
            found = uv.resolve(
                requirements,
                target,
                self.index,
                self.downloads,
                alone=alone,
                without=without,
                python=python,
            )
            self.addresses |= {pin.file: url for pin, url in found.items()}
            return list(found)

        lines = tuple(sorted(set(requirements)))
        request = PythonRequest(lines, target.python, str(target.platform), target.system, alone, without)
        return self.pins.get(request, f"{', '.join(lines)} ({target})", resolve) if lines else ()

    def package_file(self, pin: Pin) -> Path:
        def download(url: str, part: Path) -> None:
            self.index.download(url, part)

        known = self.addresses.get(pin.file)
        addresses = [known] if known else partial(self._look_up, pin)
        return self.downloads.fetch(pin.file, pin.sha256, addresses, download)

    def _look_up(self, pin: Pin) -> list[str]:
        return self.index.urls_of(pin.name, pin.file)
