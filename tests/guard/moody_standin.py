"""Write a stand-in that fails in whichever way the prompt names, so that one server shows every repair.

Left alone it thinks forever. Like Qwen, it puts a blank line after </think>. It is wrapped as a LLaVA whose
vision tower adds nothing, so that images take vLLM's real multimodal path. Run it with the vLLM venv's Python.
"""

import sys
from itertools import pairwise

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models

from rehearsal.standin import BYTES, CALL, CONTROL, TAGS, TOOL, chain, spell
from rehearsal.standin_weights import HEAD_DIM, HEADS, ROPE_THETA, Cue, build
from tests.guard import script
from tests.guard.script import (
    ANSWER,
    BRIEF,
    BRIEF_THOUGHT,
    ENDLESS_THOUGHT,
    HASTY,
    HASTY_THOUGHT,
    JSON_ANSWER,
    MUTE,
    QUITS,
    QUITTING_THOUGHT,
)

END, IMAGE = "<|im_end|>", "<|image_pad|>"
NEWLINE, BLANK = spell("\n"), spell("\n\n")
OPEN, CLOSE = "<tool_call>", "</tool_call>"
# Each of these moods leaves the usual path at one token for its first text, and at a tag for its second.
DETOURS = {
    script.MUSES: (NEWLINE, OPEN, *script.MUSING),
    script.REHEARSES: (NEWLINE, CLOSE, *script.REHEARSAL),
    script.EXPLAINS: (BLANK, OPEN, *script.EXPLANATION),
    script.SHOWS: (BLANK, CLOSE, *script.EXAMPLE),
}
OTHER_CALLS = {script.CLOCK: script.CLOCK_CALL, script.BOOKS: script.BOOKING_CALL}
CUES = [QUITS, BRIEF, MUTE, TOOL, HASTY, *DETOURS, *OTHER_CALLS, script.STALLS]
RUNNER_UP, NUDGE = 0.8, 0.6  # beside the table's 1: a runner-up wins when nudged by a cue, or by a grammar's mask


def language_model():
    endless = [spell(word) for word in ENDLESS_THOUGHT]
    taken = {NEWLINE, BLANK, *CONTROL, "<think>", "</think>", *endless, *CUES}
    answer, json_answer, call, quitting, brief, hasty = (
        chain(text, taken) for text in (ANSWER, JSON_ANSWER, CALL, QUITTING_THOUGHT, BRIEF_THOUGHT, HASTY_THOUGHT)
    )
    follows = dict(pairwise(["<think>", NEWLINE, *endless, endless[0]]))
    for run in ([*brief, "</think>", BLANK, *answer], json_answer, [*hasty, *call], quitting):
        follows |= pairwise([*run, END])
    runners_up = {
        NEWLINE: [quitting[0], brief[0], hasty[0]],
        "</think>": [json_answer[0], call[0]],
        BLANK: [json_answer[0], call[0], END],
    }
    nudges = {QUITS: [quitting[0]], BRIEF: [brief[0]], MUTE: [brief[0], END], TOOL: [call[0]], HASTY: [hasty[0]]}
    runners_up |= {OPEN: [], CLOSE: []}
    for cue, (fork, tag, *texts) in DETOURS.items():
        before, after = (chain(text, taken) for text in texts)
        follows |= pairwise([*before, OPEN])
        follows |= pairwise([*after, endless[0] if fork == NEWLINE else END])
        runners_up[fork].append(before[0])
        runners_up[tag].append(after[0])
        nudges[cue] = [before[0], after[0], *([brief[0]] if fork == BLANK else [])]
    for cue, text in OTHER_CALLS.items():
        body = chain(text, taken)
        follows |= pairwise([*body, CLOSE])
        runners_up[OPEN].append(body[0])
        nudges[cue] = [brief[0], OPEN, body[0]]
    tabs, *stalls = (spell(text) for text in ("\t\t", "{\t\t", "\n<function=read_clock>\n\t\t"))
    taken |= {tabs, *stalls}
    follows |= dict.fromkeys([tabs, *stalls], tabs)
    runners_up[BLANK].append(stalls[0])
    runners_up[OPEN].append(stalls[1])
    nudges[script.STALLS] = stalls

    words = dict.fromkeys([*sorted(BYTES.alphabet()), *CONTROL, IMAGE, *TAGS, *sorted(taken)])
    if len(words) % 2:  # each word widens the model by one, and two nodes must be able to halve it
        words["<|unused|>"] = None
    ids = {word: i for i, word in enumerate(words)}
    cues = [Cue(ids[cue], 0, 1) for cue in CUES]
    forks = [ids[word] for word in (NEWLINE, BLANK, OPEN, CLOSE)]
    weights, hidden = build([ids[follows.get(word, "<think>")] for word in ids], forks, cues)
    for word, others in runners_up.items():
        weights["model.embed_tokens.weight"][ids[word], [ids[other] for other in others]] = RUNNER_UP
    weights["model.embed_tokens.weight"][[ids["</think>"], ids[BLANK]], ids[json_answer[0]]] += 0.1  # before a call
    replies = weights["model.layers.0.self_attn.o_proj.weight"]
    replies[:] = 0
    for slot, cue in enumerate(CUES):
        replies[[ids[word] for word in nudges[cue]], slot] = NUDGE
    weights["lm_head.weight"] *= 10  # a lead of 0.1 must still beat sampling
    return ids, weights, hidden


def processor(ids):
    tokenizer = Tokenizer(models.BPE(ids, merges=[(NEWLINE, NEWLINE)]))
    tokenizer.pre_tokenizer, tokenizer.decoder = BYTES, decoders.ByteLevel()
    tokenizer.add_special_tokens([*CONTROL, IMAGE])
    tokenizer.add_tokens([*TAGS, *CUES])
    return transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 8}, crop_size=8),
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END, pad_token=CONTROL[0]),
        patch_size=4,
        image_token=IMAGE,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
    )


def write(directory):
    ids, weights, hidden = language_model()
    text = transformers.Qwen3Config(
        architectures=["Qwen3ForCausalLM"], vocab_size=len(ids), hidden_size=hidden, num_hidden_layers=1,
        intermediate_size=HEADS * HEAD_DIM, num_attention_heads=HEADS, num_key_value_heads=HEADS, head_dim=HEAD_DIM,
        rope_theta=ROPE_THETA, eos_token_id=ids[END],
    )  # fmt: skip
    vision = transformers.CLIPVisionConfig(
        hidden_size=64, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2, image_size=8, patch_size=4
    )
    config = transformers.LlavaConfig(text_config=text, vision_config=vision, image_token_index=ids[IMAGE])
    config.projector_hidden_act = config.vision_config.hidden_act = "relu"  # the CPU platform has no GELU kernel
    config.architectures, config.dtype = ["LlavaForConditionalGeneration"], "float32"
    tensors = {f"language_model.{name}": torch.from_numpy(weight) for name, weight in weights.items()}
    for name, tensor in transformers.LlavaModel(config).state_dict().items():
        if not name.startswith("language_model."):
            tensors[name.replace("vision_tower.", "vision_tower.vision_model.")] = torch.zeros_like(tensor)
    config.save_pretrained(directory)
    save_file(tensors, f"{directory}/model.safetensors")
    processor(ids).save_pretrained(directory)


if __name__ == "__main__":
    write(sys.argv[1])
