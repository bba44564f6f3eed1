"""What a package's code may read, write and reach."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import Self

from felloe.targets.base import SandboxKind

# Not /usr whole, since a container's project is often in /usr/src. Not /etc whole, since it holds logins.
_SYSTEM = (
    *("/bin", "/sbin", "/lib*"),
    *(
        f"{prefix}/{name}"
        for prefix in ("/usr", "/usr/local")
        for name in ("bin", "sbin", "lib*", "etc/fonts")
    ),
    *("/usr/include", "/usr/share", "/usr/local/include", "/usr/local/share", "/usr/*-linux-*"),
    *("/etc/alternatives", "/etc/ld.so.*", "/etc/*-release", "/etc/debian_version", "/etc/localtime"),
    *("/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/resolv.conf", "/etc/gai.conf"),
    *(
        "/etc/services",
        "/etc/protocols",
        "/etc/mime.types",
        "/etc/magic",
        "/etc/locale.alias",
        "/etc/timezone",
    ),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ssl/ca-bundle.pem"),
    *("/etc/pki/ca-trust", "/etc/pki/java", "/etc/pki/tls/cert*", "/etc/pki/tls/openssl.cnf"),
    *("/etc/ca-certificates", "/etc/crypto-policies", "/var/lib/ca-certificates"),
    *("/etc/fonts", "/etc/java*", "/etc/perl", "/etc/python3*", "/etc/terminfo", "/etc/inputrc"),
    *("/etc/vim", "/etc/nanorc", "/etc/bash.bashrc"),
    *("/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup", "/sys/kernel/mm"),
)
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The limits of a package's code. Without a `sandbox` only the network is limited, where it can be."""

    sandbox: SandboxKind | None
    folder: Path
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    # Further folders that it writes, and felloe then reads.
    exchanges: tuple[Path, ...] = ()
    # Kept out even where they lie inside one of the system's folders.
    hidden: tuple[Path, ...] = ()
    network: bool = False
    # Without the network: the hosts and ports that it may reach all the same.
    servers: tuple[tuple[str, int], ...] = ()
    # Without the network: whether a proxy refuses each download and notes its address.
    notes_downloads: bool = False
    # The recipe's key that would give it the network.
    network_key: str = ""

    @cached_property
    def readable(self) -> list[Path]:
        hidden = [path.resolve() for path in self.hidden]
        system = (Path(path) for pattern in _SYSTEM for path in glob(pattern))
        return [*(part for path in system for part in _without(path, hidden)), *self.read]

    @property
    def writable(self) -> list[Path]:
        return [self.folder, *self.exchanges, *self.write]

    def reading(self, *paths: Path) -> Self:
        """Return this policy with further paths to read."""
        return replace(self, read=(*self.read, *paths))

    def may_read(self, path: str | Path) -> bool:
        return f"{os.path.realpath(path)}/".startswith(self._visible)

    def may_write(self, path: str | Path) -> bool:
        return f"{os.path.realpath(path)}/".startswith(_prefixes(self.writable))

    def drop_escaping_links(self) -> None:
        """Remove the links that would lead felloe, which is not confined, where the package may not go.

        felloe writes to the names at the top of the folder, so those must not lead out of it at all.
        """
        read_only, top = _prefixes(self.readable), str(self.folder)
        for link in _links_below([top, *map(str, self.exchanges)]):
            with suppress(FileNotFoundError):
                if os.path.dirname(link) == top:
                    is_safe = self.may_write(link)
                else:
                    is_safe = _points_into(link, read_only) or self.may_read(link)
                if not is_safe:
                    os.unlink(link)

    @cached_property
    def _visible(self) -> tuple[str, ...]:
        return _prefixes([*self.readable, *self.writable, *map(Path, DEVICES)])


def _links_below(folders: list[str]) -> Iterator[str]:
    while folders:
        folder = folders.pop()
        with suppress(FileNotFoundError):  # Bazel's server may still be at work.
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, os.stat(folder).st_mode | 0o700)
            for entry in list(os.scandir(folder)):
                if entry.is_symlink():
                    yield entry.path
                elif entry.is_dir():
                    folders.append(entry.path)


def _points_into(link: str, prefixes: tuple[str, ...]) -> bool:
    """Most links plainly name a tool, and resolving each of thousands would take long."""
    target = os.readlink(link)
    return target.startswith(prefixes) and ".." not in target


def _prefixes(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(os.path.join(os.path.realpath(path), "") for path in paths)


def _without(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """The path or, if something below it is hidden, all else that it holds."""
    real = path.resolve()
    if path.is_symlink() or not any(real in other.parents for other in hidden):
        yield path
        return
    for child in path.iterdir():
        if not any(child.resolve().is_relative_to(other) for other in hidden if real in other.parents):
            yield from _without(child, hidden)
