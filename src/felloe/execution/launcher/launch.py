"""Enters the sandbox that the settings describe, runs the command, and ends as that does."""

import json
import os
import resource
import signal
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from felloe.execution.launcher import PROXY_ADDRESS, READY, SETTINGS, landlock, namespaces, seccomp
from felloe.execution.launcher.servers import Relay, start_refusing_proxy

_CANNOT_START = 126
# They go to the whole process group, and it is for the command to act on them.
_COMMANDS_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
_ORDINARY_FAMILIES = (seccomp.UNIX, seccomp.INET, seccomp.INET6, seccomp.NETLINK)


class Settings(types.SimpleNamespace):
    """A policy in plain data, and how to run the command. `sandbox.py` fills it in."""

    sandbox: str | None
    read: list[str]
    write: list[str]
    network: bool
    servers: list[tuple[str, int]]
    # Where a refusing proxy notes addresses; empty for no such proxy.
    journal: str
    # Without a sandbox: whether to try for a network namespace all the same.
    has_namespaces: bool
    # A launcher that has no command, and keeps its namespaces for others to join.
    joins: int
    is_interactive: bool
    cwd: str
    env: dict[str, str]


def main() -> NoReturn:
    settings, words = Settings(**json.loads(os.environ[SETTINGS])), sys.argv[1:]
    for number in _COMMANDS_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    try:
        if settings.sandbox == "namespaces":
            _end_as(_run_in_namespaces(settings, words))
        if settings.sandbox == "landlock":
            seccomp.forbid_new_privileges()
            ports = [port for _, port in settings.servers]
            landlock.confine(settings.read, settings.write, network=settings.network, ports=ports)
            _become(settings, words)
        if settings.has_namespaces and not settings.network:
            relay = Relay(settings.servers) if settings.servers else None
            if namespaces.leave_network() and relay:
                relay.listen()
        _end_as(_run(settings, words, lambda: None))
    except OSError as error:
        _fail(f"Cannot enter the sandbox: {error}")


def _run_in_namespaces(settings: Settings, words: list[str]) -> int:
    def restrict() -> None:
        seccomp.forbid_new_privileges()
        if settings.network or settings.is_interactive:
            landlock.keep_inside(signals=settings.is_interactive)
        seccomp.restrict(_ORDINARY_FAMILIES)

    if settings.joins:
        namespaces.join(settings.joins)
        return _run(settings, words, restrict)
    relay = Relay(settings.servers) if settings.servers else None
    # A shell's job control needs to see the terminal's other processes.
    own_processes = not settings.is_interactive
    namespaces.unshare(network=settings.network, processes=own_processes)
    user, group = os.geteuid(), os.getegid()
    files = {
        "/etc/passwd": f"felloe:x:{user}:{group}::{settings.env.get('HOME', '/')}:/bin/sh\n",
        "/etc/group": f"felloe:x:{group}:\n",
    }
    if not settings.network:
        files["/etc/hosts"] = f"127.0.0.1 localhost\n::1 ip6-localhost\n{relay.listen() if relay else ''}"
    # The first process of a namespace cannot die of the signal that ended its command, so it says which.
    report, reporting = os.pipe()
    first = os.fork()
    if not first:
        namespaces.change_root(settings.read, settings.write, files, own_processes=own_processes)
        if not words:
            _hold()
        os.write(reporting, b"%d" % _run(settings, words, restrict))
        os._exit(0)
    os.close(reporting)
    status = os.waitpid(first, 0)[1]
    return int(os.read(report, 16) or status)


def _hold() -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the orphans.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    print(READY, flush=True)
    while True:
        signal.pause()


def _run(settings: Settings, words: list[str], restrict: Callable[[], None]) -> int:
    """Run the command as a child, and return its wait status."""
    if settings.journal:
        port = start_refusing_proxy(settings.journal)
        for name in ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy"):
            settings.env[name] = settings.env[name.upper()] = f"http://127.0.0.1:{port}"
        if settings.sandbox == "sandbox-exec":
            words[words.index(PROXY_ADDRESS)] += f"localhost:{port}"
    child = os.fork()
    if not child:
        restrict()
        _become(settings, words)
    while True:
        ended, status = os.wait()  # Orphans too, as the first process of a namespace must.
        if ended == child:
            return status


def _become(settings: Settings, words: list[str]) -> NoReturn:
    for number in (*_COMMANDS_SIGNALS, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.chdir(settings.cwd)
        os.execvpe(words[0], words, settings.env)
    except OSError as error:
        _fail(f"{words[0]}: {error.strerror}")


def _end_as(status: int) -> NoReturn:
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to set.
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    os._exit(_CANNOT_START)
