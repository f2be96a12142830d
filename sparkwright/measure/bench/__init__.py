"""Speed across concurrency and prompt length."""

CONCURRENCY = (1, 4, 16)
PROMPT_TOKENS = (512, 4096, 16384)
