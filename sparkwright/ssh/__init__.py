"""Reaches hosts through the system's `ssh`, so that whatever gets the owner in gets the kit in."""
