"""Supervises a child, so that neither it nor anything that it starts outlives felloe."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from felloe.errors import MissingError
from felloe.system.locks import held_descriptors

# Leads the child's process group. If felloe is killed outright, its pipe closes and this ends the group.
# It inherits felloe's locks, so the next build waits until then.
_LIFELINE = "trap '' TERM INT HUP; read _; kill -TERM 0; sleep 1; kill -KILL 0"
_GRACE_SECONDS = 5
_FAMILY_GRACE_SECONDS = 1
_LONGEST_LINE = 1 << 20

Child = subprocess.Popen[bytes]


@contextmanager
def supervised(argv: list[str], env: Mapping[str, str], cwd: Path | None) -> Iterator[Child]:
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
                raise cannot_run(argv[0], error.strerror or "") from None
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


def cannot_run(program: str, reason: str) -> MissingError:
    return MissingError(f"Cannot run {program}: {reason}.", "Install it, or add it to the recipe's tools.")


def _signal_group(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # The latter is macOS's word for a group of zombies.
        os.killpg(group, number)


def _stop(child: Child, group: int) -> None:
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


def output_of(child: Child, timeout: float | None) -> Iterator[list[str]]:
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


def in_foreground(words: list[str], env: Mapping[str, str], folder: Path) -> int:
    """Run a program on felloe's own terminal, and return its exit code as a shell would."""
    # The keyboard's signals are the child's. They get a handler, since SIG_IGN would be inherited.
    handlers = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        with subprocess.Popen(words, cwd=folder, env=env, umask=0o022) as child:
            try:
                code = child.wait()
            except KeyboardInterrupt:  # felloe was told to stop, or its terminal has closed.
                _hang_up(child.pid)
                raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return code if code >= 0 else 128 - code


def _hang_up(pid: int) -> None:
    import psutil

    family = []
    with suppress(psutil.Error):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    for number in (signal.SIGHUP, signal.SIGKILL):
        for member in family:
            with suppress(psutil.Error):
                member.send_signal(number)
        family = psutil.wait_procs(family, timeout=3)[1]
