"""The vectors, and cases for each FIX in the template. A case's name starts with the number of its fix."""

import json

from tests.template.prompts import (
    CLOSED,
    OFF,
    ON,
    OPEN,
    answer,
    assistant,
    call,
    calling,
    case,
    developer,
    parts,
    results,
    system,
    tool,
    turn,
    user,
    vectors,
)

LOW = (
    "Reasoning effort is set to low. Keep your thinking brief and focused, moving directly to the conclusion "
    "without unnecessary elaboration."
)
HIGH = (
    "Reasoning effort is set to high. Verify the assumptions and edge cases that can change the answer, fit the "
    "length of your reasoning to the difficulty of the task, and give the answer as soon as it is settled."
)
XHIGH = (
    "Reasoning effort is set to xhigh. Please think carefully through the task, validate key assumptions, consider "
    "plausible alternatives, and prioritize correctness, consistency, and clarity in the final answer. "
    "Keep each step concise — depth means covering what matters, not restating or re-deriving it. "
    "Conclude your reasoning and produce the final answer well before the response limit."
)
ASK, ASKED = user("Why?"), turn("user", "Why?")


def efforts():
    yield case("1/absent", [ASK], ASKED, OPEN)
    yield case("1/null", [ASK], ASKED, OPEN, reasoning_effort=None)
    for effort in ("medium", "", "ultra", 3):
        yield case(f"2/medium-for-{effort}", [ASK], ASKED, OPEN, reasoning_effort=effort)
    yield case("2/none", [ASK], ASKED, CLOSED, reasoning_effort=" None", enable_thinking=True)
    for fix, effort, sentence in [
        (2, "minimal", LOW),
        (2, " LOW ", LOW),
        (2, "max", XHIGH),
        (3, "high", HIGH),
        (4, "xhigh", XHIGH),
    ]:
        yield case(f"{fix}/{effort.strip()}", [ASK], turn("system", sentence), ASKED, OPEN, reasoning_effort=effort)


def string_arguments():
    def given(name, arguments, expected):
        return case(f"5/{name}", [ASK, calling(arguments)], ASKED, answer(expected), OPEN)

    yield given(
        "flat",
        '{"a":"x, y: {z}","b":-12,"c":true,"d":null,"e":""}',
        call(a="x, y: {z}", b=-12, c="true", d="null", e=""),
    )
    text = 'é😀 "q"\n\t\r\b\f C:\\new\\u0041 $& \\'
    yield given("escapes", json.dumps({"a": text, 'k"': "\\"}, ensure_ascii=False), call(**{"a": text, 'k"': "\\"}))
    yield given("html-escapes", r'{"a":"\u003cb\u003e\u0026\u0027\/"}', call(a="<b>&'/"))
    yield given("unicode-escape", r'{"a":"caf\u00e9"}', call(a=r"caf\u00e9"))
    yield given("number-spellings", '{"a":1.50,"b":25E-2,"c":0,"d":-0.5}', call(a=1.5, b=0.25, c=0, d=-0.5))
    nested = {"a": [1, {"b": 'x"\\\n]'}, [], {}], "items": {"c": None}}
    yield given("nested", json.dumps(nested, indent=2), call(**{key: json.dumps(nested[key]) for key in nested}))
    for name, empty in {"empty": "", "blank": " \n", "null": "null", "empty-object": " { } "}.items():
        yield given(name, empty, call())
    yield given("list", "[1, 2]", call("[1, 2]\n"))
    yield given("number", "7", call("7\n"))
    yield given("encoded-twice", json.dumps('{"a": 1}'), call('"{\\"a\\": 1}"\n'))
    for name, text in UNREADABLE.items():
        yield given(f"unreadable-{name}", text, call(text + "\n"))


UNREADABLE = {
    "prose": "ls -l",
    "cut-off": '{"a": "b", "c": "d',
    "python": "{'a': True}",
    "trailing-text": '{"a": 1} and more',
    "two-objects": '{"a": 1}{"b": 2}',
    "no-comma": '{"a": 1 "b": 2}',
    "crossed-brackets": '{"a": [1}]',
    "bad-number": '{"a": 1e5-3}',
    "leading-zero": '{"a": 007}',
    "bad-escape": r'{"a": "C:\dir\new"}',
}


def roles():
    yield case("6/first", [tool("a"), tool("b"), ASK], results("a", "b"), ASKED, OPEN)
    late = turn("system", "Be brief.")
    yield case(
        "7/in-place", [system("S"), ASK, system("Be brief."), ASK], turn("system", "S"), ASKED, late, ASKED, OPEN
    )
    yield case("7/two", [ASK, system("Be brief."), system("Be brief.")], ASKED, late, late, OPEN)
    yield case("7/between-results", [tool("a"), system("Be brief."), tool("b")], results("a"), late, results("b"), OPEN)
    yield case("7/empty", [ASK, system(" ")], ASKED, OPEN)
    arguments = {"a": True, "b": False, "items": None}
    yield case("8/constants", [calling(arguments)], answer(call(a="true", b="false", items="null")), OPEN)
    yield case("8/parts-join", [user(parts("Wh", "y?"))], ASKED, OPEN)
    messages = [developer("D"), system("S"), ASK, developer("Be brief.")]
    yield case("9/anywhere", messages, turn("system", "D\nS"), ASKED, late, OPEN)


