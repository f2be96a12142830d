"""Which servers this box has."""

from host.contract import paths
from host.contract.servers import FURTHER, MAIN, Server


def on_this_box() -> list[Server]:
    """The main one comes first."""
    return [MAIN, *(Server(folder.name) for folder in sorted((paths.OPT / FURTHER).glob("*/")))]
