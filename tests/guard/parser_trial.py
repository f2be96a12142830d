"""Put seeded texts through vLLM's parser for Qwen, bare and guarded. Run it with a vLLM venv's Python."""

import json
import random
import re
import sys
from collections import Counter
from itertools import count, pairwise
from types import SimpleNamespace

from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager

from host.answer_guard.calls.parser import guarded, is_qwens
from host.answer_guard.exchange import Exchange, current_exchange
from host.answer_guard.startup import think_tags

SLOT = {"type": "object", "properties": {"day": {"type": "string"}}}
PROPERTIES = {
    "text": {"type": "string"},
    "hours": {"type": "integer"},
    "slot": {"$ref": "#/$defs/Slot"},
    "spare": {"anyOf": [{"$ref": "#/$defs/Slot"}, {"type": "null"}]},
    "level": {"allOf": [{"$ref": "#/$defs/Level"}]},
}
SCHEMA = {"type": "object", "properties": PROPERTIES, "$defs": {"Slot": SLOT, "Level": {"const": 3}}}
TOOLS = [{"type": "function", "function": {"name": "book", "parameters": SCHEMA}}]
TAGS = ["<tool_call>", "</tool_call>", "<function=book>", "</function>", "<parameter=text>", "</parameter>", "<think>"]
OPENING = "<tool_call>\n<function=book>\n<parameter=text>\n"
SOUP = [
    *TAGS,
    OPENING,
    OPENING,
    "\n</parameter>\n</function>",
    "</think>",
    "\n",
    "\n",
    " ",
    "`",
    "```",
    "~~~",
    "<",
    "é",
]


def written(arguments):
    values = {key: value if isinstance(value, str) else json.dumps(value) for key, value in arguments.items()}
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
    return f"<tool_call>\n<function=book>\n{parameters}</function>\n</tool_call>"


def talk(chance):
    """Lines that hold no call, whatever they look like."""
    example, tag = written({"text": "rm -r"}), chance.choice(TAGS)
    lines = [
        'Plain "words", é < 猫 \\ >.',
        f"The tag {tag} is one of them.",
        f"Write `{tag}` or ``{tag}``.",
        "A stray ` mark, and ``` in a sentence.",
        f"Inline: `{example.replace(chr(10), '')}`.",
        f"```xml\n{example}\n```",
        f"Like this: ```\n{example}\n```",
        f"````md\n```\n{example}\n```\n{example}\n````",
        f"~~~\n{example}\n~~~",
        "Indented:\n\n" + "\n".join(f"    {line}" for line in example.split("\n")),
        "Begin with <tool_call>\n<function=book> and go on.",
    ]
    return "\n".join(chance.choices(lines, k=chance.randint(1, 3))) + "\n"


def arguments_of(chance):
    texts = [
        "",
        "007",
        "null",
        ' two\n"lines"\n',
        "a </function> b",
        "x</parameter>y",
        "</think>",
        written({"text": "a"}),
    ]
    values = {"text": chance.choice(texts), "hours": 2, "slot": {"day": "Monday"}, "level": 3}
    values["spare"] = chance.choice([None, {"day": "Friday"}])
    return dict(chance.sample(sorted(values.items()), chance.randint(0, 4)))


def composed(chance, thinking, tools):
    """A text, and the reasoning, content and calls that it was made from."""
    thought = talk(chance) if thinking else ""
    is_hasty = thinking and tools and chance.random() < 0.3
    text, content, calls = thought + ("</think>\n\n" if thinking and not is_hasty else ""), "", []
    for step in range(chance.randint(1, 3)):
        if (is_hasty and not step) or chance.random() < 0.4:
            calls.append(("book", arguments_of(chance)))
            part = written(calls[-1][1]) + "\n"
            content += "" if tools else part
        else:
            part = talk(chance)
            content += part
        text += part
    return text, (thought, content.split(), calls if tools else [])


def soup(chance):
    words = (f"w{number}w" for number in count())
    return "".join(next(words) if chance.random() < 0.3 else chance.choice(SOUP) for _ in range(chance.randint(1, 30)))


