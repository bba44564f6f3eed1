"""The one way to start a program."""

import errno
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from felloe.errors import FelloeError
from felloe.execution.launcher import READY
from felloe.execution.logs import CommandFailed, Log, Tail
from felloe.execution.policy import Policy
from felloe.execution.process import Child, cannot_run, in_foreground, output_of, supervised
from felloe.execution.refusals import explain
from felloe.execution.sandbox import launch
from felloe.system.redact import redact
from felloe.targets import Target, host_platform
from felloe.targets.base import SandboxKind

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
Word = str | Path


@dataclass(frozen=True)
class Answer:
    """The exit code and the output of a short command."""

    code: int
    output: str
    messages: str


@dataclass(frozen=True)
class Executor:
    """Runs programs, and writes their output to a log.

    Whatever may run a package's code gets a `policy`. Without one, it is for felloe's own tools.
    """

    log: Log = field(default_factory=Log)
    policy: Policy | None = None
    # The process that holds the sandbox which its commands share; 0 if each has one of its own.
    holder: int = 0
    # The words that go before each confined command, and stay out of logs and messages.
    launcher: Sequence[str] = ()

    def run(
        self,
        words: Sequence[Word],
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        on_line: Callable[[str], None] = lambda line: None,
        timeout: float | None = None,
    ) -> None:
        """Run a program to its end. Raises CommandFailed unless it exits with 0."""
        argv = [str(word) for word in words]
        self.log.write(f"$ {shlex.join(map(redact, argv))}")
        name = Path(argv[0]).name
        tail = Tail()
        with self.start(argv, env=env, cwd=cwd) as child:
            try:
                for lines in output_of(child, timeout):
                    self.log.write("\n".join(lines))
                    tail.extend(lines)
                    for line in lines:
                        on_line(line)
            except TimeoutError:
                raise CommandFailed(f"{name} was stopped after {timeout:g} seconds.", tail.lines()) from None
        if code := child.returncode:
            how = f"exited with {code}" if code > 0 else f"was killed by {_signal_name(-code)}"
            self.log.write(f"{name} {how}")
            failure = CommandFailed(f"{name} {how}.", tail.lines())
            raise explain(failure, self.policy) if self.policy and self.policy.sandbox else failure

    @contextmanager
    def start(
        self, words: Sequence[Word], *, env: Mapping[str, str], cwd: Path | None = None
    ) -> Iterator[Child]:
        """Run a program during the block. It ends with that, or with felloe however that ends."""
        try:
            with supervised(*self._launch(words, env, cwd), cwd) as child:
                yield child
        finally:
            if self.policy and self.policy.sandbox:
                self.policy.drop_escaping_links()

    @property
    def has_own_network(self) -> bool:
        return bool(self.policy and self.policy.sandbox == "namespaces" and not self.policy.network)

    @contextmanager
    def shared(self, env: Mapping[str, str]) -> Iterator["Executor"]:
        """Yield an executor whose commands see each other's processes and ports, as Bazel's must.

        They share this policy's paths too.
        """
        if not self.has_own_network:
            yield self
            return
        with self.start([], env=env) as holder:
            said = next(output_of(holder, None), [""])
            if said != [READY]:
                raise CommandFailed("The sandbox did not start.", said)
            yield replace(self, holder=holder.pid)

    def interact(self, words: Sequence[Word], *, env: Mapping[str, str], cwd: Path) -> int:
        """Run a program on the user's terminal, and return its exit code."""
        return in_foreground(*self._launch(words, env, cwd, is_interactive=True), cwd)

    def ask(
        self, words: Sequence[Word], env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> Answer:
        """Run a short command of a tool, unlogged. Without `env` it has felloe's own variables.

        Raises OSError if it cannot start, or takes too long.
        """
        assert not self.policy, "A package's code is run by `run`, and logged."
        try:
            done = subprocess.run(
                words, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"{words[0]} gave no answer") from None
        return Answer(
            done.returncode, *(text.decode(errors="replace") for text in (done.stdout, done.stderr))
        )

    def capture(
        self, words: Sequence[Word], env: Mapping[str, str] | None = None, timeout: float = 60
    ) -> str | None:
        """Return what a short command prints, or None if the program is missing or fails."""
        try:
            answer = self.ask(words, env, timeout)
        except OSError:
            return None
        return None if answer.code else answer.output or answer.messages

    def _launch(
        self, words: Sequence[Word], env: Mapping[str, str], cwd: Path | None, *, is_interactive: bool = False
    ) -> tuple[list[str], Mapping[str, str]]:
        argv = [str(word) for word in words]
        if not self.policy:
            return argv, env
        folder = cwd or self.policy.folder
        # The launcher would report it as a failed command.
        if argv and not shutil.which(folder / argv[0] if "/" in argv[0] else argv[0], path=env.get("PATH")):
            exists = "/" in argv[0] and (folder / argv[0]).exists()
            raise cannot_run(argv[0], os.strerror(errno.EACCES if exists else errno.ENOENT))
        return launch(
            self.policy,
            [*self.launcher, *argv],
            env,
            folder,
            has_namespaces="namespaces" in host_platform().sandboxes,
            joins=self.holder,
            is_interactive=is_interactive,
        )


@cache
def working_sandbox(host: Target, scratch: Path) -> SandboxKind | None:
    """Return the best sandbox that holds in a trial below `scratch`, or None if this machine has none."""
    scratch.mkdir(parents=True, exist_ok=True)
    for kind in host.sandboxes:
        with tempfile.TemporaryDirectory(dir=scratch, prefix="probe-") as name:
            outside = Path(name)
            (outside / "own").mkdir()
            (outside / "secret").write_text("secret")
            policy = Policy(sandbox=kind, folder=outside / "own", hidden=(outside,))
            script = "cat ../secret > seen; true > ../planted; touch ran"
            with suppress(FelloeError):
                Executor(policy=policy).run(["/bin/sh", "-c", script], env={"PATH": SYSTEM_PATH}, timeout=60)
                if not (outside / "own" / "seen").read_text() and not (outside / "planted").exists():
                    return kind
    return None


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def network_variables() -> dict[str, str]:
    """The user's proxy and certificate settings, for the few children that may use the network."""
    wanted = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO|NETRC")
    found = {name: value for name, value in os.environ.items() if wanted.fullmatch(name)}
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE"):
        found.setdefault("SSL_CERT_FILE", bundle)
    return found
