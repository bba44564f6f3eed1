"""Where one cell's steps run. Nothing here may shape a result: all that does is in a step's inputs."""

import os
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from felloe.builders.base import BuilderOptions
from felloe.execution.executor import SYSTEM_PATH, working_sandbox
from felloe.execution.logs import Heading, Log
from felloe.execution.policy import Policy
from felloe.host.machine import Host
from felloe.recipe.model import Sandbox
from felloe.recipe.rendering import Machine
from felloe.system.home import expand_home
from felloe.system.report import Reporter
from felloe.toolchains.choice import describe_machine
from felloe.tools.fetcher import Fetcher

STEPS = ("fetch", "patch", "provision", "build", "repair", "verify", "publish")


@dataclass(frozen=True)
class Options:
    """What a command's flags ask of all its cells."""

    out: Path = Path("dist")
    source: Path | None = None
    jobs: int | None = None
    # Where a cell that runs beside others is lent its jobs. The session sets it for each.
    account: Path | None = None
    until: str = STEPS[-1]
    build_number: str = ""
    retry: bool = True
    # The folder that gets each wheel with its tests.
    export_tests: Path | None = None
    builder: BuilderOptions = field(default_factory=BuilderOptions)


@dataclass(frozen=True)
class Job:
    """A cell's folder and log, and the machine's cache and cores."""

    name: str
    host: Host
    fetcher: Fetcher
    jobs: int
    log: Log
    account: Path | None = None

    @classmethod
    def start(
        cls, name: str, host: Host, fetcher: Fetcher, jobs: int, heading: Heading | None = None
    ) -> "Job":
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**6:06}"
        path = fetcher.cache.area("logs") / f"{name}-{stamp}.log"
        return cls(name, host, fetcher, jobs, Log(path, heading, partial(describe_machine, host.platform)))

    @property
    def work(self) -> Path:
        return self.fetcher.cache.area("work") / self.name

    @property
    def reporter(self) -> Reporter:
        return self.fetcher.reporter

    def machine(self, **folders: str) -> Machine:
        """What templates are given in the place of their placeholders."""
        return Machine(
            work=str(self.work),
            cache=str(self.fetcher.cache.area("bazel")),
            recipe=str(self.work / "recipe"),
            stubs=str(self.work / "stubs"),
            jobs=self.jobs,
            memory_mb=self.host.memory_mb,
            **folders,
        )

    def sandbox_settings(self, settings: Sandbox) -> Sandbox:
        """Return a recipe's settings as --no-sandbox leaves them, for a step's inputs."""
        return settings if settings.enabled and self.host.sandboxed else Sandbox(enabled=False)

    def policy(self, settings: Sandbox) -> Policy:
        """Return the policy for a package's code in this cell's folder. It has no network."""
        cache, sandbox = self.fetcher.cache, None
        if self.sandbox_settings(settings).enabled:
            sandbox = working_sandbox(self.host.platform, cache.area("work"))
            if not sandbox:
                self.reporter.warn_once(
                    "This machine has no sandbox, so packages' code runs with all of your rights.",
                    f"Build only what you trust, or in a container. {self.host.platform.sandbox_needs}",
                )
        return Policy(
            sandbox=sandbox,
            folder=self.work,
            read=tuple(map(expand_home, settings.read)),
            write=tuple(map(expand_home, settings.write)),
            hidden=(Path(os.path.expanduser("~")), Path.cwd(), cache.root, cache.plain_root),
        )

    def environment(self, *programs: Path) -> dict[str, str]:
        """The variables of a step's programs. None is the user's, which could change a result and no key."""
        for folder in ("home", "tmp"):
            (self.work / folder).mkdir(parents=True, exist_ok=True)
        return {
            "PATH": ":".join([*map(str, programs), SYSTEM_PATH]),
            "HOME": str(self.work / "home"),
            "TMPDIR": str(self.work / "tmp"),
            "USER": "felloe",
            "LANG": self.host.platform.locale,
            "TZ": "UTC",
            "SOURCE_DATE_EPOCH": "315532800",  # 1980, the first date that a zip can hold
            "PYTHONHASHSEED": "0",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONNOUSERSITE": "1",
            "PYTHONUNBUFFERED": "1",
        }
