"""Says what is running: redrawn in place on a terminal, and now and then as a plain line elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from felloe.cli.output import is_terminal

if TYPE_CHECKING:
    from rich.live import Live

# Work that ends sooner is never drawn, so a repeated build does not flicker or pay for importing rich.
_SECONDS_BEFORE_DRAWING = 0.5
_SECONDS_BETWEEN_FRAMES = 0.25
_SECONDS_BETWEEN_LINES = 15


class Status:
    """Shows work from a thread of its own, since a long step may report nothing for minutes.

    That thread holds `lock` while it asks for the `frame` of a terminal, or has `print_line` print.
    """

    def __init__(self, frame: Callable[[], Sequence[str]], print_line: Callable[[], None]) -> None:
        self.lock = threading.RLock()
        self._frame, self._print_line = frame, print_line
        self._is_live = is_terminal(sys.stderr)
        self._live: Live | None = None
        self._last_output = time.monotonic()
        self._stop: threading.Event | None = None

    def show(self) -> None:
        with self.lock:
            if not self._stop:
                self._stop = threading.Event()
                threading.Thread(target=self._watch, args=[self._stop], daemon=True).start()

    def hide(self) -> None:
        with self.lock:
            if self._stop:
                self._stop.set()
                self._stop = None
            self._erase()

    def make_room(self) -> None:
        """Make way for a line that stays. Hold `lock` until it is printed."""
        self._erase()
        self._last_output = time.monotonic()

    def _watch(self, stop: threading.Event) -> None:
        pause = _SECONDS_BEFORE_DRAWING
        while not stop.wait(pause):
            pause = _SECONDS_BETWEEN_FRAMES
            with self.lock:
                if stop.is_set():
                    return
                try:
                    if self._is_live:
                        self._draw()
                    elif time.monotonic() - self._last_output > _SECONDS_BETWEEN_LINES:
                        self._print_line()
                except OSError:  # Its reader has gone, which the main thread meets at its next line.
                    return

    def _draw(self) -> None:
        from rich import console, live, text

        lines = text.Text("\n".join(self._frame()), no_wrap=True, overflow="ellipsis")
        if not self._live:
            self._live = live.Live(
                console=console.Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._live.update(lines, refresh=True)

    def _erase(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None
