import threading

import pytest

from felloe.system.background import as_finished


def test_items_are_worked_on_at_once():
    together = threading.Barrier(4, timeout=30)
    assert dict(as_finished(lambda number: together.wait() >= 0, range(4))) == dict.fromkeys(range(4), True)


def test_an_error_waits_for_no_other_item_and_starts_none():
    started, over = [], threading.Event()

    def work(number):
        started.append(number)
        if number == 7:
            raise ValueError(number)
        over.wait(60)

    with pytest.raises(ValueError, match="7"):
        list(as_finished(work, range(20)))
    over.set()
    assert max(started) == 7
