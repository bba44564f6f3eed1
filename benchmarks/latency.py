"""A server on loopback, made to answer as late as one across a country."""

import socket
import threading
import time
from contextlib import contextmanager, suppress


def _copy(source, target, delay):
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while block := source.recv(1 << 20):
            time.sleep(delay)
            target.sendall(block)
        target.shutdown(socket.SHUT_WR)


@contextmanager
def delayed(port, seconds):
    """Yield a port whose requests reach `port` this much later. Its bandwidth has no limit."""

    def relay(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            threading.Thread(target=_copy, args=[client, server, seconds], daemon=True).start()
            _copy(server, client, 0)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
