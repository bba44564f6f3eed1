"""ccache, make and pkgconf from conda-forge, and ccache's settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.store.entries import digest
from felloe.store.lock_file import Pin
from felloe.store.requests import CondaRequest
from felloe.targets import Target
from felloe.toolchains.base import Toolchain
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


@dataclass(frozen=True)
class Ccache:
    """Its settings and its log for one workspace."""

    workspace: Workspace
    project: str

    @property
    def folder(self) -> Path:
        """Each project has its own, so that none can plant objects for another."""
        return self.workspace.fetcher.cache.area("ccache") / f"objects-{digest(self.project)[:10]}"

    def command(self, program: Path, toolchain: Toolchain) -> list[str]:
        workspace, commands = self.workspace, toolchain.commands()
        pins = [workspace.needs.pins[need.name] for need in toolchain.needs()]
        settings = {
            "cache_dir": self.folder,
            "temporary_dir": workspace.folder / "tmp",
            # Each cell has a folder of its own, which must not be part of an object's hash.
            "base_dir": workspace.folder,
            "hash_dir": "false",
            # The compiler that it sees is a script.
            "compiler_check": f"string:{digest([dict(commands.programs), pins])}",
            "compiler_type": commands.family,
            "stats_log": self._log,
        }
        return [str(program), *(f"{name}={value}" for name, value in settings.items())]

    def hits(self) -> int:
        lines = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
        return sum(line in ("direct_cache_hit", "preprocessed_cache_hit") for line in lines)

    @property
    def _log(self) -> Path:
        return self.workspace.folder / "tmp" / "ccache.log"
