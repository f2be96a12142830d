"""What the moody stand-in says, and the words in a prompt that set its mood."""

QUITS = "[quits]"  # ends its turn inside the thought
MUTE = "[mute]"  # closes the thought, then ends its turn
BRIEF = "[brief]"  # thinks briefly and answers: the healthy case
HASTY = "[hasty]"  # begins a tool call inside the thought
MUSES = "[muses]"  # names the tag of a call in its thought, and thinks on forever
REHEARSES = "[rehearses]"  # writes a whole call in a code fence in its thought, and thinks on forever
EXPLAINS = "[explains]"  # names the tag in its answer
SHOWS = "[shows]"  # answers with a whole call in a code fence
CLOCK = "[clock]"  # calls a tool that has no arguments
BOOKS = "[books]"  # calls a tool with an object
STALLS = "[stalls]"  # begins an object or a call, and then writes tabs for as long as it may

ENDLESS_THOUGHT = ["Hmm", ", let", " me", " think", " again", ". "]  # one token each
QUITTING_THOUGHT = "Wait, no"
BRIEF_THOUGHT = "Easy one"
HASTY_THOUGHT = "Just ask"
ANSWER = "Paris is the capital."
JSON_ANSWER = '{"city": "Paris"}'
# What stands before and after the tag, or the call.
MUSING = ("They ask about `", "` here. ")
REHEARSAL = ("Like so:\n~~~\n", "\n~~~\nYes. ")
EXPLANATION = ("Qwen opens a call with `", "` and names the function.")
EXAMPLE = ("A call:\n\n```xml\n", "\n```\n\nOnly an example.")
CLOCK_CALL = "\n<function=read_clock>\n</function>\n"
BOOKING_CALL = '\n<function=book_room>\n<parameter=slot>\n{"day": "Monday", "hours": 2}\n</parameter>\n</function>\n'

BUDGETS = {"low": 8, "medium": 16, "high": 24, "xhigh": 40}
CONTEXT = 4096
SETTINGS = {"spark_thinking_budget": BUDGETS, "spark_max_model_len": CONTEXT}
DRAFTS = {"spark_speculative_method": "ngram", "spark_speculative_tokens": 3}
