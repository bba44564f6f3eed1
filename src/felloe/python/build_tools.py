"""ccache, make and pkgconf from conda-forge, and ccache's settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from felloe.builders.remote import Remote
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
            # It checks only the headers that were read last time, and so misses a new one that shadows them.
            "direct_mode": "false",
            # The compiler that it sees is a script.
            "compiler_check": f"string:{digest([dict(commands.programs), pins])}",
            "compiler_type": commands.family,
            "stats_log": self._log,
        }
        return [str(program), *(f"{name}={value}" for name, value in settings.items())]

    @contextmanager
    def sharing(self, remote: Remote) -> Iterator[Workspace]:
        """Yield a workspace whose compiles also read and fill the remote cache, if there is one."""
        workspace, reporter = self.workspace, self.workspace.fetcher.reporter
        if remote.cache.startswith("grpc"):
            reporter.warn_once(
                "A gRPC cache serves only Bazel, so other builds go without it.",
                "Give --remote-cache the server's http(s) address, which serves both.",
            )
        if not remote.cache.startswith("http"):
            yield workspace
            return
        from felloe.net.http_cache import HttpCache, serving_ccache

        cache = HttpCache(remote.cache, dict(remote.headers), self.project)
        with serving_ccache(cache) as (port, address):
            yield replace(
                workspace,
                env={**workspace.env, "CCACHE_REMOTE_STORAGE": address, "CCACHE_RESHARE": "true"},
                policy=replace(workspace.policy, servers=(("127.0.0.1", port),)),
            )
        if cache.read_fault:
            reporter.warn_once(
                f"The remote cache {remote.cache} failed ({cache.read_fault}); built without it."
            )
        elif cache.write_fault:
            reporter.warn_once(f"The remote cache {remote.cache} stored nothing more ({cache.write_fault}).")

    def hits(self) -> int:
        lines = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
        return lines.count("preprocessed_cache_hit")

    @property
    def _log(self) -> Path:
        return self.workspace.folder / "tmp" / "ccache.log"
