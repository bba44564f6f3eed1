"""The jobs of one command: each running cell has its own, and those that are spare are lent."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from felloe.execution.jobserver import Account
from felloe.host.machine import Host
from felloe.pipeline.graph import Node
from felloe.pipeline.schedule import deal_spare_jobs
from felloe.store.cache import Cache

_SECONDS_BETWEEN_DEALS = 0.05


class Budget:
    """Lends spare jobs to the cells that can take them. `jobs` stands in for the cores."""

    def __init__(self, host: Host, jobs: int | None, cache: Cache) -> None:
        self._host, self._jobs, self._cache = host, jobs, cache
        self._own: dict[Node, int] = {}
        self._accounts: dict[Node, Account] = {}
        self._stack = ExitStack()
        self._folder: Path | None = None
        self._opened = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for account in self._accounts.values():
            account.close()
        self._stack.close()

    @property
    def patience(self) -> float:
        """How many seconds may pass before the next deal."""
        has_spare = sum(self._own.values()) < (self._jobs or self._host.cores)
        return _SECONDS_BETWEEN_DEALS if self._accounts and has_spare else 1

    def enter(self, node: Node, jobs: int) -> Path | None:
        """Give a cell its own jobs, and return its account if it borrows more."""
        self._own[node] = jobs
        if not node.plan.borrows_jobs:
            return None
        self._folder = self._folder or self._stack.enter_context(self._cache.scratch("jobs"))
        self._opened += 1
        self._accounts[node] = Account(self._folder / str(self._opened))
        return self._accounts[node].path

    def leave(self, node: Node) -> None:
        """Take back all of a cell's jobs, however it has ended."""
        del self._own[node]
        if node in self._accounts:
            self._accounts.pop(node).close()

    def collect(self) -> Mapping[Node, int]:
        """Take back what was lent and lies unused, and return how many jobs each cell is left with."""
        for account in self._accounts.values():
            account.collect()
        return self._in_use()

    def lend(self) -> None:
        borrowers = [node for node, account in self._accounts.items() if account.is_open]
        for node, count in deal_spare_jobs(borrowers, self._in_use(), self._host, self._jobs).items():
            self._accounts[node].lend(count)
        # Nothing tells which build is waiting for a job, so each has the first offer in turn.
        for node in borrowers[:1]:
            self._accounts[node] = self._accounts.pop(node)

    def _in_use(self) -> dict[Node, int]:
        lent = {node: account.lent for node, account in self._accounts.items()}
        return {node: own + lent.get(node, 0) for node, own in self._own.items()}
