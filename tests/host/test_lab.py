"""A server that a lab shares: named keys, usage, and a rebuild that loses nothing."""

import json
import shutil
import stat
import subprocess

import openai
import pytest
import requests

from host.contract import paths
from host.contract.manifest import id_of
from host.contract.servers import MAIN
from rehearsal import scene
from roles.base import packages
from sparkwright import inventory
from sparkwright.bundle import collect, manifest
from sparkwright.release import locks
from sparkwright.remote import connections
from tests.support.box import BIN, Run, until
from tests.support.lab import METRICS, OFF, SECRET, ZOE, accepts_connections, ask_with_both_sdks

SUDO_COMMANDS = "journalctl --sync; journalctl --identifier sudo | grep -c 'session opened'"


def verify(lab):
    return json.loads(lab.printed("verify", "--only", "health", "--json"))[lab.guest.name]


def assert_no_secret_shows(lab, *people):
    visible = lab.sh(f"journalctl; cat {paths.USAGE}/* {paths.NAMED_KEYS}") + lab.printed("settings")
    visible += "".join(path.read_text() for path in lab.inventory.glob("*.txt"))
    secrets = [SECRET, lab.sh(f"cat {paths.OWNER_KEY}"), *(each["api_key"] for each in people)]
    assert not any(secret in visible for secret in secrets)


def test_people_come_and_go_and_their_usage_outlasts_crashes_of_which_the_owner_is_told(lab, tmp_path):
    ann, zoe = lab.add("ann"), lab.add(ZOE)
    seen = {each["name"]: ask_with_both_sdks(lab, each) for each in (ann, zoe)}
    assert not accepts_connections(lab, 8000)

    older_checkout = shutil.copytree(lab.inventory, tmp_path / "older")
    lab.sparkwright("keys", "revoke", "ann").exits(0, "Revoked the key of ann")
    lab.add("new")
    Run([BIN / "sparkwright", "deploy", "-i", older_checkout]).exits(0, "key of ann was revoked", "new stays in")
    with pytest.raises(openai.AuthenticationError):
        ask_with_both_sdks(lab, ann)

    earlier, killed = len(lab.alerts()), set()
    while len(killed) < 3:
        killed.add(until(lambda: (start := lab.engine_start()) not in killed and start))
        lab.sh(f"sleep 0.5; systemctl kill --kill-whom=main --signal=KILL {MAIN.unit}")
    assert "sparkwright logs" in lab.await_alert("keeps crashing")["message"]
    lab.await_alert("all clear, the server answers")
    assert [alert["type"] for alert in lab.alerts()[earlier:]] == ["failure", "success"]
    assert {"path": f"/beat/{SECRET}"} in lab.received()
    options = {"headers": {"Authorization": f"Bearer {zoe['api_key']}"}, "verify": str(lab.authority.file)}
    assert "engine_restarts_total 3.0" in requests.get(lab.from_outside(METRICS), timeout=30, **options).text

    usage = lab.usage()
    assert all(counts.items() <= usage[name].items() for name, counts in seen.items()), usage
    assert_no_secret_shows(lab, ann, zoe)


@pytest.mark.faults
def test_a_rebuild_loses_nothing(lab, tmp_path):
    gone, stays = lab.add("gone"), lab.add(f"{ZOE} too")
    seen = {each["name"]: ask_with_both_sdks(lab, each) for each in (gone, stays)}
    lab.sparkwright("keys", "revoke", "gone").exits(0)
    former_self, owners_key = verify(lab), lab.sh(f"cat {paths.OWNER_KEY}")
    lab.sparkwright("backup", backup := tmp_path / "lab.backup").exits(0)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600

    lab.wipe()
    lab.deploy().exits(0, f"Let {ZOE} too in.", "is serving, verified")
    since_the_rebuild = ask_with_both_sdks(lab, stays)
    for _ in range(2):
        lab.sparkwright("restore", backup).exits(0)
    url = lab.from_outside(stays["base_url"])
    assert [lab.post(url, key, max_tokens=1).status_code for key in (gone["api_key"], owners_key)] == [401, 200]
    usage = lab.usage()
    assert seen["gone"].items() <= usage["gone"].items()
    earlier = {count: usage[stays["name"]][count] - more for count, more in since_the_rebuild.items()}
    assert earlier == seen[stays["name"]]
    assert verify(lab)["compared_with"] == former_self["at"]
    assert_no_secret_shows(lab, gone, stays)


