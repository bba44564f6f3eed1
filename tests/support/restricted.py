"""Runs a command without some of the kernel's means. Usage: restricted.py namespaces[,landlock] WORDS...

`namespaces` is what Docker's default seccomp profile takes away, and it is taken away in the same way.
"""

import ctypes
import errno
import os
import struct
import sys

CALLS = {"namespaces": (272, 308, 165), "landlock": (444,)}  # x86_64: unshare, setns, mount; create_ruleset.


def without(*means):
    """The words to put before a command."""
    return [sys.executable, __file__, ",".join(means)]


if __name__ == "__main__":
    steps = [(0x20, 0, 0, 0)]
    for number in (number for name in sys.argv[1].split(",") for number in CALLS[name]):
        steps += [(0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | errno.EPERM)]
    steps.append((0x06, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0
    assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
    os.execvp(sys.argv[2], sys.argv[2:])
