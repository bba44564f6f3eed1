"""Work that waits for a server, on several items at once."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_THREADS = 8


def as_finished(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result. After an error or Ctrl-C nothing more starts, and nothing is awaited.

    An executor's threads would keep felloe from ending until the largest download had.
    """
    waiting = deque(items)
    answers: queue.SimpleQueue[tuple[Item, Result] | BaseException] = queue.SimpleQueue()

    def serve() -> None:
        while True:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            try:
                answers.put((item, work(item)))
            except BaseException as error:
                waiting.clear()
                answers.put(error)

    for _ in items[:_THREADS]:
        threading.Thread(target=serve, daemon=True).start()
    try:
        for _ in items:
            answer = answers.get()
            if isinstance(answer, BaseException):
                raise answer
            yield answer
    finally:
        waiting.clear()
