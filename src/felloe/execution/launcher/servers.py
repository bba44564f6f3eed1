"""What answers in a sandbox's network: a proxy that refuses, and relays to the servers that are allowed."""

import os
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from felloe.execution.launcher.namespaces import add_address

_REFUSAL = b"HTTP/1.1 403 The build has no network\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

Server = tuple[str, int]


def start_refusing_proxy(journal: str) -> int:
    """Return the port of a proxy that refuses each request, and appends its address to `journal`."""
    listener, notes = socket.create_server(("127.0.0.1", 0)), os.open(journal, os.O_WRONLY | os.O_APPEND)

    def refuse(client: socket.socket) -> None:
        with client.makefile("rb") as request:
            words = request.readline(8192).split()
            while request.readline(8192).strip():
                pass
        os.write(notes, b"".join(words[1:2]) + b"\n")
        client.sendall(_REFUSAL)

    _in_background(_serve, listener, refuse)
    return int(listener.getsockname()[1])


class Relay:
    """A process that stays in the real network, and passes on what the sandbox sends to these servers."""

    def __init__(self, servers: Sequence[Server]) -> None:
        self._servers = servers
        self._channel, other_end = socket.socketpair()
        if not os.fork():
            try:
                self._channel.close()
                self._run(other_end)
            finally:
                os._exit(0)
        other_end.close()

    def listen(self) -> str:
        """Stand in for each server in this process's network. Returns the lines for /etc/hosts."""
        listeners, hosts = [], ""
        for number, (host, port) in enumerate(self._servers):
            address = "127.0.0.1" if host == "localhost" else host
            if address.replace(".", "").isdecimal():
                if not address.startswith("127."):
                    add_address(address, number)
            elif ":" not in address:
                address = f"127.0.1.{[name for name, _ in self._servers].index(host) + 1}"
                hosts += f"{address} {host}\n"
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            listeners.append(socket.create_server((address, port), family=family))
        socket.send_fds(self._channel, [b"."], [listener.fileno() for listener in listeners])
        return hosts

    def _run(self, channel: socket.socket) -> None:
        descriptors = socket.recv_fds(channel, 1, len(self._servers))[1]
        for descriptor, server in zip(descriptors, self._servers, strict=False):  # None, if it is not needed.
            _in_background(_serve, socket.socket(fileno=descriptor), partial(_pass_on, server))
        channel.recv(1)  # Until the sandbox ends.


def _pass_on(server: Server, client: socket.socket) -> None:
    with socket.create_connection(server) as remote:
        sending = _in_background(_copy, client, remote)
        _copy(remote, client)
        sending.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while block := source.recv(1 << 18):
            target.sendall(block)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _serve(listener: socket.socket, answer: Callable[[socket.socket], None]) -> None:
    def handle(client: socket.socket) -> None:
        with client, suppress(OSError):
            answer(client)

    while True:
        _in_background(handle, listener.accept()[0])


def _in_background(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
