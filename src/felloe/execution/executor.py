"""The one way to start a program."""

import os
import re
import shlex
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from felloe.execution.logs import CommandFailed, Log
from felloe.execution.process import output_of, supervised
from felloe.system.redact import redact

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
    """Runs programs, and writes their output to a log."""

    log: Log = field(default_factory=Log)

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
        tail: deque[str] = deque(maxlen=200)
        with supervised(argv, env, cwd) as child:
            try:
                for lines in output_of(child, timeout):
                    self.log.write("\n".join(lines))
                    tail.extend(lines)
                    for line in lines:
                        on_line(line)
            except TimeoutError:
                raise CommandFailed(f"{name} was stopped after {timeout:g} seconds.", tail) from None
        if code := child.returncode:
            how = f"exited with {code}" if code > 0 else f"was killed by {_signal_name(-code)}"
            self.log.write(f"{name} {how}")
            raise CommandFailed(f"{name} {how}.", tail)

    def ask(
        self, words: Sequence[Word], env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> Answer:
        """Run a short command of a tool, unlogged. Without `env` it has felloe's own variables.

        Raises OSError if it cannot start, or takes too long.
        """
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


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def network_variables() -> dict[str, str]:
    """The user's proxy and certificate settings, for the few children that may use the network."""
    wanted = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO|NETRC")
    found = {name: value for name, value in os.environ.items() if wanted.fullmatch(name)}
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE"):
        found.setdefault("SSL_CERT_FILE", bundle)
    return found
