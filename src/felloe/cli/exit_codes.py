"""Turns whatever ends a command into an exit code."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import NoReturn

from felloe.cli.output import print_json, print_problem
from felloe.errors import FelloeError, MissingError, from_os_error


def spare_the_collector() -> None:
    """Make the garbage collector run less: during imports and at exit, it is much of a command's time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def exit_code_of(action: Callable[[], int], *, as_json: bool) -> int:
    """Run an action and return its exit code, or else report the error that ends it and return that one's."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _signals_as_interrupts():
            code = action()
            if sys.stdout:  # Before whatever runs next writes, and while a closed pipe can be caught.
                sys.stdout.flush()
            return code
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (FelloeError, OSError) as raised:
        error = from_os_error(raised) if isinstance(raised, OSError) else raised
        print_problem("error", error.message, error.fix)
        for note in getattr(error, "__notes__", ()):
            print(note, file=sys.stderr)
        if as_json:
            print_json({"error": {"message": error.message, "fix": error.fix}})
        return error.exit_code


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """Let SIGTERM and SIGHUP end a command as Ctrl-C does, and then restore the caller's handlers."""

    def interrupt(number: int, frame: FrameType | None) -> NoReturn:
        raise KeyboardInterrupt

    if not hasattr(signal, "SIGHUP"):
        raise MissingError(
            "felloe does not run on Windows.", "Run it in WSL, where it builds wheels for Windows."
        )
    with ExitStack() as restore:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                with suppress(ValueError):  # Only the main thread may set a handler.
                    restore.callback(signal.signal, number, signal.signal(number, interrupt))
        yield
