"""Checking, starting, probing and watching the engine."""
