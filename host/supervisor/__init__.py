"""The workflows that join the other rooms: activate, verify, prune and watch."""
