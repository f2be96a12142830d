"""pyinfra takes a serial operation's hosts from a set. Ours go as listed, so a cluster's head is first."""

from pyinfra.api import Inventory


def keep_order(inventory: Inventory) -> None:
    inventory.get_active_hosts = lambda: [each for each in inventory if each in inventory.state.active_hosts]
