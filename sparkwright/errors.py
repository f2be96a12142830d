"""Errors that are shown as a message, never as a traceback."""

LOST = "The connection was lost. Work that had started goes on by itself: run this again to follow it."


class Failure(Exception):
    """The work could not be done."""

    exit_status = 1


class BadInput(Failure):
    """Wrong use, or a file or value that the user has to correct."""

    exit_status = 2


class OlderKit(Failure):
    """The host's supervisor does not know this call."""


class ConnectionLost(Failure, OSError):
    """An OSError too, since pyinfra expects that of a connection."""

    def __init__(self, message: str = LOST) -> None:
        super().__init__(message)
