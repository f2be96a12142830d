"""What the servers of a box share: its memory and disk, its keys, and those who watch it."""
