"""Activates, reverts and watches releases on the host. Standard library only."""
