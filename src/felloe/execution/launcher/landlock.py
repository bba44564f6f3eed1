"""Confinement by Landlock, which needs no namespace and so works under Docker's defaults."""

import os
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress

from felloe.execution.launcher import seccomp
from felloe.execution.launcher.kernel import call

# The versions of its interface that can: move files between folders, guard truncation, guard TCP ports,
# keep signals and abstract sockets inside, and guard sockets that have a path.
_RENAMES, _TRUNCATION, _PORTS, _SCOPES, _PATH_SOCKETS = 2, 3, 4, 6, 9
_RIGHTS_SINCE = {_RENAMES: (1 << 14) - 1, _TRUNCATION: 1 << 14, 5: 1 << 15, _PATH_SOCKETS: 1 << 16}
_READ = 0b1101
_OF_FILES = 0b111 | 1 << 14 | 1 << 15 | 1 << 16
_MAKE_DEVICES, _LIST = 1 << 6 | 1 << 11, 1 << 3
_CONNECT, _ABSTRACT_SOCKETS, _SIGNALS = 2, 1, 2
_PATH_RULE, _PORT_RULE = 1, 2
_DNS = 53
# root keeps its say over files, which `tar` expects of it. Landlock still decides which it can open.
_FILE_CAPABILITIES, _CAPABILITIES_VERSION = 0b11011, 0x2008_0522


def confine(read: Sequence[str], write: Sequence[str], *, network: bool, ports: Sequence[int]) -> None:
    """Confine this process. Without `network`, it has TCP only if there are `ports`, and only to those."""
    version = _version()
    if version < _RENAMES:
        raise OSError("Landlock needs Linux 5.19 or newer.")
    rights = sum(bits for since, bits in _RIGHTS_SINCE.items() if version >= since)
    guards_ports = version >= _PORTS and not network
    scopes = _ABSTRACT_SOCKETS | _SIGNALS if version >= _SCOPES else 0
    ruleset = _ruleset(rights, _CONNECT if guards_ports else 0, scopes)
    _allow(ruleset, [*read, "/proc"], _READ)
    _allow(ruleset, write, rights & ~_MAKE_DEVICES)
    _allow(ruleset, ["/dev/shm"], rights & ~_MAKE_DEVICES & ~_LIST)  # For multiprocessing's semaphores.
    for port in (*ports, _DNS) if guards_ports and ports else ():
        call("landlock_add_rule", ruleset, _PORT_RULE, struct.pack("QQ", _CONNECT, port), 0)
    call("landlock_restrict_self", ruleset, 0)
    kept = 0 if os.geteuid() else _FILE_CAPABILITIES
    call("capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), struct.pack("6I", kept, kept, 0, 0, 0, 0))
    families = [seccomp.NETLINK]
    if network or ports:
        families += [seccomp.INET, seccomp.INET6]
    if version >= _PATH_SOCKETS:
        families.append(seccomp.UNIX)
    seccomp.restrict(families, guards_truncation=version < _TRUNCATION)


def keep_inside(*, signals: bool) -> None:
    """Where the kernel can, cut off the abstract sockets of other processes, and perhaps signals to them."""
    with suppress(OSError):
        if _version() >= _SCOPES:
            call(
                "landlock_restrict_self", _ruleset(0, 0, _ABSTRACT_SOCKETS | (_SIGNALS if signals else 0)), 0
            )


def _version() -> int:
    return call("landlock_create_ruleset", None, 0, 1)


def _ruleset(files: int, network: int, scopes: int) -> int:
    return call("landlock_create_ruleset", struct.pack("QQQ", files, network, scopes), 24, 0)


def _allow(ruleset: int, paths: Iterable[str], rights: int) -> None:
    for path in filter(os.path.exists, paths):
        descriptor = os.open(path, os.O_PATH)
        allowed = rights if os.path.isdir(path) else rights & _OF_FILES
        call("landlock_add_rule", ruleset, _PATH_RULE, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)
