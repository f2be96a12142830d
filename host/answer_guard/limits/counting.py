"""Counts the values of a JSON text without building them: 64 MiB of `{},` would take seconds and gigabytes."""

import json

STEP = 1 << 16  # the event loop gets its turn between steps


def holds_more_values(body: bytes, most: int) -> bool:
    """Each value but the first follows a comma or an opening bracket. An empty array or object counts twice."""
    if len(body) <= most:
        return False
    if not json.detect_encoding(body).startswith("utf-8"):
        return _marks(body) > most  # a quote's byte may be half of another character, so text counts too
    values = quotes = 0
    in_string, backslash = False, b""
    for start in range(0, len(body), STEP):
        step = backslash + body[start : start + STEP]
        if b"\\" in step:
            step = step.replace(b"\\\\", b"").replace(b'\\"', b"")
        backslash = b"\\" if step.endswith(b"\\") else b""
        pieces = step.split(b'"')
        values += _marks(b"".join(pieces[in_string::2]))
        in_string ^= len(pieces) % 2 == 0
        quotes += len(pieces) - 1
        if values > most or quotes > 4 * (most + 1):  # a value has at most a quoted name and a quoted text
            return True
    return False


def _marks(text: bytes) -> int:
    return text.count(b",") + text.count(b"[") + text.count(b"{")
