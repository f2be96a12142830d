"""The load under which a trial is measured, round by round."""

import time
from collections.abc import Iterator
from itertools import count
from math import ceil

from checks import planted
from checks.suite.answer import QUESTION
from host.contract.wording import Say
from sparkwright.errors import Failure
from sparkwright.measure.bench import replay
from sparkwright.measure.bench.cells import figures
from sparkwright.measure.bench.workloads import Workload
from sparkwright.measure.sources import Server

from .search import Round

REQUESTS_A_STREAM = 2
LEAST_QUESTIONS = 8
QUESTION_TOKENS = 64
DISTURBED_TRIES = 5


def rounds(server: Server, workload: Workload, streams: int, deadline: float, say: Say) -> Iterator[Round]:
    """Ends only at the deadline. The first round warms the engine up, and checks its answers."""
    for number in count():
        if number == 0:
            found = _questioned(server, workload, streams, deadline)
        else:
            found = _timed(server, workload, streams, number - 1, deadline, say)
        if time.monotonic() > deadline:
            return
        if number and not found.figures["failed"]:
            say(f"Round {number}: {found.figures['total_tokens_per_second']:,.1f} tokens/s in all")
        yield found


def _questioned(server: Server, workload: Workload, streams: int, deadline: float) -> Round:
    """Mixes the load with questions whose answers differ, so that one stream's text in another's reply shows."""
    requests: list[replay.Request] = []
    animals: dict[int, str] = {}  # by the place of the question that names each
    for request in replay.requests_of(workload, 0, streams):
        requests.append(request)
        for _ in range(max(2, ceil(LEAST_QUESTIONS / streams))):
            animals[len(requests)] = animal = planted.ANIMALS[len(animals) % len(planted.ANIMALS)]
            body = server.probe().chat_body(QUESTION.format(animal), QUESTION_TOKENS, temperature=0)
            requests.append(replay.Request("a simple question", body | planted.NO_THINKING))
    replayed = replay.measure(server, requests, streams, deadline)
    wrong = sum(animal not in replayed.contents[place].lower() for place, animal in animals.items())
    return Round(figures(replayed, streams), len(animals), wrong)


def _timed(server: Server, workload: Workload, streams: int, index: int, deadline: float, say: Say) -> Round:
    size = streams * REQUESTS_A_STREAM
    for _ in range(DISTURBED_TRIES):
        requests = list(replay.requests_of(workload, index * size, size))
        found = figures(replay.measure(server, requests, streams, deadline), streams)
        if not found["other_traffic"]:
            return Round(found)
        say("Other clients were using the server, so this round is measured again")
    raise Failure("Other clients keep using the server, so its speed cannot be measured. Choose a quieter time.")
