"""An offline bundle: uv, the wheels, the system packages and the checkpoints, with a checksummed manifest."""
