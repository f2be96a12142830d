"""What the moody stand-in says, and the words in a prompt that set its mood."""

QUITS = "[quits]"  # ends its turn inside the thought
MUTE = "[mute]"  # closes the thought, then ends its turn
BRIEF = "[brief]"  # thinks briefly and answers: the healthy case
HASTY = "[hasty]"  # begins a tool call inside the thought

ENDLESS_THOUGHT = ["Hmm", ", let", " me", " think", " again", ". "]  # one token each
QUITTING_THOUGHT = "Wait, no"
BRIEF_THOUGHT = "Easy one"
HASTY_THOUGHT = "Just ask"
ANSWER = "Paris is the capital."
JSON_ANSWER = '{"city": "Paris"}'

BUDGETS = {"low": 8, "medium": 16, "high": 24, "xhigh": 40}
CONTEXT = 4096
SETTINGS = {"spark_thinking_budget": BUDGETS, "spark_max_model_len": CONTEXT}
DRAFTS = {"spark_speculative_method": "ngram", "spark_speculative_tokens": 3}
