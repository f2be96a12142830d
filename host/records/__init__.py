"""What the host stores: its state, releases, checkpoints, keys and reports."""
