"""The folder that a build runs in."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from felloe.execution.executor import Executor, Word, network_variables
from felloe.execution.jobserver import Jobserver
from felloe.execution.logs import Log
from felloe.execution.policy import Policy
from felloe.recipe.patches import Patch
from felloe.sources.locations import Source
from felloe.sources.patching import apply_patch
from felloe.toolchains.drivers import Drivers
from felloe.tools import uv
from felloe.tools.fetcher import Fetcher
from felloe.tools.git import git_for
from felloe.tools.needs import PinnedNeeds, Role

# As Bazel and Ninja print it.
_PROGRESS = re.compile(r"\[([\d,]+) ?/ ?([\d,]+)\] (.*)")
# How setuptools, make, Cython and cargo name what they are at.
_ACTIVITY = re.compile(r"(?:\[ *\d+%\])? *((?:[Bb]uilding|Compiling|Cythonizing|Linking) .+)")
_COMPILER_CALL = re.compile(r" -c (?:\S*/)?(\S+\.(?:c|cc|cpp|cxx|f|f90|m|mm)) ")
# Nothing can listen on port 0.
_NO_NETWORK = {
    "GIT_ALLOW_PROTOCOL": "file",
    "no_proxy": "localhost,127.0.0.1",
    **dict.fromkeys(("http_proxy", "https_proxy"), "http://127.0.0.1:0"),
}


def progress_in(line: str) -> tuple[int, int, str] | None:
    """Return what a line of a build's output says of its progress, as a `Reporter` takes it."""
    if counts := _PROGRESS.match(line):
        done, total = (int(count.replace(",", "") or 0) for count in counts.group(1, 2))
        return done, total, counts[3].split(";")[0]
    if activity := _ACTIVITY.match(line):
        return 0, 0, activity[1]
    call = _COMPILER_CALL.search(line)
    return (0, 0, f"compiling {call[1]}") if call else None


@dataclass(frozen=True, kw_only=True)
class Workspace:
    """A copy of the patched tree, a Python environment, and the variables and limits of programs there."""

    folder: Path
    env: Mapping[str, str]
    policy: Policy
    needs: PinnedNeeds
    fetcher: Fetcher
    log: Log
    python_include: Path = Path()
    sources: Mapping[str, Source] = field(default_factory=dict)
    jobs: int = 1
    # As a `Jobserver` has it.
    account: Path | None = None
    # Whether all of its commands may download.
    online: bool = False
    # As an `Executor` has it, while the commands share one sandbox.
    holder: int = 0

    @property
    def tree(self) -> Path:
        return self.folder / "source"

    @property
    def python(self) -> Path:
        return self.folder / "env" / "bin" / "python"

    @property
    def base_python(self) -> Path:
        """The one that the environment was made from, for felloe's own scripts."""
        return self.needs.folder(Role.PYTHON, self.fetcher) / "bin" / "python"

    @property
    def drivers(self) -> Drivers:
        return Drivers(self.folder / "toolchain", self.folder / "tmp" / "drivers.log")

    @property
    def jobserver(self) -> Jobserver:
        return Jobserver(self.folder / "jobserver", self.jobs, self.account)

    def executor(self) -> Executor:
        """Return an executor for the project's code, which sees each tool that is installed by now."""
        return Executor(self.log, self.policy.reading(*sorted(self.fetcher.tools)), self.holder)

    def with_network(self) -> Self:
        """Return this workspace with the user's proxies and certificates, unless the command is offline."""
        if self.fetcher.offline:
            return self
        names = ("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO")
        certificates = [Path(path) for name, path in network_variables().items() if name in names and path]
        policy = replace(self.policy, network=True, read=(*self.policy.read, *certificates))
        return replace(self, policy=policy, online=True)

    def run(
        self,
        words: Sequence[Word],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        on_line: Callable[[str], None] = lambda line: None,
        timeout: float | None = None,
    ) -> None:
        def watch(line: str) -> None:
            on_line(line)
            if progress := progress_in(line):
                self.fetcher.reporter.progress(*progress)

        variables = {**self.variables(), **(env or {})}
        with self.jobserver.serving():
            self.executor().run(words, env=variables, cwd=cwd or self.tree, on_line=watch, timeout=timeout)

    def variables(self) -> dict[str, str]:
        if not self.online:
            return {**_NO_NETWORK, **self.env}
        network = network_variables()
        if not self.may_read(network.get("NETRC", "")):
            network.pop("NETRC", None)
        return {**network, **self.env}

    def may_read(self, path: str | Path) -> bool:
        policy = self.executor().policy
        return not (policy and policy.sandbox) or policy.may_read(path)

    def install(self, wheels: Mapping[str, Path]) -> None:
        """Install wheels into its environment. They run here, so a cross build's variables are left out."""
        env = {name: self.env[name] for name in ("PATH", "HOME", "TMPDIR")}
        uv.install(wheels, self.python, self.executor(), env, self.fetcher.cache)

    def preload(self, module: str, text: str) -> None:
        """Have its Python import a module with this text whenever it starts."""
        site = next(self.folder.glob("env/lib/python*/site-packages"))
        (site / f"{module}.py").write_text(text)
        (site / f"{module}.pth").write_text(f"import {module}\n")

    def apply_patch(self, patch: Patch, folder: Path) -> list[str]:
        """Apply a patch in a folder, and return what missed among its optional parts."""
        return apply_patch(patch, folder, git_for(self.fetcher))
