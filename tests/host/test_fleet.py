"""Several hosts in one inventory."""

import re

import pytest
import yaml

from rehearsal import stage
from tests.support.box import BIN, Run

pytestmark = pytest.mark.faults


def test_hosts_are_activated_in_turn_and_the_first_failure_stops_the_rest(new_box, installed_disk, tmp_path):
    first, second = boxes = [new_box(name, [installed_disk]) for name in ("one", "two")]
    for box in boxes:
        stage.place_standin(box.guest)

    def deploy(**settings):
        stage.write_inventory(tmp_path, [box.guest for box in boxes])
        small = {"spark_max_model_len": 4096, "spark_gate": "health"}
        (tmp_path / "group_vars/sparks.yml").write_text(yaml.safe_dump(small | settings))
        return Run([BIN / "sparkwright", "deploy", "-i", tmp_path])

    def table(output):
        return re.findall(r"^(?:one|two)-\d+ +(\S+) +(.*)$", output, re.MULTILINE)

    output = deploy().exits(0)
    good = first.status()["release"]
    assert table(output) == [(good, "verified")] * 2
    assert first.status()["verdict"]["at"] <= second.status()["activations"][0]["at"]

    output = deploy(spark_thinking_budget=-1, spark_gate="budget").exits(1, "failed first")
    assert table(output) == [(good, "activation failed"), (good, "held back")]
    assert len(second.status()["activations"]) == 1

    first.guest.kill()
    assert table(deploy().exits(1, "Check that the box is on")) == [("-", "unreachable"), (good, "unchanged")]
