"""`sparkwright top`: whether each box is busy, who is on it, and how fast it is."""
