"""Speed across concurrency and prompt length, or on a workload of real text."""

CONCURRENCY = (1, 4, 16)
PROMPT_TOKENS = (512, 4096, 16384)
OUTPUT_TOKENS = 256
