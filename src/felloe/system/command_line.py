"""Masks the secrets on felloe's own command line, which a build under Landlock can read in /proc."""

import os
from contextlib import suppress
from pathlib import Path

from felloe.system.redact import redact

# Field 48 of proc_pid_stat(5), counted from the one after the process's name.
_ARG_START = 45


def mask_command_line() -> None:
    """Overwrite each word that holds a secret known by now. `sys.argv` is a copy, and keeps them."""
    with suppress(OSError):  # Only Linux has these files.
        line = Path("/proc/self/cmdline").read_bytes()
        # Each word has only its own room.
        masked = b"\0".join(
            os.fsencode(redact(os.fsdecode(word))).ljust(len(word), b"*")[: len(word)]
            for word in line.split(b"\0")
        )
        if masked != line:
            fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
            with open("/proc/self/mem", "r+b", buffering=0) as memory:
                memory.seek(int(fields[_ARG_START]))
                memory.write(masked)
