"""The load under which a trial is measured, round by round."""

import time
from collections.abc import Iterator
from itertools import count
from math import ceil

from checks import planted
from checks.suite.answer import QUESTION
from host.contract.wording import Say
from sparkwright.errors import Failure
from sparkwright.measure import load
from sparkwright.measure.figures import figures
from sparkwright.measure.locations import Server
from sparkwright.measure.workloads import Workload

from .search import Round

REQUESTS_PER_STREAM = 2
LEAST_QUESTIONS = 8
QUESTION_TOKENS = 64
DISTURBED_TRIES = 5


def measure(server: Server, workload: Workload, streams: int, deadline: float, say: Say) -> Iterator[Round]:
    """Ends only at the deadline. The first round warms the engine up, and checks its answers."""
    for number in count():
        if number == 0:
            found = _checked(server, workload, streams, deadline)
        else:
            found = _timed(server, workload, streams, number - 1, deadline, say)
        if time.monotonic() > deadline:
            return
        if number and not found.figures["failed"]:
            say(f"Round {number}: {found.figures['total_tokens_per_second']:,.1f} tokens/s in all")
        yield found


def _checked(server: Server, workload: Workload, streams: int, deadline: float) -> Round:
    """Mixes the load with questions whose answers differ, so that one stream's text in another's reply shows."""
    requests: list[load.Request] = []
    animals: dict[int, str] = {}  # by the place of the question that names each
    for request in workload.to_send(0, streams):
        requests.append(request)
        for _ in range(max(2, ceil(LEAST_QUESTIONS / streams))):
            animals[len(requests)] = animal = planted.ANIMALS[len(animals) % len(planted.ANIMALS)]
            body = server.probe().chat_body(QUESTION.format(animal), QUESTION_TOKENS, temperature=0)
            requests.append(load.Request(body | planted.NO_THINKING, "a simple question"))
    measured = load.measure(server, requests, streams, deadline)
    wrong = sum(animal not in measured.replies[place].content.lower() for place, animal in animals.items())
    return Round(figures(measured), len(animals), wrong)


def _timed(server: Server, workload: Workload, streams: int, index: int, deadline: float, say: Say) -> Round:
    size = streams * REQUESTS_PER_STREAM
    for _ in range(DISTURBED_TRIES):
        found = figures(load.measure(server, workload.to_send(index * size, size), streams, deadline))
        if not found["other_traffic"]:
            return Round(found)
        say("Other clients were using the server, so this round is measured again")
    raise Failure("Other clients keep using the server, so its speed cannot be measured. Choose a quieter time.")
