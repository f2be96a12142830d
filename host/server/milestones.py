"""Tells from vLLM's log how far a start has come."""

import re
import time

from host.contract.servers import Server
from host.contract.wording import Say
from host.system import systemd

POLL_SECONDS = 2
MILESTONES = {
    r"Initializing a V1 LLM engine": "setting up",
    r"Starting to load model|Loading model from scratch": "loading the weights",
    r"Dynamo bytecode transform|Compiling a graph": "compiling",
    r"KV cache size": "the KV cache is allocated",
    r"Autotuning process starts": "tuning kernels",
    r"Capturing CUDA graphs|Graph capturing finished": "capturing CUDA graphs",
    r"Starting vLLM server": "opening the API",
}


class Milestones:
    def __init__(self, server: Server, since: float, say: Say) -> None:
        self._unit, self._since, self._say = server.unit, since, say
        self._ahead = dict(MILESTONES)
        self._next_look = 0.0

    def tell(self) -> None:
        """Says each milestone once. Call it as often as you like."""
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + POLL_SECONDS
        log = "\n".join(systemd.journal(self._unit, self._since))
        for sign in [sign for sign in self._ahead if re.search(sign, log)]:
            self._say(f"Engine: {self._ahead.pop(sign)} ({time.time() - self._since:.0f} s)")
