"""Runs a program: `run` streams it to a log and leaves no child behind, and `capture` asks it a question."""

import os
import re
import select
import shlex
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from felloe.errors import FelloeError, MissingError
from felloe.system.locks import held_descriptors
from felloe.system.redact import redact

# Leads the child's process group. If felloe is killed outright, its pipe closes and this ends the group.
# It inherits felloe's locks, so the next build waits until then.
_LIFELINE = "trap '' TERM INT HUP; read _; kill -TERM 0; sleep 1; kill -KILL 0"
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_GRACE_SECONDS = 5
_FAMILY_GRACE_SECONDS = 1
_LONGEST_LINE = 1 << 20

Word = str | Path


class CommandFailed(FelloeError):
    """A program failed. `tail` holds its last lines."""

    def __init__(self, message: str, tail: Sequence[str]) -> None:
        super().__init__(message)
        self.tail = [redact(line) for line in tail]


class Log:
    """A build's log. Without a path it keeps nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path

    def write(self, text: str) -> None:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8", errors="replace") as file:
                file.write(redact(text) + "\n")


def run(
    words: Sequence[Word],
    *,
    env: Mapping[str, str],
    log: Log,
    cwd: Path | None = None,
    on_line: Callable[[str], None] = lambda line: None,
    timeout: float | None = None,
) -> None:
    """Run a program to its end. Raises CommandFailed unless it exits with 0."""
    argv = [str(word) for word in words]
    log.write(f"$ {shlex.join(map(redact, argv))}")
    name = Path(argv[0]).name
    tail: deque[str] = deque(maxlen=200)
    with supervised(argv, env, cwd) as child:
        try:
            for lines in _output(child, timeout):
                log.write("\n".join(lines))
                tail.extend(lines)
                for line in lines:
                    on_line(line)
        except TimeoutError:
            raise CommandFailed(f"{name} was stopped after {timeout:g} seconds.", tail) from None
    if code := child.returncode:
        how = f"exited with {code}" if code > 0 else f"was killed by {_signal_name(-code)}"
        log.write(f"{name} {how}")
        raise CommandFailed(f"{name} {how}.", tail)


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def capture(words: Sequence[Word], env: Mapping[str, str] | None = None, timeout: float = 60) -> str | None:
    """The output of a quick query, or None if the program is missing or fails."""
    try:
        done = subprocess.run(words, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return (done.stdout or done.stderr).decode(errors="replace") if done.returncode == 0 else None


def network_variables() -> dict[str, str]:
    """The user's proxy and certificate settings, for the few children that may use the network."""
    wanted = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO|NETRC")
    found = {name: value for name, value in os.environ.items() if wanted.fullmatch(name)}
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE"):
        found.setdefault("SSL_CERT_FILE", bundle)
    return found


def error_excerpt(tail: Sequence[str], most: int = 20) -> list[str]:
    """The lines from the first error on, or else the last ones."""
    lines = [redact(line)[:400] for line in tail if line.strip() and not re.match(r"\[[\d,]+ / ", line)]
    error = re.compile(r"^ERROR: |\b(fatal )?error: |^E  |^Traceback ")
    first = next((number for number, line in enumerate(lines) if error.search(line)), None)
    start = max(0, len(lines) - most) if first is None else first
    if start + most < len(lines) - 3:
        return [*lines[start : start + most - 4], "...", *lines[-3:]]
    return lines[start:]


@contextmanager
def supervised(
    argv: list[str], env: Mapping[str, str], cwd: Path | None
) -> Iterator[subprocess.Popen[bytes]]:
    """A running program. It ends with the block, or with felloe however that ends."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", _LIFELINE],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        process_group=0,
        pass_fds=held_descriptors(),
    ) as lifeline:
        child = None
        try:
            try:
                child = subprocess.Popen(
                    argv,
                    env=env,
                    cwd=cwd,
                    stdin=quiet,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    process_group=lifeline.pid,
                    umask=0o022,
                )
            except (FileNotFoundError, PermissionError) as error:
                raise MissingError(
                    f"Cannot run {argv[0]}: {error.strerror}.", "Install it, or add it to the recipe's tools."
                ) from None
            yield child
        finally:
            try:
                if child and child.poll() is None:
                    _stop(child, lifeline.pid)
            finally:
                _signal_group(lifeline.pid, signal.SIGKILL)
                if child and child.stdout:
                    child.stdout.close()
                    child.wait()


def _signal_group(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # The latter is macOS's word for a group of zombies.
        os.killpg(group, number)


def _stop(child: subprocess.Popen[bytes], group: int) -> None:
    import psutil

    # Bazel runs each action in a session of its own, out of reach of a signal to the group.
    family = []
    with suppress(psutil.Error):
        family = psutil.Process(child.pid).children(recursive=True)
    _signal_group(group, signal.SIGTERM)
    try:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
        psutil.wait_procs(family, timeout=_FAMILY_GRACE_SECONDS)
    finally:
        for member in family:
            with suppress(psutil.Error):
                member.kill()


def _output(child: subprocess.Popen[bytes], timeout: float | None) -> Iterator[list[str]]:
    """Batches of lines until the child has ended, even if something it started still holds the pipe."""
    assert child.stdout
    deadline = time.monotonic() + timeout if timeout else float("inf")
    pending = b""
    while time.monotonic() < deadline:
        if select.select([child.stdout], [], [], 0.2)[0]:
            block = os.read(child.stdout.fileno(), 1 << 16)
        elif child.poll() is None:
            continue
        else:
            block = b""
        complete, _, pending = (pending + block).rpartition(b"\n")
        if pending and (not block or len(pending) > _LONGEST_LINE):
            complete, pending = (complete + b"\n" + pending).lstrip(b"\n"), b""
        if complete:
            yield complete.decode(errors="replace").splitlines()
        if not block:
            with suppress(subprocess.TimeoutExpired):
                child.wait(deadline - time.monotonic() if timeout else None)
                return
    raise TimeoutError
