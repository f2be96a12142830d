"""The model sees a picture large enough to trip a tokenizer that truncates."""

import base64
import random
import struct
import zlib
from functools import partial

from .. import planted, threads
from ..outcome import Failed, Json, Skipped, Unlucky
from ..probe import Probe
from ..replies import completion_of

COLOURS = {"red": (230, 0, 0), "green": (0, 170, 0), "blue": (0, 0, 230), "yellow": (255, 235, 0)}
SIDE = 1536  # 2,304 tokens for Qwen, unless the server scales it down
QUESTION = "What colour is this image? Answer in one word."
# As vLLM and llama.cpp say that they take no images.
TEXT_ONLY = ("not a multimodal model", "at most 0 image", "image input is not supported")


def run(probe: Probe) -> str:
    colours = random.sample(list(COLOURS), 3)  # too many for a blind model to guess
    threads.each(lambda colour: probe.with_tries(partial(_attempt, probe, colour), 2, colour), colours)
    return f"the model named the colours of {len(colours)} images of {SIDE} by {SIDE} pixels"


def _attempt(probe: Probe, colour: str) -> None:
    url = "data:image/png;base64," + base64.b64encode(png(COLOURS[colour])).decode()
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": QUESTION}]
    exchange = probe.send_chat([{"role": "user", "content": parts}], 32, **planted.NO_THINKING)
    if probe.rejected(exchange):
        if any(words in exchange.text.lower() for words in TEXT_ONLY):
            raise Skipped(f"the server takes no images: {exchange.complaint}")
        raise Failed(
            f"an image of {SIDE} by {SIDE} pixels got HTTP {exchange.status}: {exchange.complaint}",
            expected="HTTP 200",
            cause="the checkpoint's tokenizer truncates the image's tokens, or the chat template drops images",
            remedy="look for `truncation` in the checkpoint's tokenizer.json, and deploy the pinned revision",
        )
    reply = completion_of(exchange)
    if [name for name in COLOURS if planted.names(reply, name)] != [colour]:
        raise Unlucky(
            f"shown a {colour} image, the model said {reply}",
            expected=f"the answer {colour}",
            cause="the image does not reach the model, or its vision weights are damaged",
            remedy="check that the template renders images and that the checkpoint matches its hashes",
        )


def png(rgb: tuple[int, int, int]) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0)  # 8 bits a channel, RGB
    pixels = zlib.compress((b"\0" + bytes(rgb) * SIDE) * SIDE)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
