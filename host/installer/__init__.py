"""The slow work, done beside the running server: virtual environments and checkpoints."""
