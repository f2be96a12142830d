"""A word put into the prompt and asked for again: proof that this part of the prompt reached the model."""

import secrets

from .outcome import Json
from .replies import Completion

# Too rare to be guessed, and few enough for a small test model to have them all in its vocabulary.
ANIMALS = ("axolotl", "capybara", "cassowary", "echidna", "narwhal", "pangolin", "platypus", "wombat")
# Where reasoning is not being tested, it only costs time. Unlike effort `none`, stock templates know this spelling.
NO_THINKING: Json = {"chat_template_kwargs": {"enable_thinking": False}}
TRIES = 3


def animal() -> str:
    return secrets.choice(ANIMALS)


def names(reply: Completion, word: str) -> bool:
    return word in reply.content.lower()
