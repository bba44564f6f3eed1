"""A real pseudo-terminal of 80 columns, and what a person would see on it."""

import os
import re
import termios
import threading
from contextlib import contextmanager, suppress

COLUMNS = 80
_PIECE = re.compile(r"\x1b\[\??(\d*)([A-Za-z])|(\r|\n)|([^\x1b\r\n]+)")


class Terminal:
    def __init__(self):
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (24, COLUMNS))
        self.stream = os.fdopen(theirs, "w", buffering=1, encoding="utf-8")
        self.received = b""
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        with suppress(OSError):  # Linux's way to say that the other end is closed.
            while data := os.read(self._ours, 65536):
                self.received += data

    def close(self):
        self.stream.close()
        self._reader.join()
        os.close(self._ours)

    @property
    def lines(self):
        """What is left on the screen. A line that the terminal would have to wrap is kept whole."""
        lines, row, column = [""], 0, 0
        for count, code, control, text in _PIECE.findall(self.received.decode(errors="replace")):
            if text:
                lines[row] = lines[row][:column] + text + lines[row][column + len(text) :]
                column += len(text)
            elif control == "\r":
                column = 0
            elif control == "\n":
                row += 1
                lines += [""] * (row + 1 - len(lines))
            elif code == "A":
                row -= int(count or 1)
            elif code == "K":
                lines[row] = ""
        return "\n".join(line.rstrip() for line in lines).rstrip().splitlines()


@contextmanager
def terminal():
    screen = Terminal()
    try:
        yield screen
    finally:
        screen.close()
