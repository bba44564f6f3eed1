"""ccache, which shares objects between Pythons and between attempts."""

from dataclasses import dataclass
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.store.entries import digest
from felloe.toolchains.base import Toolchain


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
