"""Runs jobs on a client's schemas in processes that may crash or be cut short at no cost to the server."""

import asyncio
import json
import signal
import subprocess
import sys
from collections import defaultdict
from http import HTTPStatus
from pathlib import Path
from typing import Any

from ..replying.refusals import RefusedError


class JobFailedError(Exception):
    """The job itself ended its process."""

    def __init__(self, took_too_long: bool) -> None:
        self.took_too_long = took_too_long


class Program:
    """One that answers each line of JSON with another. Each key has one job at a time, and waits for no other key's."""

    def __init__(self, file: str) -> None:
        self._command = [sys.executable, "-P", str(Path(__file__).with_name(file))]
        self._idle: list[subprocess.Popen[str]] = []
        self._turns: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)

    def turn_of(self, caller: bytes) -> asyncio.Lock:
        return self._turns[caller]

    async def run(self, job: object) -> Any:
        try:
            return await asyncio.to_thread(self._run, job)
        except OSError as error:
            message = "The server could not check the schema or grammar. Try again later."
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, message) from error

    def _run(self, job: object) -> Any:
        process = self._take_idle() or self._start()
        assert process.stdin and process.stdout
        print(json.dumps(job), file=process.stdin, flush=True)
        reply = process.stdout.readline()
        if reply and not self._idle:
            self._idle.append(process)
        else:
            process.communicate()
        if reply:
            return json.loads(reply)
        if process.returncode in (-signal.SIGKILL, -signal.SIGTERM):
            raise ChildProcessError("it was killed")  # which says nothing of the job
        raise JobFailedError(took_too_long=process.returncode == -signal.SIGPROF)

    def _start(self) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE  # but not for stderr, where xgrammar's warnings quote the grammar
        return subprocess.Popen(self._command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)

    def _take_idle(self) -> subprocess.Popen[str] | None:
        try:
            process = self._idle.pop()
        except IndexError:
            return None
        return process if process.poll() is None else None
