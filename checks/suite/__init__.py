"""One module a check. Its `run(probe)` returns a sentence on what it saw, or raises `Failed` or `Skipped`."""
