"""Brings each thought to an end and each turn to an answer."""
