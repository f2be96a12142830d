"""`top` on a host that two names keep busy, through a stop, a power cut and a sudo that wants a password."""

import json
import os
import re
import signal

import pytest

from tests.support import crowd
from tests.support.box import BIN, until
from tests.support.certificates import Authority
from tests.support.lab import SMALL, ZOE, Lab
from tests.support.terminal import Terminal

pytestmark = pytest.mark.faults
TWO_SLOTS = {"spark_max_num_seqs": 2, "spark_speculative_method": "ngram", "spark_speculative_tokens": 3}


@pytest.fixture(scope="module")
def lab(new_box, installed_disk, tmp_path_factory):
    lab = Lab(new_box("top", [installed_disk]), Authority(tmp_path_factory.mktemp("authority")))
    lab.settings = SMALL | TWO_SLOTS | {"spark_bind": "0.0.0.0"}
    lab.furnish()
    lab.deploy().exits(0)
    lab.people = [lab.add("ann")] * 3 + [lab.add(ZOE)]
    return lab


def latest(run):
    lines = run.says("}\n").output.split("\n")[:-1]
    (host,) = json.loads(lines[-1]).values()
    return host["servers"].get("main") or host


def test_its_figures_are_the_clients_and_it_leaves_nothing_behind(lab):
    run = lab.sparkwright("top", "--json")
    assert (latest(run)["state"], latest(run)["names"]) == ("serving", {})

    def has_all_four():
        now = latest(run)
        requests = {name: each["running"] + each["waiting"] for name, each in now["names"].items()}
        return (requests, now["running"], now["waiting"]) == ({"ann": 3, ZOE: 1}, 2, 2) and now["cache_use"] > 0

    with crowd.asking(lab, lab.people, 300) as seen:
        until(has_all_four, 30)
    now = until(lambda: (now := latest(run))["tokens_per_second"] == 0 and now, 30)
    assert sum(now["history"]) == pytest.approx(seen.total(), rel=0.2) and now["draft_acceptance"] > 0.5
    assert 0 < now["first_token_seconds"] <= max(seen.first_token_seconds)
    run.process.send_signal(signal.SIGINT)
    assert "Hello" not in run.exits(0)
    until(lambda: "supervisor.pyz top" not in lab.sh("ps -eo args"), 10)
    assert "GET /sparkwright/replies" not in lab.printed("logs")


def test_in_a_terminal_it_outlasts_a_stop_and_a_reboot_and_asks_for_a_password_once(lab):
    lab.sh("echo lab:secret | chpasswd; echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab")
    lab.sudo_password = "secret"
    lab.configure(ansible_become_password="secret")
    stopping = lab.folder / "with-the-password"
    lab.inventory.rename(stopping)
    lab.configure()
    command = [BIN / "sparkwright", "top", "-i", lab.inventory]
    top = Terminal(command, env=os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "NO_COLOR": "1"})

    def shows(text):
        top.answer(text, "")

    top.answer("sudo password", "secret\n")
    shows("serving")
    Terminal([BIN / "sparkwright", "stop", "-i", stopping]).exits(0)
    shows("stopped")
    lab.reboot()
    shows("The connection was lost")
    shows("stopped")
    top.answer("Ctrl-C", "\x03")
    output = top.exits(0)
    assert output.count("password") == 1 and not re.search(r"\x1b\[[\d;]*3[1-7]m", output) and top.echoes
