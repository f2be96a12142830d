"""The controller's side of an update of the system: showing the plan, asking for it, and following it."""