def test_a_second_run_changes_nothing_and_asks_no_more(lab):
    before = lab.sh("systemctl show -p InvocationID 'sparkwright-*'; find /etc/sparkwright -printf '%p %T@\n'")
    lab.sparkwright("plan").exits(0, "Nothing to change")
    commands = int(lab.sh(SUDO_COMMANDS))
    lab.deploy().exits(0)
    assert int(lab.sh(SUDO_COMMANDS)) - commands <= 7  # the count itself, and the six of a deploy with none of this on
    assert lab.sh("systemctl show -p InvocationID 'sparkwright-*'; find /etc/sparkwright -printf '%p %T@\n'") == before


@pytest.mark.faults
def test_the_handout_works_as_it_is_printed_and_connect_has_a_key_of_its_own(lab):
    url = "https://127.0.0.1:8443"
    script = lab.printed("keys", "add", "bob").partition("# Claude Code")[0].replace(url, lab.from_outside(url))
    environment = {"PATH": f"{BIN}:/usr/bin:/bin", "SSL_CERT_FILE": str(lab.authority.file)}
    replies = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert replies.stdout.count(scene.ANSWER) == 3, replies.stderr

    connect = lab.sparkwright("connect", "--json", "--port", "0").says("until you press Ctrl-C")
    api, before = json.loads(connect.output.splitlines()[0]), lab.usage().get("(owner)", {"requests": 0})
    assert lab.post(api["base_url"], api["api_key"], max_tokens=1).ok
    connect.process.terminate()
    assert api["api_key"] not in lab.sh(f"cat {paths.KEYS}") and lab.ask() == scene.ANSWER
    usage = lab.usage()
    assert (usage["bob"]["requests"], usage["(owner)"]["requests"]) == (3, before["requests"] + 1)
    assert usage["(api-keys)"]["requests"] and usage["(checks)"]["requests"]


@pytest.mark.faults
def test_it_all_goes_off_and_comes_back_from_a_bundle_with_no_network(lab, person, tmp_path):
    (target,) = inventory.load(lab.inventory)
    with connections.connected(target) as host:
        files, (architecture, python, system) = collect.packages(
            host, target.settings, packages.BUNDLED, tmp_path / "packages"
        )
    entries = {
        f"packages/{path.name}": {"size": path.stat().st_size, "sha256": manifest.sha256(path)} for path in files
    }
    pins = [id_of(locks.tools()), id_of(locks.find(target.settings.vllm_version, architecture, tmp_path).read_text())]
    made_for = {"architecture": architecture, "python": python, "os": system, "locks": pins}
    manifest.write(manifest.Bundle(**made_for, checkpoint=None, files=entries, folder=tmp_path))  # the rest is there

    lab.configure(**OFF)
    lab.sparkwright("plan").exits(
        0, "Turn off HTTPS", "door, at 0.0.0.0, port 8000", "Turn off alerts", "The engine keeps running"
    )
    lab.sparkwright("deploy").exits(0, "http://10.0.2.100:8000/v1")
    lab.sparkwright("status").exits(0, "http://10.0.2.100:8000/v1")
    assert accepts_connections(lab, 8000) and lab.sh("ss -Hltn 'sport = 8443 or sport = 9840'") == ""
    assert SECRET not in lab.sh("grep -r '' /etc/sparkwright")

    lab.sh("apt-get purge --yes --autoremove haproxy apprise; ip route del default; ip route add unreachable 10.0.2.3")
    try:
        lab.deploy(spark_bundle=str(tmp_path)).exits(0, "https://127.0.0.1:8443/v1")
    finally:
        lab.sh("ip route add default via 10.0.2.2; ip route del unreachable 10.0.2.3")
    assert lab.post(person["url"], person["api_key"], max_tokens=1).ok and not accepts_connections(lab, 8000)
    lab.sparkwright("alerts", "test").exits(0)


@pytest.mark.faults
def test_it_all_outlasts_a_new_port_and_a_reboot_and_uninstall_leaves_none_of_it(lab):
    lab.deploy(spark_port=8001, spark_hold_seconds=1).exits(0)
    person = lab.add("last")
    url = lab.from_outside(person["base_url"])
    assert lab.post(url, person["api_key"], max_tokens=1).ok
    lab.report_memory(0.01)
    lab.await_alert("the memory guard killed the engine")
    assert "starting or restarting" in lab.post(url, person["api_key"]).json()["error"]["message"]
    lab.reboot()
    lab.start_receiver()
    assert until(lab.received, every=2) == [{"path": f"/beat/{SECRET}"}]  # once it answers, and no alert again
    lab.sparkwright("alerts", "list").exits(0, "the memory guard killed the engine")
    assert lab.post(url, person["api_key"], max_tokens=1).ok and not accepts_connections(lab, 8001)
    assert lab.usage()["last"]["requests"] == 2
    assert "Kept /" not in lab.sparkwright("uninstall", "--checkpoints").exits(0)
    assert lab.sh("ss -Hltn 'sport = 8443 or sport = 9840'; find /etc/systemd -name '*sparkwright*'") == ""
