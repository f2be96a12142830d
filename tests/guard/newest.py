"""How the shared server differs on the newest vLLM."""

from tests.guard.script import SETTINGS
from tests.support.vllm import NEWEST, make_drafter

# A crowd fills this cache. The routes that show a prompt are off by default, and so are a chat's own token ids.
FLAGS = ("--num-gpu-blocks-override", "128", "--enable-scale-out", "--enable-prompt-token-ids")
# What vLLM or its grammar engine now refuses by itself, in its own words.
REWORDED = {
    "crashes the compiler": "null characters",
    "no text matches": "Circular $ref",
    "`stop_token_ids` holds a token id outside": "out-of-vocab token ids",
    "outside this model's vocabulary": "non-negative integers",
    "Expected `int`": "non-negative integers",
    "`cache_salt`": "'cache_salt' must be at most",
    "`stop` holds over": "at most 256 items",
    ", 1, ": ".1.",
    ", 2, ": ".2.",
    "not in `tools`": "not found in 'tools'",
}


def settings(model, folder):
    drafts = {"speculative_method": "dflash", "speculative_tokens": 7, "draft_model": str(make_drafter(model, folder))}
    return SETTINGS | drafts | {"vllm_version": NEWEST}


def worded(server, reason):
    return REWORDED.get(reason, reason) if server.version == NEWEST else reason
