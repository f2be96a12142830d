"""Each benchmark runs as `python -m benchmarks.NAME` and compares within one run."""
