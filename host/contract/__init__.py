"""What the controller and the host agree on, as types and pure functions. Nothing here reads or writes."""

# Raise it when a release changes the supervisor: no kit replaces a supervisor of a later generation than its own.
GENERATION = 8
