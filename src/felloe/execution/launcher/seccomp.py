"""Forbids the system calls that neither namespaces nor Landlock cover."""

import ctypes
import errno
import os
import struct
from collections.abc import Collection, Iterator

from felloe.execution.launcher.kernel import IS_ARM, call, number_of

UNIX, INET, INET6, NETLINK = 1, 2, 10, 16
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _FAIL = 0x7FFF_0000, 0x0005_0000
_ARCHITECTURE = 0xC000_00B7 if IS_ARM else 0xC000_003E
_X32_CALLS = 0x4000_0000
_ALL_BITS = 0xFFFF_FFFF
_TYPE_INTO_TERMINAL = (0x5412, 0x541C)
_STREAM, _SEQUENCED = 1, 5
_SET_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER = 38, 22, 2

# A call, the place of an argument, a mask, the value to look for under it, and the errno or else 0.
Rule = tuple[str, int, int, int, int]


def forbid_new_privileges() -> None:
    call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)


def restrict(families: Collection[int], *, guards_truncation: bool = False) -> None:
    """Allow only sockets of these families, and shut the user's keyring and terminal."""
    program = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 2, _ARCHITECTURE),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    for name, place, mask, value, error in _rules(families, guards_truncation):
        program += [
            (_LOAD, 0, 0, 0),
            (_IF_EQUAL, 0, 4, number_of(name)),
            (_LOAD, 0, 0, 16 + 8 * place),
            (_AND, 0, 0, mask),
            (_IF_EQUAL, 0, 1, value),
            (_RETURN, 0, 0, _FAIL | error if error else _ALLOW),
        ]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    call("prctl", _SET_SECCOMP, _FILTER, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def _rules(families: Collection[int], guards_truncation: bool) -> Iterator[Rule]:
    for family in families:
        yield "socket", 0, _ALL_BITS, family, 0
    yield "socket", 0, 0, 0, errno.EACCES
    if UNIX not in families:  # One of a pair of datagram sockets can still send to any path.
        for kind in (_STREAM, _SEQUENCED):
            yield "socketpair", 1, 0xF, kind, 0
        yield "socketpair", 0, 0, 0, errno.EACCES
    for request in _TYPE_INTO_TERMINAL:
        yield "ioctl", 1, _ALL_BITS, request, errno.EPERM
    # io_uring can make sockets behind the filter's back.
    for name in ("add_key", "request_key", "keyctl", "io_uring_setup"):
        yield name, 0, 0, 0, errno.ENOSYS
    if guards_truncation:
        yield "truncate", 0, 0, 0, errno.EACCES
        yield "openat2", 0, 0, 0, errno.ENOSYS
        for name, place in [("openat", 2), *([] if IS_ARM else [("open", 1)])]:
            yield name, place, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY | os.O_TRUNC, errno.EACCES