def switches():
    low = turn("system", LOW)
    yield case("10/off", [user(f"Why? {OFF}")], ASKED, CLOSED, enable_thinking=True)
    yield case("10/on", [user(f"{ON}Why?")], ASKED, OPEN, enable_thinking=False)
    yield case("10/on-over-effort-none", [user(f"{ON}Why?")], ASKED, OPEN, reasoning_effort="none")
    yield case("10/last-in-message", [user(f"{OFF}Wh{ON}y?{OFF}")], ASKED, CLOSED)
    yield case("10/last-message", [system(OFF), user(f"Why?{OFF}"), developer(ON)], ASKED, OPEN)
    yield case("10/formed", [user(f"é>😀<|think_{ON}off|>ü")], turn("user", "é>😀ü"), CLOSED)
    yield case("10/formed-deeply", [user("Why?" + "<|think" * 300 + "_off|>" * 300)], ASKED, CLOSED)
    yield case("10/across-parts", [user(parts("Why?<|think", "_off|>"))], ASKED, CLOSED)
    yield case("10/near-miss", [user("<|think_of|> a > b")], turn("user", "<|think_of|> a > b"), OPEN)
    yield case("10/not-in-results", [ASK, tool(OFF)], ASKED, results(OFF), OPEN)
    yield case("10/not-in-wrapped-results", [user(f"<tool_response>\n{OFF}\n</tool_response>")], results(OFF), OPEN)
    yield case("10/not-in-answers", [ASK, assistant(OFF, reasoning_content=OFF)], ASKED, answer(OFF, OFF), OPEN)
    yield case("10/later-off-keeps-head", [user(f"Why?{OFF}")], low, ASKED, CLOSED, reasoning_effort="low")
    yield case("10/later-on-keeps-head", [system(OFF), user(f"Why?{ON}")], ASKED, OPEN, reasoning_effort="low")
    yield case("10/on-in-head", [system(ON), ASK], low, ASKED, OPEN, reasoning_effort="low", enable_thinking=False)


def recovered_reasoning():
    def given(name, content, text, reasoning, **fields):
        return case(f"11/{name}", [ASK, assistant(content, **fields), ASK], ASKED, answer(text, reasoning), ASKED, OPEN)

    yield given("think", " <think>\né > 😀\n</think>\n\nSo.", "So.", "é > 😀")
    yield given("thinking", "<thinking>Hm.</thinking>So </think> ends it.", "So </think> ends it.", "Hm.")
    yield given("first-closer", "<thinking>Hm.</think>A</thinking>B</think>C", "A</thinking>B</think>C", "Hm.")
    yield given("cut-off", "<think>Hm, and", "", "Hm, and")
    yield given("empty-thought", "<think></think>", "", "")
    yield given("closer-alone", "Hm.\r\n </think>\r\n\r\nSo.\n</think>", "So.\n</think>", "Hm.")
    yield given("closer-first", "</thinking>\nSo.", "So.", "")
    yield given("after-fence", "```go\nx\n```\n</think>\nSo.", "So.", "```go\nx\n```")
    yield given("after-inline-code", "```x``` is code\n</think>\nSo.", "So.", "```x``` is code")
    yield given("blank-field", "<think>Hm.</think>So.", "So.", "Hm.", reasoning_content="")
    yield given("has-field", "<think>A</think>B", "<think>A</think>B", "Hm.", reasoning_content="Hm.")
    for name, text in {
        "prose": "It writes <think> and then </think> too.",
        "fence": "Like so:\n```\n</think>\n```",
        "tilde-fence": "~~~xml\n```\n</think>\n~~~",
        "longer-fence": "````\n```\n</think>\n```\n````",
        "unclosed-fence": "```\n```xml\n</think>",
    }.items():
        yield given(f"stays-in-{name}", text, text, "")
    messages = [ASK, assistant("<think>Hm.</think>So."), ASK]
    yield case("11/then-dropped", messages, ASKED, turn("assistant", "So."), ASKED, OPEN, preserve_thinking=False)


