"""A program that compiles grammars as the engine would, but for a vocabulary of single bytes.

It reads `[kind, text]` as a line of JSON, and answers with `[problem, bounded]`, of which either may be empty.
"""

import json
import os
import re
import resource
import signal
import sys
from typing import Any

CPU_SECONDS = 3
MEMORY_BYTES = 2 << 30
VOCABULARY = [*(bytes([byte]) for byte in range(256)), b"<end>"]
UNUSED_IMPORTS = ("torch", "transformers", "tiktoken", "sentencepiece", "xgrammar.contrib")
# xgrammar lets white space run without end around each part of a schema, and a model that is kept from what it wants
# to write goes on with that. One shared chain of rules compiles far faster than a counted repeat in each place.
MOST_WHITE_SPACE = 64
ANY_WHITE_SPACE = r"\[ \\n(?:\\r)?\\t\]\*"
CHAIN = [rf'guard_blank_{n} ::= "" | [ \n\t] guard_blank_{n - 1}' for n in range(1, MOST_WHITE_SPACE + 1)]
AROUND_TEXT = re.compile(rf"{ANY_WHITE_SPACE} (xml_(?:string|any)\w*) {ANY_WHITE_SPACE}")
PLACE_IN_SOURCE = re.compile(r"\[[\d:]+\] \S+:\d+: ")


def import_xgrammar() -> Any:
    """Without PyTorch, which compiling does not use, a start takes half a second and 65 MiB."""
    from unittest.mock import MagicMock

    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's buffers for each core would count against the memory limit
    sys.modules["torch"] = None  # type: ignore[assignment]
    import tvm_ffi  # noqa: F401  # it does without PyTorch if the import fails, unlike xgrammar

    sys.modules.update({name: MagicMock() for name in UNUSED_IMPORTS})
    import xgrammar

    return xgrammar


def from_schemas(xgrammar: Any, kind: str, text: str) -> Any:
    if kind != "STRUCTURAL_TAG":
        return xgrammar.Grammar.from_json_schema(text if kind == "JSON" else '{"type": "object"}')
    tag = json.loads(text)
    if "structures" not in tag:
        return xgrammar.Grammar.from_structural_tag(text)
    items = [
        xgrammar.StructuralTagItem(begin=item["begin"], schema=json.dumps(item["schema"]), end=item["end"])
        for item in tag["structures"]
    ]
    return xgrammar.Grammar.from_structural_tag(items, tag["triggers"])


def with_bounded_white_space(grammar: str) -> str:
    rules = []
    for line in grammar.split("\n"):
        body, mark, lookahead = line.partition(") (=(")  # a hint for speed, which must stay as wide as it is
        body = AROUND_TEXT.sub(r"\1", body)  # such a text takes white space itself, and the two are slow to tell apart
        rules.append(re.sub(ANY_WHITE_SPACE, f"guard_blank_{MOST_WHITE_SPACE}", body) + mark + lookahead)
    return "\n".join([*rules, 'guard_blank_0 ::= ""', *CHAIN])


def verdict_on(xgrammar: Any, kind: str, text: str) -> tuple[str, str]:
    tokens = xgrammar.TokenizerInfo(VOCABULARY, stop_token_ids=[len(VOCABULARY) - 1])
    compiler = xgrammar.GrammarCompiler(tokens, max_threads=1, cache_enabled=False)
    bounded = ""
    try:
        if kind == "REGEX":
            compiled = compiler.compile_regex(text)
        elif kind == "LARK":
            compiled = compiler.compile_lark(text)
        elif kind == "GRAMMAR":
            compiled = compiler.compile_grammar(text)
        else:
            bounded = with_bounded_white_space(str(from_schemas(xgrammar, kind, text)))
            compiled = compiler.compile_grammar(bounded)
        matcher = xgrammar.GrammarMatcher(compiled)
    except RuntimeError as error:  # xgrammar's own
        return PLACE_IN_SOURCE.sub("", str(error)[:1000]).strip() or "it is malformed.", ""
    except Exception:
        return "it is malformed.", ""
    return ("", bounded) if any(map(matcher.accept_token, range(len(VOCABULARY)))) else ("no text matches it.", "")


def main() -> None:
    xgrammar = import_xgrammar()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # nobody reads the library's slow backtrace
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # ends the process, even inside native code
        print(json.dumps(verdict_on(xgrammar, *json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
