import sys
import time

import psutil
import pytest

from felloe.errors import MissingError
from felloe.execution import process
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed, Log, error_excerpt

ENV = {"PATH": "/usr/bin:/bin"}


def is_gone(pid):
    """Whether it ends soon. In a container nothing may reap it, so a zombie counts."""
    for _ in range(1000):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


def test_output_is_logged_whole_and_without_credentials(tmp_path):
    with pytest.raises(CommandFailed, match="sh exited with 7") as raised:
        Executor(Log(tmp_path / "log")).run(
            ["sh", "-c", r"seq 100000; echo http://me:hunter22@host >&2; printf '\377end'; exit 7"],
            env=ENV,
        )
    lines = (tmp_path / "log").read_text().splitlines()
    assert lines[1:] == [*map(str, range(1, 100001)), "http://***@host", "\ufffdend", "sh exited with 7"]
    assert raised.value.tail[-1] == "\ufffdend"


def test_what_a_command_leaves_behind_is_ended():
    lines = []
    Executor().run(["sh", "-c", "sleep 300 & echo $!"], env=ENV, on_line=lines.append)
    assert is_gone(int(lines[0]))


def test_time_limit_ends_children_in_sessions_of_their_own(monkeypatch):
    monkeypatch.setattr(process, "_FAMILY_GRACE_SECONDS", 0.05)
    program = "import os, time\nif not os.fork(): os.setsid(); print(os.getpid())\ntime.sleep(300)"
    with pytest.raises(CommandFailed, match="stopped after 1 seconds") as raised:
        Executor().run([sys.executable, "-Su", "-c", program], env=ENV, timeout=1)
    assert is_gone(int(raised.value.tail[0]))


def test_missing_program():
    with pytest.raises(MissingError, match="Cannot run no-such-program"):
        Executor().run(["no-such-program"], env=ENV)


def test_telling_lines_begin_at_the_first_error():
    lines = error_excerpt(
        [*["copying"] * 50, "a.cc:1:2: error: no", "[3 / 9] Compiling", *["noise"] * 50, "FAILED"]
    )
    assert (lines[0], lines[1], lines[-1], len(lines)) == ("a.cc:1:2: error: no", "noise", "FAILED", 20)