def families():
    history = [ASK, assistant("A", reasoning_content="Hm."), ASK, assistant("B"), ASK]
    kept, empty, bare_a, bare_b = answer("A", "Hm."), answer("B"), turn("assistant", "A"), turn("assistant", "B")

    def given(name, first, second, end, **kwargs):
        return case(f"12/{name}", history, ASKED, first, ASKED, second, ASKED, end, **kwargs)

    old = {"model_family": "qwen3.6"}
    yield given("3.8", kept, empty, OPEN, model_family="qwen3.8")
    yield given("3.8-off", kept, empty, CLOSED, enable_thinking=False)
    yield given("3.8-no-empty", kept, bare_b, OPEN, keep_empty_think=False)
    yield given("3.8-sweep", bare_a, bare_b, CLOSED, enable_thinking=False, sweep_on_think_off=True)
    yield given("3.6", kept, bare_b, OPEN, model_family="Qwen3.6", reasoning_effort="xhigh")
    yield given("3.6-none", bare_a, bare_b, CLOSED, reasoning_effort="none", **old)
    yield given("3.6-keep-empty", kept, empty, OPEN, keep_empty_think=True, **old)
    yield given("3.6-no-sweep", kept, bare_b, CLOSED, enable_thinking=False, sweep_on_think_off=False, **old)
    yield given("3.6-no-preserve", bare_a, bare_b, OPEN, preserve_thinking=False, **old)
    yield case("12/3.6-switch-sweeps", [*history[:2], user(f"Why?{OFF}")], ASKED, bare_a, ASKED, CLOSED, **old)
    loop = [ASK, calling({}), tool("ok")]
    yield case("12/3.6-current-loop", loop, ASKED, answer(call()), results("ok"), CLOSED, enable_thinking=False, **old)
    yield given("null-is-default", kept, empty, OPEN, model_family=None, preserve_thinking=None, keep_empty_think=None)
    yield given("false-as-text", bare_a, bare_b, OPEN, preserve_thinking="False")


def real_clients():
    yield case("13/null-content", [user(None), assistant(None)], turn("user", ""), answer(""), OPEN)
    yield case("13/missing-content", [{"role": "assistant"}], answer(""), OPEN)
    messages = [system(parts("S")), user(parts("Why?")), assistant(parts("S", "o."))]
    yield case("13/parts", messages, turn("system", "S"), ASKED, answer("So."), OPEN)
    yield case("13/bare-string-part", [user(["an image", " of text"])], turn("user", "an image of text"), OPEN)
    yield case("13/null-text", [user(parts(None, "Why?"))], ASKED, OPEN)
    references = [{"type": "tool_reference", "name": name} for name in ("read", "write")]
    yield case("13/tool-references", [ASK, tool(references)], ASKED, results("read\nwrite"), OPEN)
    yield case("13/reasoning", [ASK, assistant("So.", reasoning="Hm.")], ASKED, answer("So.", "Hm."), OPEN)
    flat = assistant("", tool_calls=[{"name": "run", "arguments": {"a": 1}}])
    yield case("13/flat-call", [flat], answer(call(a=1)), OPEN)
    yield case("13/no-user", [system("S"), assistant("Hello.")], turn("system", "S"), answer("Hello."), OPEN)


FIXES = [*efforts(), *string_arguments(), *roles(), *switches(), *recovered_reasoning(), *families(), *real_clients()]
CASES = [*vectors("qwen38"), *vectors("qwen36"), *FIXES]

# What cannot be rendered, and what the error must say.
ERRORS = [
    case("no-messages", [], "No messages provided"),
    case("unknown-role", [ASK, {"role": "narrator", "content": "x"}], 'messages[1]: unknown role "narrator"'),
    case("no-role", [ASK, {"content": "x"}], "messages[1]: a message must be an object with a role"),
    case("null-message", [None], "messages[0]: a message must be an object with a role"),
    case("object-content", [ASK, assistant({"text": "x"})], "messages[1]: content must be a string"),
    case("number-content", [user(7)], "messages[0]: content must be a string"),
    case("null-part", [user([None])], "messages[0]: a content part must be an object, not null"),
    case("audio", [ASK, user([{"type": "audio"}])], 'messages[1]: cannot render a content part of type "audio"'),
    case("untyped-part", [user([{"get": 1}])], "messages[0]: cannot render a content part of type null"),
    case("system-image", [system([{"type": "image"}])], "messages[0]: a system message cannot contain images"),
    case("late-video", [ASK, developer([{"type": "video"}])], "messages[1]: a system message cannot contain videos"),
    case("nameless-call", [ASK, assistant("", tool_calls=[{"function": {}}])], "messages[1]: a tool call is missing"),
    case("calls-not-a-list", [assistant("", tool_calls={"name": "run"})], "messages[0]: tool_calls must be a list"),
    case("tools-not-a-list", [ASK], "tools must be a list", tools={"name": "run"}),
    case("unknown-family", [ASK], 'model_family must be "qwen3.8" or "qwen3.6", not "qwen36"', model_family="qwen36"),
]
