"""How long the model thinks, and how often it answers rightly, at each reasoning effort."""

EFFORTS = ("none", "low", "medium", "high", "xhigh")
PUZZLES = ("tank", "trace", "digits", "knapsack", "paths")
GO_TASK = "go_cache"