class Trial:
    def __init__(self, parser_class, tokenizer):
        self.parser_class, self.tokenizer = parser_class, tokenizer

    def start(self, thinking, tools):
        current_exchange.set(Exchange())
        request = ChatCompletionRequest(messages=[], **({"tools": TOOLS} if tools else {}))
        parser = self.parser_class(self.tokenizer, request.tools, chat_template_kwargs={"enable_thinking": thinking})
        return parser, parser.adjust_request(request)

    def whole(self, text, *setting):
        parser, request = self.start(*setting)
        tokens = [*self.tokenizer.encode(text), self.tokenizer.eos_token_id]
        reasoning, content, calls = parser.parse(text, request, True, tokens)
        return reasoning or "", content or "", [(call.name, call.arguments) for call in calls or []]

    def streamed(self, text, chance, *setting):
        """A call whose JSON stays open is none."""
        parser, request = self.start(*setting)
        # A tag is one token, which only a stop string's look ahead splits.
        units = list(text) if chance.random() < 0.3 else re.findall(r"</?(?:think|tool_call)>|.", text, re.DOTALL)
        share = chance.choice([1, 0.3, 0.05])
        cuts = [0, *(place for place in range(1, len(units)) if chance.random() < share), len(units)]
        reasoning, content, calls = "", "", {}
        for start, end in pairwise(cuts):
            piece, last = "".join(units[start:end]), end == len(units)
            tokens = self.tokenizer.encode(piece) + [self.tokenizer.eos_token_id] * last
            if delta := parser.parse_delta(piece, tokens, request, finished=last):
                reasoning, content = reasoning + (delta.reasoning or ""), content + (delta.content or "")
                for call in delta.tool_calls:
                    calls.setdefault(call.index, [call.function.name, ""])[1] += call.function.arguments or ""
        return reasoning, content, [tuple(call) for call in calls.values() if is_json(call[1])]

    def faults(self, seed):
        chance = random.Random(seed)
        setting = chance.random() < 0.7, chance.random() < 0.7  # whether it thinks, and has tools
        text, wanted = composed(chance, *setting) if seed % 2 else (soup(chance), None)
        reasoning, content, calls = found = self.whole(text, *setting)
        faults = {"disagree": self.streamed(text, chance, *setting) != found}
        if wanted:
            faults["misread"] = (
                reasoning,
                content.split(),
                [(name, json.loads(each)) for name, each in calls],
            ) != wanted
        elif calls:
            faults["lost"] = any(word not in repr(found) for word in re.findall(r"w\d+w", text))
        else:
            faults["lost"] = without_layout(reasoning + content) != without_layout(text)
        return text, len(calls), [fault for fault, is_there in faults.items() if is_there]

    def tally(self, seeds):
        found, examples = Counter(), {}
        for seed in range(seeds):
            text, calls, faults = self.faults(seed)
            found.update(faults)
            found.update({"calls in soup" if seed % 2 == 0 else "calls": calls})
            examples |= dict.fromkeys(faults, (seed, text))
        return {**found, "examples": examples}


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def without_layout(text):
    return re.sub(r"^\s*<think>|</think>", "", re.sub(r"^(\s|</?think>)*", "", text))


def main(model, seeds):
    tokenizer = AutoTokenizer.from_pretrained(model)
    bare = ParserManager.get_parser("qwen3_xml", "qwen3", enable_auto_tools=True)
    assert is_qwens(bare, tokenizer)
    assert not is_qwens(ParserManager.get_parser("hermes", "qwen3", enable_auto_tools=True), tokenizer)
    start, end = map(tokenizer.encode, ("<think>", "</think>"))
    reasoning = SimpleNamespace(reasoning_start_token_ids=start, reasoning_end_token_ids=end)
    ours = guarded(bare, tokenizer, think_tags(SimpleNamespace(reasoning_config=reasoning), tokenizer, bare))
    print(json.dumps({"vllm": Trial(bare, tokenizer).tally(100), "ours": Trial(ours, tokenizer).tally(seeds)}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
