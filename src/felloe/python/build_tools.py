"""ccache, make and pkgconf from conda-forge."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.store.lock_file import Pin
from felloe.store.requests import CondaRequest
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher
from felloe.tools.libraries import is_offered
from felloe.tools.needs import CondaPackages, Need, Pinned, Role

_PROGRAMS = ("ccache", "make", "pkgconf")


@dataclass(frozen=True, kw_only=True)
class _OfferedPackages(CondaPackages):
    """Those of the specs that the channel has. A mirror may hold only a part of conda-forge."""

    def pin(self, fetcher: Fetcher, earlier: Mapping[Role, Pinned]) -> Pinned:
        def resolve() -> list[Pin]:
            from felloe.tools import conda

            offered = [spec for spec in self.specs if is_offered(spec, self.platform, fetcher)]
            return conda.solve(offered, self.platform, fetcher.cache, fetcher.reporter) if offered else []

        return fetcher.pins.get(
            CondaRequest(self.specs, self.platform.conda_subdir), self.describe(), resolve
        )


def build_tools_need(host: Target) -> Need:
    return _OfferedPackages(name=Role.BUILD_TOOLS, specs=_PROGRAMS, platform=host)


def build_tools(workspace: Workspace) -> dict[str, Path]:
    """Those that were supplied, by name."""
    needs = workspace.needs
    names = (pin.name for pin in needs.pins.get(Role.BUILD_TOOLS, ()) if pin.name in _PROGRAMS)
    return {name: needs.folder(Role.BUILD_TOOLS, workspace.fetcher) / "bin" / name for name in names}
