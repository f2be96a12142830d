"""Write a stand-in that vLLM takes for gpt-oss, and that answers "Paris" at once. Run it with the newest vLLM's Python.

vLLM writes that model's prompts and reads its replies with the library harmony, so the tokens must be the real ones.
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from openai_harmony import load_harmony_encoding
from tokenizers import Tokenizer, decoders, models

from rehearsal.standin import BYTES, CONTROL, save_model
from rehearsal.standin_weights import build

REPLY = "<|channel|>final<|message|>Paris<|return|>"
VOCABULARY = 201088

out = Path(sys.argv[1])
reply = load_harmony_encoding("HarmonyGptOss").encode(REPLY, allowed_special="all")

# A table for the reply's few tokens, spread over the whole vocabulary. Any other token leads to the reply's first.
follows = dict(pairwise(range(len(reply))))
tensors, hidden = build([follows.get(place, 0) for place in range(len(reply))], [], [])
embedding, head = tensors["model.embed_tokens.weight"], tensors["lm_head.weight"]
tensors["model.embed_tokens.weight"] = np.tile(embedding[-1], (VOCABULARY, 1))
tensors["model.embed_tokens.weight"][reply] = embedding
tensors["lm_head.weight"] = np.zeros((VOCABULARY, hidden), np.float32)
tensors["lm_head.weight"][reply] = head

words = [*sorted(BYTES.alphabet()), *CONTROL]
words += map("t{}".format, range(len(words), VOCABULARY))
tokenizer = Tokenizer(models.BPE({word: number for number, word in enumerate(words)}, merges=[]))
tokenizer.pre_tokenizer, tokenizer.decoder = BYTES, decoders.ByteLevel()
save_model(out, tokenizer, tensors, hidden, 32768)

config = json.loads((out / "config.json").read_text())
config |= {"model_type": "gpt_oss", "layer_types": ["full_attention"], "sliding_window": None, "attention_bias": False}
config |= {"rope_parameters": {"rope_type": "default"}, "num_local_experts": 0, "eos_token_id": reply[-1]}
(out / "config.json").write_text(json.dumps(config))
