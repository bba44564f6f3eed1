"""One Bazel server for all of a build step's calls, as a child of felloe's.

The daemon that Bazel starts by itself would outlive a felloe that is killed, and in a container with no init
`bazel shutdown` waits a minute for its zombie. Wherever this server is not running, calls use `--batch`.
"""

import shlex
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from felloe.bazel.install import InstalledBazel
from felloe.builders.workspace import Workspace
from felloe.system.files import write_script

_STARTER = "bazel-server"
_HOME = "output/server"
# The last file that a server writes as it starts.
_ADDRESS = f"{_HOME}/server_info.rawproto"
_PID = f"{_HOME}/server.pid.txt"
_START_SECONDS = 600
_DAEMON_SECONDS = 20
# A client that gives up on a slow server tries to kill it as the daemon that it is not, and fails.
_CLIENT_OPTIONS = "--max_idle_secs=5 --connect_timeout_secs=120"


def write_starter(folder: Path, bazel: InstalledBazel, startup: Sequence[str]) -> None:
    lines = ["#!/bin/sh"]
    if bazel.install_base:
        words = [str(bazel.executable), *startup]
        lines += [
            "trap : TERM",  # So that it stays to reap the server, which is otherwise waited for as a zombie.
            f"mkdir -p {folder}/{_HOME}",
            *linking_install_base(folder, bazel),
            f"{shlex.join(words)} --max_idle_secs=0 exec-server > {folder}/{_HOME}/jvm.out 2>&1",
            f"rm -f {folder}/{_ADDRESS}",
        ]
    write_script(folder / _STARTER, "\n".join(lines) + "\n")


def linking_install_base(folder: Path, bazel: InstalledBazel) -> list[str]:
    """Lines of shell that make the link without which Bazel dates its install base, which is read-only."""
    link = f"{folder}/output/install"
    make = f"mkdir -p {folder}/output; ln -s {bazel.install_base} {link}"
    return [f"[ -e {link} ] || {{ {make}; }}"] if bazel.install_base else []


def choosing_mode(folder: Path) -> list[str]:
    """Lines of shell that set $mode to the startup options for a call with the words in $@.

    A call with startup options of its own needs another server. Should Bazel still start one, as after an
    edit to an rc file, that one ends once it is idle.
    """
    return [
        "mode=--batch",
        f"case $1 in -*) ;; *) [ -e {folder}/{_ADDRESS} ] && mode='{_CLIENT_OPTIONS}' ;; esac",
    ]


@contextmanager
def serving(workspace: Workspace) -> Iterator[Workspace]:
    """Yield the workspace whose commands can reach the server. If it cannot start, they run without."""
    executor, address = workspace.executor(), workspace.folder / _ADDRESS
    if not (executor.has_own_network if workspace.policy.sandbox else _has_loopback()):
        yield workspace
        return
    env = workspace.variables()
    with executor.shared(env) as shared, ExitStack() as stack:
        stack.callback(address.unlink, missing_ok=True)
        server = stack.enter_context(shared.start([workspace.folder / _STARTER], env=env, cwd=workspace.tree))
        _wait_until(lambda: server.poll() is not None or address.exists(), _START_SECONDS)
        yield replace(workspace, holder=shared.holder)
        if server.poll() is not None and not shared.holder:  # Bazel may have put a daemon in its place.
            _wait_until(lambda: not (workspace.folder / _PID).exists(), _DAEMON_SECONDS)


def _wait_until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)


def _has_loopback() -> bool:
    """In a bare network namespace a server can listen, and no client can reach it."""
    try:
        with socket.create_server(("127.0.0.1", 0)) as own, socket.create_connection(own.getsockname(), 5):
            return True
    except OSError:
        return False
