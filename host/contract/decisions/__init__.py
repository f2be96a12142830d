"""What the host does next, as pure functions of its state and its readings."""
