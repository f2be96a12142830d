"""Whether a client still reads its response."""

import socket
import struct
from dataclasses import dataclass, field

STATE_KEY = "sparkwright_recipient"  # in the request's ASGI state
TCP_INFO = struct.Struct("=24xI92xQ16xI")  # of Linux's tcp_info: unacked, bytes_acked, notsent_bytes


@dataclass
class Recipient:
    """The client's end of one request."""

    sequences: list[str] = field(default_factory=list)
    taken_bytes: int = 0
    stopped_seconds: int = 0

    def look_at(self, connection: socket.socket) -> None:
        """Called once a second. Asks the kernel, which buffers many minutes of tokens before a write would block."""
        report = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, TCP_INFO.size)
        in_flight, taken_bytes, unsent = TCP_INFO.unpack(report)
        stopped = (in_flight or unsent) and taken_bytes == self.taken_bytes
        self.taken_bytes, self.stopped_seconds = taken_bytes, self.stopped_seconds + 1 if stopped else 0
