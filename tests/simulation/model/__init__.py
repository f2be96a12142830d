"""A model of a box, on which the host's real code runs. `wiring.py` lists all that it replaces."""
