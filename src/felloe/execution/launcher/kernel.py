"""The system calls that Python has no function for."""

import ctypes
import os
from collections.abc import Sequence

_LIBC = ctypes.CDLL(None, use_errno=True)
_NUMBERS = {
    # x86_64, aarch64
    "pivot_root": (155, 41),
    "capset": (126, 91),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "ioctl": (16, 29),
    "truncate": (76, 45),
    "open": (2, 56),
    "openat": (257, 56),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "io_uring_setup": (425, 425),
    "openat2": (437, 437),
    "landlock_create_ruleset": (444, 444),
    "landlock_add_rule": (445, 445),
    "landlock_restrict_self": (446, 446),
}
IS_ARM = os.uname().machine != "x86_64"

Argument = int | str | bytes | None


def number_of(name: str) -> int:
    return _NUMBERS[name][IS_ARM]


def call(name: str, *arguments: Argument) -> int:
    """Make a system call. Raises OSError if it fails."""
    words: Sequence[Argument] = (number_of(name), *arguments) if name in _NUMBERS else arguments
    function = _LIBC.syscall if name in _NUMBERS else getattr(_LIBC, name)
    result: int = function(*map(_for_c, words))
    if result < 0:
        paths = [word for word in arguments if isinstance(word, str)]
        raise OSError(ctypes.get_errno(), " ".join([name, *paths, os.strerror(ctypes.get_errno())]))
    return result


def _for_c(word: Argument) -> object:
    if isinstance(word, int):
        return ctypes.c_long(word)
    return os.fsencode(word) if isinstance(word, str) else word
