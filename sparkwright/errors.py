"""Errors that are shown as a message, never as a traceback."""


class Failure(Exception):
    """The work could not be done."""

    exit_status = 1


class BadInput(Failure):
    """Wrong use, or a file or value that the user has to correct."""

    exit_status = 2
