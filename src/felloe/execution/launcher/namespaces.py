"""Confinement by namespaces: a root that holds only what is allowed, and a network of its own."""

import fcntl
import os
import re
import socket
import struct
from collections.abc import Iterable, Mapping, Sequence

from felloe.execution.launcher.kernel import call

_MOUNTS, _HOST_NAME, _IPC, _USERS = 0x2_0000, 0x400_0000, 0x800_0000, 0x1000_0000
_PROCESSES, _NETWORK = 0x2000_0000, 0x4000_0000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 1 << 12, 1 << 14, 1 << 18
_NO_SUID_DEV_EXEC, _DETACH = 0b1110, 2
_SET_INTERFACE_FLAGS, _SET_ADDRESS, _UP = 0x8914, 0x8916, 1
_SCRATCH = ("/tmp", "/var/tmp", "/dev/shm")
# The real root could write these whatever its capabilities.
_KERNEL_SETTINGS = ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus")
_DEVICE_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
}
# root appears as this user, so that it has no capability, and `tar` does not try to give files away.
_ORDINARY_USER = 1000


def unshare(*, network: bool, processes: bool) -> None:
    """Move into new namespaces. With `processes`, the next child is the first process of one more."""
    kinds = _MOUNTS | _HOST_NAME | _IPC | (0 if network else _NETWORK) | (_PROCESSES if processes else 0)
    _unshare_as(kinds, os.geteuid() or _ORDINARY_USER, os.getegid() or _ORDINARY_USER)
    socket.sethostname("localhost")


def join(process: int) -> None:
    """Move into the namespaces that a process has made with `unshare`, the network's among them."""
    names = ("user", "mnt", "uts", "ipc", "net", "pid_for_children")
    for descriptor in [os.open(f"/proc/{process}/ns/{name}", os.O_RDONLY) for name in names]:
        call("setns", descriptor, 0)
        os.close(descriptor)


def leave_network() -> bool:
    """Move to a network of its own and change nothing else. Returns whether the system allows it."""
    for way in (_leave_network_as_root, lambda: _unshare_as(_NETWORK, os.geteuid(), os.getegid())):
        # Tried in a child, since AppArmor lets a process into a namespace and then grants it nothing there.
        child = os.fork()
        if not child:
            try:
                way()
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1] == 0:
            way()
            return True
    return False


def add_address(address: str, number: int) -> None:
    """Make an IPv4 address one of the new network's own."""
    request = struct.pack("16sH2x4s16x", b"lo:%d" % number, socket.AF_INET, socket.inet_aton(address))
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_ADDRESS, request)


def change_root(
    read: Sequence[str], write: Sequence[str], files: Mapping[str, str], *, own_processes: bool
) -> None:
    """Leave only these paths in view, and `files` with the given texts in the place of the system's."""
    links: dict[str, str] = {}
    wanted = {_resolve(path, links): False for path in read if path not in files and os.path.exists(path)}
    wanted |= {_resolve(path, links): True for path in write if os.path.exists(path)}
    mounts = {path: writable for path, writable in wanted.items() if not _is_covered(path, wanted)}
    _move_aside(write[0])
    for folder in ("/", *_SCRATCH):
        os.makedirs(f"/new{folder}", exist_ok=True)
        call("mount", "tmpfs", f"/new{folder}", "tmpfs", 0, "mode=755" if folder == "/" else "mode=1777")
    # All is made before anything real is mounted, so that nothing real can be written.
    for folder in ("/proc", "/dev/pts", *(path for path in mounts if os.path.isdir(f"/old{path}"))):
        os.makedirs(f"/new{folder}", exist_ok=True)
    for path, text in {**{path: "" for path in mounts if not os.path.isdir(f"/old{path}")}, **files}.items():
        os.makedirs(os.path.dirname(f"/new{path}"), exist_ok=True)
        _write(f"/new{path}", text)
    for path, target in {**links, **_DEVICE_LINKS}.items():
        os.makedirs(os.path.dirname(f"/new{path}"), exist_ok=True)
        os.symlink(target, f"/new{path}")
    for path in sorted(mounts):
        call("mount", f"/old{path}", f"/new{path}", None, _BIND | _RECURSIVE, None)
    call("mount", "devpts", "/new/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666")
    if own_processes:
        call("mount", "proc", "/new/proc", "proc", _NO_SUID_DEV_EXEC, None)
    else:
        call("mount", "/old/proc", "/new/proc", None, _BIND | _RECURSIVE, None)
    os.chdir("/new")
    call("pivot_root", ".", ".")
    call("umount2", ".", _DETACH)
    os.chdir("/")
    for path in filter(os.path.exists, _KERNEL_SETTINGS):
        call("mount", path, path, None, _BIND | _RECURSIVE, None)
    own = dict.fromkeys((*_SCRATCH, "/proc", "/dev/pts"), True)
    _seal({"/": False, **own, **dict.fromkeys(_KERNEL_SETTINGS, False), **mounts})


def _unshare_as(kinds: int, user: int, group: int) -> None:
    maps = {
        "setgroups": "deny",
        "uid_map": f"{user} {os.geteuid()} 1",
        "gid_map": f"{group} {os.getegid()} 1",
    }
    call("unshare", kinds | _USERS)
    for name, text in maps.items():
        _write(f"/proc/self/{name}", text)
    if kinds & _NETWORK:
        _start_loopback()


def _leave_network_as_root() -> None:
    call("unshare", _NETWORK)
    _start_loopback()


def _start_loopback() -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))


def _resolve(path: str, links: dict[str, str]) -> str:
    """Return the real path, and add to `links` each link on the way to it."""
    real = "/"
    for name in filter(None, path.split("/")):
        parent, real = real, os.path.normpath(os.path.join(real, name))
        if os.path.islink(real):
            links[real] = os.readlink(real)
            real = _resolve(os.path.join(parent, links[real]), links)
    return real


def _parents(path: str) -> Iterable[str]:
    while path != "/":
        path = os.path.dirname(path)
        yield path


def _is_covered(path: str, mounts: Mapping[str, bool]) -> bool:
    return any(parent in mounts and mounts[parent] >= mounts[path] for parent in _parents(path))


def _move_aside(any_folder: str) -> None:
    """Put the real root at /old, in an empty one."""
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    call("mount", "tmpfs", any_folder, "tmpfs", 0, None)
    os.mkdir(f"{any_folder}/old")
    call("pivot_root", any_folder, f"{any_folder}/old")
    os.chdir("/")


def _seal(is_writable: Mapping[str, bool]) -> None:
    """Make each mount read-only unless the nearest of these paths is writable. A bind may bring several."""
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [line.split()[4] for line in table]
    for name in escaped:
        path = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), name))
        nearest = next(place for place in (path, *_parents(path)) if place in is_writable)
        if not is_writable[nearest] and os.path.exists(path):
            locked = os.statvfs(path).f_flag & _NO_SUID_DEV_EXEC
            call("mount", None, path, None, _REMOUNT | _BIND | _READ_ONLY | locked, None)
