import subprocess

import pytest

from sparkwright import inventory
from sparkwright.purpose import Purpose
from tests.support.box import BIN
from tests.support.vllm import free_port


@pytest.mark.slow
@pytest.mark.parametrize("command", ["status", "logs", "stop", "start", "rollback"])
def test_the_tools_of_an_emergency_need_only_the_connection(tmp_path, command):
    wrong = "spark_port: eighty, spark_modle: 1, spark_template: gone.jinja, spark_model: '{{ x }}', spark_cluster: a"
    host = f"one: {{ansible_host: 127.0.0.1, ansible_port: {free_port()}, {wrong}}}"
    (tmp_path / "hosts.yml").write_text(f"sparks: {{hosts: {{{host}}}}}\nrouters: {{hosts: {{front: }}}}")
    done = subprocess.run([BIN / "sparkwright", command, "-i", tmp_path], capture_output=True, text=True)
    assert done.stderr.count("Going on without it.") == 4 and "one: Could not connect" in done.stderr


def test_in_an_emergency_a_cluster_whose_nodes_differ_is_still_reached_through_its_head(tmp_path):
    nodes = "{a: {spark_cluster: pair, spark_port: x}, b: {spark_cluster: pair, spark_max_num_seqs: 2}}"
    (tmp_path / "hosts.yml").write_text(f"sparks: {{hosts: {nodes}}}")
    assert [each.answers for each in inventory.load(tmp_path, purpose=Purpose.RESCUE)] == [True, False]
