"""An offline bundle: uv, the wheels, the system packages and the checkpoint, with a checksummed manifest."""
