"""Write a stand-in that follows script.py. Run it with the vLLM venv's Python.

It reads any text but its cues as one unknown token for every four characters, which is about as many as Qwen makes.
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from rehearsal.standin import CONTROL, TAGS, chain, save_model, spell
from rehearsal.standin_weights import Cue, build
from tests.agents.script import ANSWER, CALLS, CONTEXT, DELEGATIONS, REPORT, SIGN

END, UNKNOWN, NEWLINE, BLANK = "<|im_end|>", "?", spell("\n"), spell("\n\n")
RUNNER_UP, NUDGE = 0.8, 0.6  # beside the table's 1: a runner-up wins when a cue nudges it


def call_text(tool, arguments):
    parameters = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in arguments.items())
    return f"\n<function={tool}>\n{parameters}</function>\n"


def write(directory):
    cues = [*CALLS, *DELEGATIONS, SIGN]
    taken = {UNKNOWN, NEWLINE, BLANK, *CONTROL, *TAGS, *cues}
    thought, answer, idle = (chain(text, taken) for text in ("Let me look.", ANSWER, "Nothing to do."))
    calls = {cue: chain(call_text(*call), taken) for cue, call in (CALLS | DELEGATIONS).items()}
    report = chain(json.dumps(REPORT), taken)
    report_call = chain(call_text("final_result", REPORT | {"tags": json.dumps(REPORT["tags"])}), taken)
    follows = dict(pairwise(["<think>", NEWLINE, *thought, "</think>", BLANK, *idle, END]))
    follows |= pairwise([*answer, END])
    follows |= pairwise([*report, END])
    for call in (*calls.values(), report_call):
        follows |= pairwise([*call, "</tool_call>", END])
    runners_up = {
        BLANK: ["<tool_call>", answer[0]],
        "<tool_call>": [call[0] for call in (*calls.values(), report_call)],
    }
    nudges = {cue: ["<tool_call>", call[0]] for cue, call in calls.items()} | {
        SIGN: [answer[0], report[0], report_call[0]]
    }

    ids = {word: i for i, word in enumerate(sorted(taken))}
    strengths = [Cue(ids[cue], 0, 1 if cue == SIGN else 0.7) for cue in cues]
    successors = [ids[follows.get(word, "<think>")] for word in ids]
    weights, hidden = build(successors, [ids[word] for word in runners_up], strengths)
    for word, others in runners_up.items():
        weights["model.embed_tokens.weight"][ids[word], [ids[other] for other in others]] = RUNNER_UP
    weights["model.embed_tokens.weight"][ids[BLANK], ids[report[0]]] = RUNNER_UP - 0.2
    replies = weights["model.layers.0.self_attn.o_proj.weight"]
    replies[:] = 0
    for slot, cue in enumerate(cues):
        replies[[ids[word] for word in nudges[cue]], slot] = NUDGE
    weights["lm_head.weight"] *= 10  # a small lead must still beat sampling

    tokenizer = Tokenizer(models.WordLevel(ids, unk_token=UNKNOWN))
    fours = pre_tokenizers.Split(Regex(r"[\s\S]{1,4}"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([fours, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(CONTROL)
    tokenizer.add_tokens([*TAGS, *cues])
    save_model(directory, tokenizer, weights, hidden, CONTEXT)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
