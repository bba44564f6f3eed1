"""Runs a command beside a Wine server of its own. When that server is interrupted, it ends all its programs.

Left to itself, Wine starts its server as a daemon, which would outlive felloe wherever there is no sandbox.
"""

from __future__ import annotations

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress

_SIGNAL_ON_PARENTS_DEATH = 1
# For a kernel that lists no locks.
_SECONDS_TO_LOCK = 10
_NO_SERVER = "Wine's server did not start."


def _start_server(server: str) -> int:
    parent, child = os.getpid(), os.fork()
    if not child:
        # Outside the group that felloe stops: for SIGTERM or SIGKILL, it would leave its programs running.
        os.setsid()
        ctypes.CDLL(None).prctl(_SIGNAL_ON_PARENTS_DEATH, int(signal.SIGINT))
        if os.getppid() != parent:
            os._exit(1)
        os.execv(server, [server, "--foreground", "--persistent"])
    return child


def _holds_lock(process: int) -> bool:
    """A server locks its prefix as it starts. Until then, Wine would start another."""
    with suppress(OSError), open("/proc/locks") as locks:
        return any(line.split()[4:5] == [str(process)] for line in locks)
    return False


def _map_drives(prefix: str) -> None:
    # For each command, since felloe removes a link to / after it.
    os.makedirs(f"{prefix}/dosdevices", exist_ok=True)
    os.makedirs(f"{prefix}/drive_c", exist_ok=True)
    for drive, folder in {"c:": "../drive_c", "z:": "/"}.items():
        with suppress(FileExistsError):
            os.symlink(folder, f"{prefix}/dosdevices/{drive}")


def main(*, server: str, variables: dict[str, str]) -> None:
    for name, value in variables.items():
        os.environ.setdefault(name, value)
    _map_drives(os.environ["WINEPREFIX"])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and children would inherit that.
    process = _start_server(server)
    deadline = time.monotonic() + _SECONDS_TO_LOCK
    while not _holds_lock(process) and time.monotonic() < deadline:
        if os.waitpid(process, os.WNOHANG)[0]:
            sys.exit(_NO_SERVER)
        time.sleep(0.01)
    code = os.spawnvp(os.P_WAIT, sys.argv[1], sys.argv[1:])
    os.kill(process, signal.SIGINT)
    os.waitpid(process, 0)
    sys.exit(code if code >= 0 else 128 - code)
