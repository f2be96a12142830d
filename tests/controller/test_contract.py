"""Calls cross to the host and back with their types, and each role brings its own share."""

import json
import subprocess
import sys

from host.contract import keys, wire
from host.contract.calls import Fetch, Job, Supervisor
from host.contract.replies import News
from host.contract.state import Activation
from sparkwright import roles
from sparkwright.remote import program


def test_a_call_and_its_reply_keep_their_types():
    job, news = Job("checkpoint", {"A": "1"}, "", fetch=Fetch("m", "main", None, {"commit": "c"})), []

    class Host:
        def start_job(self, job):
            news.append(job)

        def watch_activation(self, seen):
            return News([f"line {seen}"], Activation("r", "ann", "noon", "boot", outcome="confirmed"))

    def send(method, arguments):
        return json.loads(wire.dump(wire.answer(Supervisor, Host(), method, json.loads(wire.dump(arguments)))))

    client = wire.Caller(Supervisor, send)
    assert client.start_job(job=job) is None and news == [job]
    assert client.watch_activation(seen=2) == Host().watch_activation(2)


def test_the_packed_supervisor_needs_only_the_standard_library(tmp_path):
    (tmp_path / "supervisor.pyz").write_bytes(program.build())
    done = subprocess.run([sys.executable, "-IS", tmp_path / "supervisor.pyz"], capture_output=True, text=True)
    assert done.stderr.startswith("The program on the host")


def test_a_keys_file_as_people_save_it():
    text = "\ufeff# the lab\r\n  sk-ann  # Ann\r\n\r\nsk-b#b\n"
    assert keys.parse(text) == ["sk-ann", "sk-b#b"]
    routed = keys.with_routers(keys.with_routers(text, ["old"], only_these=False), ["new"], only_these=True)
    assert (keys.parse(routed), keys.of_routers(routed)) == (["sk-ann", "sk-b#b", "new"], ["new"])


def test_the_calls_of_users_own_deploys_are_still_there():
    calls = "base.lock base.apply base.toolchains bundle.send bundle.clear checkpoint.begin checkpoint.finish "
    calls += "preflight.admit release.apply router.apply runtime.begin runtime.finish service.apply verify.apply"
    for role, function in (call.split(".") for call in calls.split()):
        assert role in roles.__all__ and callable(getattr(getattr(roles, role), function))
