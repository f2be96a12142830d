"""Find the implementation in an answer that also holds prose, drafts, examples and tests."""

import re

FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})[^`\n]*\n(.*?)(?:^[ \t]*\1[`~]*[ \t]*$|\Z)", re.MULTILINE | re.DOTALL)
PACKAGE = re.compile(r"^[ \t]*package[ \t]+(\w+)[ \t]*(?://.*)?$", re.MULTILINE)
# With a body, which the task's own list of signatures lacks. Its parameters may stand on lines of their own.
CONSTRUCTOR = re.compile(r"^[ \t]*func New ?\[(?>.*[\[(,][ \t]*(?://.*)?\n){0,8}.*\{", re.MULTILINE)
METHOD = re.compile(r"^[ \t]*func \((?:\w+ )?\*?(\w+)[^)\n]*\) (\w+)\(.*\{", re.MULTILINE)
DECLARATION = re.compile(r"^(?:func|type) (\w+)", re.MULTILINE)
USES_THE_CACHE = re.compile(r'"testing"|^[ \t]*func (?:main|Test\w*|Example\w*|Benchmark\w*)\(', re.MULTILINE)
API = {"Get", "Set", "SetWithTTL", "Delete", "Len", "Stats", "Close"}


def implementation(answer: str) -> list[str]:
    """The source files of `package cache`; none if the answer has no `New`."""
    answer = answer.replace("\r\n", "\n")
    blocks = [block for _, block in FENCE.findall(answer)]
    if not any(CONSTRUCTOR.search(block) for block in blocks):
        blocks = [answer]
    files = [file for block in blocks for file in _split(block)]
    candidates = [file for file in reversed(files) if CONSTRUCTOR.search(file)]
    if not candidates:
        return []
    # Models revise, so the last version wins; but a later excerpt or patch is not a version.
    whole = [file for file in candidates if {name for _, name in METHOD.findall(file)} >= API and _package(file)]
    main = (whole or [file for file in candidates if _package(file)] or candidates)[0]
    chosen, declared = [main], _declared(main)
    for file in reversed(files):
        names = _declared(file)
        belongs = _package(file) and _package(file) == _package(main) and not USES_THE_CACHE.search(file)
        if belongs and names and not names & declared and _is_needed(names, chosen):
            chosen.append(file)
            declared |= names
    return [PACKAGE.sub("package cache", file, 1) if _package(file) else f"package cache\n{file}" for file in chosen]


def _split(block: str) -> list[str]:
    """One block may hold several files."""
    starts = [0, *[clause.start() for clause in PACKAGE.finditer(block)][1:]]
    return [block[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _package(file: str) -> str | None:
    clause = PACKAGE.search(file)
    return clause[1] if clause else None


def _declared(file: str) -> set[str]:
    return {*DECLARATION.findall(file), *(f"{receiver}.{name}" for receiver, name in METHOD.findall(file))}


def _is_needed(names: set[str], chosen: list[str]) -> bool:
    words = set(re.findall(r"\w+", "\n".join(chosen))) | API
    return any(name.rpartition(".")[2] in words for name in names)
