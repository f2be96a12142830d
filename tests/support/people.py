"""People who use a server through its door, with the official SDKs at their defaults."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anthropic
import openai

from rehearsal import scene

HELLO = {"model": scene.MODEL.removeprefix("/srv/"), "messages": [{"role": "user", "content": "Hello"}]}


class Person:
    def __init__(self, url, key):
        self.url, self.key = url, key
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key=key)
        self.anthropic = anthropic.Anthropic(base_url=url, api_key=key)

    def ask(self):
        return self.openai.chat.completions.create(**HELLO, max_tokens=160).choices[0].message.content

    def ask_streamed(self):
        with self.anthropic.messages.stream(**HELLO, max_tokens=160) as stream:
            return stream.get_final_text()

    def think(self, tokens):
        """A stream that has begun, and that thinks for about so many tokens before it answers."""
        budget = {"thinking_token_budget": tokens}
        return self.openai.chat.completions.create(**HELLO, max_tokens=tokens + 200, extra_body=budget, stream=True)

    @contextmanager
    def asking(self, pause=1):
        """Asks in turn by both APIs. Yields the answers so far, and raises at the end if a request has failed."""
        answers, done = [], threading.Event()

        def keep_asking():
            while not done.is_set():
                answers.append(self.ask_streamed() if len(answers) % 2 else self.ask())
                time.sleep(pause)

        with ThreadPoolExecutor(1) as pool:
            asked = pool.submit(keep_asking)
            try:
                yield answers
            finally:
                done.set()
        asked.result()


def answer_of(stream):
    return "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices)
