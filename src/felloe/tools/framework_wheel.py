"""A framework's wheel as one of a cell's needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from felloe.frameworks.base import FrameworkAdapter
from felloe.store.code import code_behind
from felloe.store.entries import Entry
from felloe.store.lock_file import Pin
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Pinned, PythonPackages


@dataclass(frozen=True, kw_only=True)
class FrameworkWheel(PythonPackages):
    """The framework's own wheel, for the target, without what it depends on."""

    HAS_FACTS = True
    framework: FrameworkAdapter
    no_deps: bool = True

    def install(self, pins: Pinned, fetcher: Fetcher) -> Path:
        return self._unpacked(pins[0], fetcher).path

    def facts(self, pins: Pinned, fetcher: Fetcher, *, with_folders: bool) -> Mapping[str, str]:
        if with_folders:
            entry = self._unpacked(pins[0], fetcher)
            return {
                **entry.data,
                **{name: str(entry.path / entry.data[name]) for name in self.framework.folders},
            }
        # Kept apart from the unpacked wheel, which is large and needed only to compile.
        make = partial(self._plain_facts, pins[0], fetcher)
        return fetcher.store.ensure("framework-facts", self._inputs(pins[0]), make).data

    def _inputs(self, pin: Pin) -> object:
        return [pin, code_behind(self.framework.read), code_behind(self._unpacked)]

    def _plain_facts(self, pin: Pin, fetcher: Fetcher, _: Path) -> dict[str, str]:
        facts = self._unpacked(pin, fetcher).data
        return {name: fact for name, fact in facts.items() if name not in self.framework.folders}

    def _unpacked(self, pin: Pin, fetcher: Fetcher) -> Entry:
        def make(folder: Path) -> dict[str, str]:
            wheel = fetcher.package_file(pin)
            fetcher.reporter.progress(0, 0, f"reading {pin.file}")
            return self.framework.read(wheel, folder)

        return fetcher.install_tool("framework", self._inputs(pin), make)
