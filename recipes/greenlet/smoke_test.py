"""Switches where the patched state matters: deep in a recursion, in a deletion, and with frames in view."""

import contextvars
import threading

from greenlet import getcurrent, greenlet


def descend(depth):
    return descend(depth - 1) + 1 if depth else getcurrent().parent.switch("at the bottom")


def check_frames():
    child = greenlet(descend)
    assert child.switch(500) == "at the bottom"
    frame, frames = child.gr_frame, 0
    while frame:
        frame, frames = frame.f_back, frames + 1
    assert frames == 501
    assert child.switch(0) == 500


deleted = []


class Switching:
    def __del__(self):
        deleted.append(greenlet(lambda: len([[[]]])).switch())


check_frames()
thread = threading.Thread(target=check_frames)
thread.start()
thread.join()

nested = None
for _ in range(30_000):
    nested = [Switching(), nested]
del nested
assert deleted == [1] * 30_000

variable = contextvars.ContextVar("variable", default="outer")
greenlet(variable.set).switch("inner")
assert variable.get() == "outer"
