"""How much of an inventory has to be right for a command."""

from enum import Enum, auto


class Purpose(Enum):
    DEPLOY = auto()  # all of it
    USE = auto()  # each setting by itself, though they may contradict each other
    RESCUE = auto()  # only the connection: a wrong setting gets a warning
