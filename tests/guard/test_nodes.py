"""A cluster's nodes as processes of this machine. tests/host has real hosts."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from sparkwright.release import parallelism
from sparkwright.release import serve as command_line
from sparkwright.settings import Settings
from tests.guard import newest
from tests.guard.clients import ask, budget_spent, metric
from tests.guard.script import ANSWER, BUDGETS, SETTINGS
from tests.support.vllm import NEWEST, OLDEST, free_port, make_standin, serve

pytestmark = [pytest.mark.slow, pytest.mark.faults]


@contextmanager
def cluster(model, size, split, settings):
    """Each node's server, by rank."""
    chosen = Settings(platform="cpu", vllm_version=settings["vllm_version"])
    head, *workers = command_line.per_node(chosen, [command_line.Node("127.0.0.1", "lo", [])] * size, split).values()
    port = ("--master-port", free_port())
    with ExitStack() as running:
        others = [
            running.enter_context(serve(model, *each.arguments, *port, settings=settings, wait=False))
            for each in workers
        ]
        running.callback(lambda: [print(each.log.read_text()[-4000:]) for each in others])  # a worker fails in silence
        yield running.enter_context(serve(model, *head.arguments, *port, settings=settings)), *others


def test_two_nodes_serve_one_model_with_its_drafter(moody, tmp_path):
    with cluster(moody, 2, parallelism.TENSOR, newest.settings(moody, tmp_path)) as (head, worker):
        reply = ask(head, "chat", "Hello")
        assert (budget_spent(reply), reply.content) == (BUDGETS["medium"], ANSWER)
        assert metric(head, "vllm:spec_decode_num_accepted_tokens_total") > 0
        assert "Worker_TP1" in worker.log.read_text()


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_a_pipeline_keeps_each_budget_while_requests_take_turns_in_its_stages(tmp_path, version):
    """Only the last stage samples, and a request leaves its batch whenever another's step is there."""
    model = make_standin(tmp_path, "--layers=3", f"--answer={ANSWER}")
    with cluster(model, 3, parallelism.PIPELINE, SETTINGS | {"vllm_version": version}) as (head, _, last):
        efforts = ["low", "medium", "xhigh"] * 2
        with ThreadPoolExecutor(len(efforts)) as crowd:
            replies = crowd.map(lambda effort: ask(head, "chat", "Hello", effort=effort, max_tokens=128), efforts)
        assert [(budget_spent(each), each.content) for each in replies] == [(BUDGETS[each], ANSWER) for each in efforts]
        assert "Worker_PP2" in last.log.read_text()
