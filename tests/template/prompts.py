"""Shorthand for conversations, and for the prompts that they should give."""

import json
from dataclasses import dataclass
from pathlib import Path

ON, OFF = "<|think_on|>", "<|think_off|>"
OPEN = "<|im_start|>assistant\n<think>\n"
CLOSED = OPEN + "\n</think>\n\n"


@dataclass(frozen=True)
class Case:
    name: str
    variables: dict
    expected: str

    def changed(self, differences):
        """The expected prompt, with each key of `differences` replaced by its value."""
        prompt = self.expected
        for usual, instead in differences.items():
            assert usual in prompt
            prompt = prompt.replace(usual, instead)
        return prompt


def case(name, messages, *expected, **kwargs):
    return Case(name, {"messages": messages, "add_generation_prompt": True, **kwargs}, "".join(expected))


def vectors(family):
    """Conversations that no fix changes, with the prompt that the upstream template gives."""
    for line in Path(__file__).with_name(f"vectors-{family}.jsonl").read_bytes().splitlines():
        vector = json.loads(line)
        variables = {"messages": vector["messages"], "tools": vector["tools"], **vector["kwargs"]}
        yield Case(f"{family}/{vector['name']}", variables, vector["expected"])


def system(content):
    return {"role": "system", "content": content}


def developer(content):
    return {"role": "developer", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def tool(content):
    return {"role": "tool", "tool_call_id": "call_1", "content": content}


def calling(arguments, **fields):
    call = {"id": "call_1", "type": "function", "function": {"name": "run", "arguments": arguments}}
    return assistant("", tool_calls=[call], **fields)


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def turn(role, body):
    return f"<|im_start|>{role}\n{body}<|im_end|>\n"


def answer(text, reasoning=""):
    return turn("assistant", f"<think>\n{reasoning}\n</think>\n\n{text}")


def results(*texts):
    return turn("user", "\n".join(f"<tool_response>\n{text}\n</tool_response>" for text in texts))


def call(inside="", /, **parameters):
    inside += "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in parameters.items())
    return f"<tool_call>\n<function=run>\n{inside}</function>\n</tool_call>"
