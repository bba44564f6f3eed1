"""Processes of felloe's own that run cells side by side, and the one display of their progress.

They are processes because the cache's locks are, and because a repair sets variables.
"""

import copyreg
import io
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Generic, Self, TypeVar

from felloe.errors import FelloeError
from felloe.system.redact import keep_secret, kept_secrets
from felloe.system.report import Activity, Reporter

Key = TypeVar("Key")
Task = Callable[[Reporter], object]


@dataclass
class _Running(Generic[Key]):
    """A task in a worker, what it has reported so far, and where it has got to."""

    key: Key
    label: str
    events: list[tuple[str, tuple[Any, ...]]] = field(default_factory=list)
    activity: Activity = field(default_factory=Activity)


class Workers(Generic[Key]):
    """Runs tasks in other processes. What each one reports is shown in one piece when it ends."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}
        self._running: dict[Connection, _Running[Key]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for connection in self._processes:
            connection.close()
        for process in self._processes.values():
            process.wait()

    def start(self, key: Key, label: str, task: Task) -> None:
        connection = (
            next((known for known in self._processes if known not in self._running), None) or self._spawn()
        )
        self._running[connection] = _Running(key, label)
        with suppress(OSError):  # `next_finished` tells of a worker that has died.
            connection.send((kept_secrets(), task))

    def next_finished(self, done: int, total: int, seconds: float) -> tuple[Key, Any] | None:
        """Wait this long for a task to end. Its result is an error if its worker died."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            cells = [(task.label, task.activity) for task in self._running.values()]
            self._reporter.cells_running(done, total, cells)
            for connection in wait(list(self._running), timeout=deadline - time.monotonic()):
                assert isinstance(connection, Connection)
                task = self._running[connection]
                try:
                    name, values = connection.recv()
                except (EOFError, OSError):
                    name, values = "result", (self._bury(connection),)
                if name == "result":
                    del self._running[connection]
                    self._replay(task)
                    return task.key, values[0]
                if name == "progress":
                    task.activity = task.activity.at(*values)
                else:
                    task.events.append((name, values))
                if name == "step_started":
                    task.activity = Activity(values[0])
        return None

    def _spawn(self) -> Connection:
        ours, theirs = Pipe()
        with theirs:
            # In a group of its own, so that Ctrl-C reaches it once: when its connection closes.
            self._processes[ours] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        return ours

    def _bury(self, connection: Connection) -> FelloeError:
        connection.close()
        code = self._processes.pop(connection).wait()
        return FelloeError(
            f"The process that built it ended with status {code}.",
            "If the system ran out of memory, give --jobs 1.",
        )

    def _replay(self, task: _Running[Key]) -> None:
        for name, values in task.events:
            getattr(self._reporter, name)(*values)
        names = [name for name, _ in task.events]
        for _ in range(names.count("cell_started") - names.count("cell_finished")):
            self._reporter.cell_finished()


class _Pickler(pickle.Pickler):
    """Keeps errors whole, whatever their constructors take."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, FelloeError):
            return copyreg.__newobj__, (type(value), *value.args), vars(value)  # type: ignore[attr-defined]
        return NotImplemented


class _Relay(Reporter):
    """Sends all that a task reports to the command's process."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()

    def send(self, name: str, *values: object) -> None:
        _Pickler(buffer := io.BytesIO()).dump((name, values))
        with self._lock, suppress(OSError):  # The command has ended, and this process is about to.
            self._connection.send_bytes(buffer.getvalue())

    def cell_started(self, title: str) -> None:
        self.send("cell_started", title)

    def cell_finished(self) -> None:
        self.send("cell_finished")

    def step_started(self, step: str) -> None:
        self.send("step_started", step)

    def step_finished(self, step: str, status: str, seconds: float, detail: str) -> None:
        self.send("step_finished", step, status, seconds, detail)

    def progress(self, done: int, total: int, text: str) -> None:
        self.send("progress", done, total, text)

    def note(self, message: str) -> None:
        self.send("note", message)

    def warn(self, message: str, fix: str = "") -> None:
        self.send("warn", message, fix)

    def warn_once(self, message: str, fix: str = "") -> None:
        self.send("warn_once", message, fix)


def _serve(connection: Connection) -> None:
    """Run tasks until the connection closes, as it does however the command ends."""
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    relay, main = _Relay(connection), threading.get_ident()

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                tasks.put(connection.recv_bytes())
        signal.pthread_kill(main, signal.SIGTERM)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        threading.Thread(target=listen, daemon=True).start()
        while True:
            secrets, task = pickle.loads(tasks.get())
            for secret, selects in secrets.items():
                keep_secret(secret, selects=selects)
            relay.send("result", task(relay))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
