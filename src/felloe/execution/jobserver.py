"""GNU make's jobserver: a FIFO that holds one byte for each job that a build may run beyond its first.

Each command of a build gets a new FIFO, and no two sandboxes share one. So whatever a command held returns
when it ends, even if it was killed, and none can take the jobs that another has been lent.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_TOKEN = b"+"
_FLAGS = os.O_RDWR | os.O_NONBLOCK


@dataclass(frozen=True)
class Jobserver:
    """The FIFO of a build that may run `jobs` at once. With an `account`, it has only what is lent."""

    fifo: Path
    jobs: int
    account: Path | None = None

    @property
    def makeflags(self) -> str:
        return f"-j{self.jobs} --jobserver-auth=fifo:{self.fifo}"

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Keep the FIFO for one command. On a file system that has none, that command runs without."""
        with ExitStack() as stack:
            with suppress(OSError):
                self.fifo.unlink(missing_ok=True)
                os.mkfifo(self.fifo, 0o600)
                stack.callback(_unlink, self.fifo)
                descriptor = os.open(self.fifo, _FLAGS)
                stack.callback(os.close, descriptor)
                if self.account:
                    os.link(self.fifo, self.account)
                    stack.callback(_unlink, self.account)
                else:
                    os.write(descriptor, _TOKEN * (self.jobs - 1))
            yield


class Account:
    """The lender's end. While a build's command runs, its FIFO is also at `path`, outside its sandbox."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lent = 0
        self._descriptor: int | None = None

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    def collect(self) -> None:
        """Take back the jobs that lie unused, and all those of a command that has ended."""
        try:
            if self._descriptor is not None and os.path.samestat(
                os.fstat(self._descriptor), self.path.stat()
            ):
                with suppress(BlockingIOError):
                    self.lent = max(0, self.lent - len(os.read(self._descriptor, 1 << 16)))
            else:
                self.close()
                self._descriptor = os.open(self.path, _FLAGS)
        except OSError:
            self.close()

    def lend(self, jobs: int) -> None:
        if jobs and self._descriptor is not None:
            with suppress(BlockingIOError):
                self.lent += os.write(self._descriptor, _TOKEN * jobs)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor, self.lent = None, 0


def _unlink(path: Path) -> None:
    with suppress(OSError):  # The build may have put anything in its place.
        path.unlink()
