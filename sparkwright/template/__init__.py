"""The chat template outside a deploy: its source, rendering it, and installing it into a checkpoint."""
