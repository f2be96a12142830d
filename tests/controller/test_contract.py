"""Calls cross to the host and back with their types, and each role brings its own share."""

import json
import subprocess
import sys

import pytest

from host.contract import keys, wire
from host.contract.calls import Fetch, Job, Supervisor
from host.contract.replies import News
from host.contract.state import Activation, State
from host.contract.usage import Counts, Day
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


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (State, None),
        (State, {"good": "abc"}),
        (State, {"good": [1]}),
        (State, {"verdicts": []}),
        (State, {"verdicts": {"a": {"passed": "no", "detail": "", "at": "", "machine": {}}}}),
        (Day, {"start": None}),
        (Day, {"start": {"ann": None}}),
        (Counts, {"requests": True}),
        (Counts, {"requests": 1.5}),
        (News[Activation], {"lines": [], "result": []}),
    ],
)
def test_a_value_of_the_wrong_type_is_refused(kind, content):
    with pytest.raises(TypeError):
        wire.parse(kind, content)


def test_what_json_cannot_tell_apart_and_what_a_later_kit_adds_is_taken():
    later = {"release": "r", "by": "", "at": "", "boot_id": "", "phase": "a new one", "outcome": None, "more": 1}
    assert wire.parse(Activation, later).phase == "a new one" and wire.parse(float, 1) == 1
    assert wire.parse(News[Activation], {"lines": [], "result": None}) == News([], None)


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
    calls = "base.take_lease base.apply base.toolchains bundle.send bundle.clear checkpoint.begin checkpoint.finish "
    calls += "preflight.admit release.apply router.apply runtime.begin runtime.finish service.apply verify.apply"
    for role, function in (call.split(".") for call in calls.split()):
        assert role in roles.__all__ and callable(getattr(getattr(roles, role), function))
