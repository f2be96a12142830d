"""Ports of this machine."""

import socket


def free_port() -> int:
    """One on the loopback, for another program to listen on."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
