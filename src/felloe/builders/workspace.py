"""The folder that a build runs in."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from felloe.execution.executor import Executor, Word, network_variables
from felloe.execution.logs import Log
from felloe.recipe.patches import Patch
from felloe.toolchains.drivers import Drivers
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import PinnedNeeds

# As Bazel and Ninja print it.
_PROGRESS = re.compile(r"\[([\d,]+) ?/ ?([\d,]+)\] (.*)")
# Nothing can listen on port 0.
_NO_NETWORK = {
    "GIT_ALLOW_PROTOCOL": "file",
    "no_proxy": "localhost,127.0.0.1",
    **dict.fromkeys(("http_proxy", "https_proxy"), "http://127.0.0.1:0"),
}


class Unpackable(Protocol):
    """A source that has been fetched."""

    def unpack(self, folder: Path, fetcher: Fetcher) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Workspace:
    """A copy of the patched tree, a Python environment, and the variables that programs get there."""

    folder: Path
    env: Mapping[str, str]
    python_include: Path
    sources: Mapping[str, Unpackable]
    needs: PinnedNeeds
    fetcher: Fetcher
    log: Log
    jobs: int
    # Applies a patch in a folder, and returns what missed among its optional parts.
    apply_patch: Callable[[Patch, Path], list[str]]

    @property
    def tree(self) -> Path:
        return self.folder / "source"

    @property
    def python(self) -> Path:
        return self.folder / "env" / "bin" / "python"

    @property
    def base_python(self) -> Path:
        """The one that the environment was made from, for felloe's own scripts."""
        return self.needs.folder("python", self.fetcher) / "bin" / "python"

    @property
    def drivers(self) -> Drivers:
        return Drivers(self.folder / "toolchain", self.folder / "tmp" / "drivers.log")

    def run(
        self,
        words: Sequence[Word],
        *,
        online: bool,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        on_line: Callable[[str], None] = lambda line: None,
    ) -> None:
        def watch(line: str) -> None:
            on_line(line)
            if counts := _PROGRESS.match(line):
                done, total = (int(count.replace(",", "") or 0) for count in counts.group(1, 2))
                self.fetcher.reporter.progress(done, total, counts[3].split(";")[0])

        variables = {**self.variables(online=online), **(env or {})}
        Executor(self.log).run(words, env=variables, cwd=cwd or self.tree, on_line=watch)

    def variables(self, *, online: bool) -> dict[str, str]:
        network = network_variables() if online and not self.fetcher.offline else _NO_NETWORK
        return {**network, **self.env}
