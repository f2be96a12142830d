"""A program that compiles grammars as the engine would, but for a vocabulary of single bytes.

It reads `[kind, text]` as a line of JSON, and answers with a line that holds the problem, or an empty string.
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


def compiled(xgrammar: Any, kind: str, text: str) -> Any:
    tokens = xgrammar.TokenizerInfo(VOCABULARY, stop_token_ids=[len(VOCABULARY) - 1])
    compiler = xgrammar.GrammarCompiler(tokens, max_threads=1, cache_enabled=False)
    if kind in ("JSON", "JSON_OBJECT"):
        return compiler.compile_json_schema(text if kind == "JSON" else '{"type": "object"}')
    if kind == "REGEX":
        return compiler.compile_regex(text)
    if kind == "GRAMMAR":
        return compiler.compile_grammar(text)
    if kind == "LARK":
        return compiler.compile_lark(text)
    tag = json.loads(text)
    if "structures" not in tag:
        return compiler.compile_structural_tag(text)
    items = [
        xgrammar.StructuralTagItem(begin=item["begin"], schema=json.dumps(item["schema"]), end=item["end"])
        for item in tag["structures"]
    ]
    return compiler.compile_structural_tag(items, tag["triggers"])


def problem_with(xgrammar: Any, kind: str, text: str) -> str:
    try:
        matcher = xgrammar.GrammarMatcher(compiled(xgrammar, kind, text))
    except Exception as error:
        return PLACE_IN_SOURCE.sub("", str(error)[:1000]).strip() or type(error).__name__
    return "" if any(map(matcher.accept_token, range(len(VOCABULARY)))) else "no text matches it."


def main() -> None:
    xgrammar = import_xgrammar()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # nobody reads the library's slow backtrace
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # ends the process, even inside native code
        print(json.dumps(problem_with(xgrammar, *json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
