"""Turns results, given as JSON, into text for the terminal and into pages that run no script and load nothing."""
