"""Which tests of the shared server also run on the newest vLLM, where a step takes a tenth of a second."""

import re

from tests.guard.script import SETTINGS
from tests.support.vllm import NEWEST, make_drafter

# A crowd fills this cache. The routes that show a prompt are off by default.
FLAGS = ("--num-gpu-blocks-override", "128", "--enable-scale-out")
# Patterns of test ids. What vLLM's own sampler, parsers, routes or limits decide could differ by version.
IN_CI = (
    r"test_entrance|test_custom_tools|test_images|test_limits",
    r"test_privacy.*(confirms|uuid|format|video|template|query)",
    r"test_killers.*(stop_token|cannot_take|forced_tool|their_kin|still_binds|did_not_reach|would_overflow)",
    r"test_drafts.*(accepted_up_to|spent_budget_closes)",
    r"test_cut_calls.*(arguments|no_part_of_a_call.*auto-True|stop_string_cuts.*12)",
    r"test_repairs.*every_cause_is_answered.*True-chat",
    r"test_calls_in_thought.*default_budget.*chat",
    r"test_mentions.*(names_the_tag_keeps.*True-chat-tools|grammar_does_not.*tool-8)",
    r"test_schemas.*(no_arguments.*True-chat-required|beside_a_format.*True-responses|every_item)",
)
IN_FAULTS = (
    r"test_keep_alive|test_privacy|test_mentions|test_schemas",
    r"test_killers.*(generated|keywords|only_the_route|leaves_no_note)",
    r"test_drafts.*(spent_budget_leaves.*(raw|disabled)|thought_closed)",
    r"test_cut_calls.*(says_length.*auto-True|says_max_tokens|says_incomplete.*True|no_tools.*responses|named-False)",
    r"test_repairs.*(every_cause_ends.*True-messages|is_rescued|disconnects.*True)",
    r"test_calls_in_thought.*(default_budget.*(responses|messages)-True|no_budget_harms.*True)",
    r"test_budgets.*(follows_the_effort.*chat|beam_search)",
    r"test_usage.*(named_key|several_sequences.*(choices|prompts)|refusals_are_errors)",
)
# docs/reference/vllm-versions.md lists these: a batch with a past tool call, and a raw prompt that fills the context.
VLLMS_OWN_FAULTS = (
    r"(arguments|fifth_image.*True).*/batch",
    r"overflow.*-4096-/v1/completions",
)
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


def matches(item, patterns):
    return any(re.search(pattern, item.nodeid) for pattern in patterns)
