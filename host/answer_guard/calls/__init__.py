"""Tool calls: what counts as one, and whether it is whole. reading.py states the rule."""
