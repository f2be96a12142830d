"""A cluster's head and worker on the newest vLLM, as two processes of this machine. tests/host has real hosts."""

import pytest

from sparkwright.release import serve as command_line
from sparkwright.settings import Settings
from tests.guard import newest
from tests.guard.clients import ask, budget_spent, metric
from tests.guard.script import ANSWER, BUDGETS
from tests.support.vllm import free_port, serve

pytestmark = [pytest.mark.slow, pytest.mark.faults]


def test_two_nodes_serve_one_model_with_its_drafter(moody, tmp_path):
    settings = newest.settings(moody, tmp_path)
    nodes = command_line.per_node(Settings(platform="cpu"), [command_line.Node("127.0.0.1", "lo", [])] * 2)
    port = ("--master-port", free_port())
    with (
        serve(moody, *nodes["worker"].arguments, *port, settings=settings, wait=False) as worker,
        serve(moody, *nodes["head"].arguments, *port, settings=settings) as head,
    ):
        reply = ask(head, "chat", "Hello")
        assert (budget_spent(reply), reply.content) == (BUDGETS["medium"], ANSWER)
        assert metric(head, "vllm:spec_decode_num_accepted_tokens_total") > 0
        assert "Worker_TP1" in worker.log.read_text()
