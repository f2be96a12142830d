"""A server that a lab shares: named keys, HTTPS, usage, alerts, metrics, and a rebuild that loses nothing."""

import json
import os
import re
import socket
import ssl
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import anthropic
import openai
import pytest
import requests
import yaml

from host.contract import paths
from host.contract.manifest import id_of
from rehearsal import scene
from roles.base import packages
from sparkwright import KIT, inventory
from sparkwright.bundle import collect, manifest
from sparkwright.release import locks
from sparkwright.remote import connections
from tests.support import prometheus
from tests.support.box import BIN, until
from tests.support.certificates import Authority
from tests.support.disk import small_disk
from tests.support.fleet import Fleet
from tests.support.lab import SECRET, WATCHED, Lab

ZOE = 'Zoë "Z" <b>\\n'  # it stays text in the inventory, the usage and a label
METRICS = "https://spark:9840/metrics"
HELLO = [{"role": "user", "content": "Hello"}]
SMALL = {"spark_max_model_len": 4096, "spark_speculative_tokens": 0, "spark_gate": "health,auth"}
SUDO_COMMANDS = "journalctl --sync; journalctl --identifier sudo | grep -c 'session opened'"
OFF = dict.fromkeys(["spark_tls_certificate", "spark_tls_key", "spark_metrics_port", *WATCHED])


@pytest.fixture(scope="module")
def lab(new_box, installed_disk, tmp_path_factory):
    lab = Lab(new_box("lab", [installed_disk]), Authority(tmp_path_factory.mktemp("authority")))
    lab.settings = SMALL | WATCHED | lab.authority.issue("127.0.0.1", "spark.lab.example")
    lab.settings |= {"spark_bind": "0.0.0.0", "spark_metrics_port": 9840}
    lab.furnish()
    assert SECRET not in lab.deploy().exits(0, "https://127.0.0.1:8443/v1")
    return lab


@pytest.fixture
def person(lab, request):
    """Someone with a key. Whatever the test does, one more deploy must converge with the same engine."""
    engine, added = lab.engine_start(), lab.add(f"{request.node.name[:40]} {os.getpid()}")
    yield added | {"url": lab.from_outside(added["base_url"])}
    lab.deploy().exits(0)
    assert lab.engine_start() == engine


def ask_with_both_sdks(lab, person):
    """The requests and tokens, as the client saw them."""
    url, trust = lab.from_outside(person["base_url"]), ssl.create_default_context(cafile=lab.authority.file)
    options, question = {"api_key": person["api_key"], "max_retries": 0}, {"model": person["model"], "messages": HELLO}
    client = openai.OpenAI(base_url=url, http_client=openai.DefaultHttpxClient(verify=trust), **options)
    chunks = list(client.chat.completions.create(**question, max_tokens=200, stream=True))
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == scene.ANSWER
    http_client = anthropic.DefaultHttpxClient(verify=trust)
    client = anthropic.Anthropic(base_url=url.removesuffix("/v1"), http_client=http_client, **options)
    message = client.messages.create(**question, max_tokens=200)
    assert message.content[-1].text == scene.ANSWER
    return {
        "requests": 2,
        "prompt_tokens": chunks[-1].usage.prompt_tokens + message.usage.input_tokens,
        "completion_tokens": chunks[-1].usage.completion_tokens + message.usage.output_tokens,
    }


def verify(lab):
    return json.loads(lab.printed("verify", "--only", "health", "--json"))[lab.guest.name]


def accepts_connections(lab, port):
    try:
        return requests.get(lab.from_outside(f"http://spark:{port}/health"), timeout=3).ok
    except requests.RequestException:
        return False


def shown_certificate(url):
    return ssl.get_server_certificate(("127.0.0.1", urlsplit(url).port))


@contextmanager
def steady_load(lab, url, key):
    """Streams, kept connections and new ones. Yields each reply's status, or the error in its place."""
    done, outcomes = threading.Event(), []

    def client(session, fields):
        while not done.wait(0.1):
            try:
                reply = lab.post(url, key, session, **fields)
                outcomes.append(reply.status_code if '"usage"' in reply.text else reply.text)
            except requests.RequestException as error:
                outcomes.append(repr(error))

    with ThreadPoolExecutor() as pool, requests.Session() as kept:
        clients = pool.map(client, [requests, kept, requests], [{"max_tokens": 1}] * 2 + [{"stream": True}])
        try:
            yield outcomes
        finally:
            done.set()
        list(clients)


def test_the_whole_story(lab, tmp_path):
    ann, zoe = lab.add("ann"), lab.add(ZOE)
    seen = {each["name"]: ask_with_both_sdks(lab, each) for each in (ann, zoe)}
    assert not accepts_connections(lab, 8000)

    lab.sparkwright("keys", "revoke", "ann").exits(0, "Revoked the key of ann")
    with pytest.raises(openai.AuthenticationError):
        ask_with_both_sdks(lab, ann)
    former_self, earlier = verify(lab), len(lab.alerts())

    killed = set()
    while len(killed) < 3:
        killed.add(until(lambda: (start := lab.engine_start()) not in killed and start))
        lab.sh(f"sleep 0.5; systemctl kill --kill-whom=main --signal=KILL {paths.ENGINE_UNIT}")
    assert "sparkwright logs" in lab.await_alert("keeps crashing")["message"]
    lab.await_alert("all clear, the server answers")
    assert [alert["type"] for alert in lab.alerts()[earlier:]] == ["failure", "success"]
    assert {"path": f"/beat/{SECRET}"} in lab.received()
    options = {"headers": {"Authorization": f"Bearer {zoe['api_key']}"}, "verify": str(lab.authority.file)}
    assert "engine_restarts_total 3.0" in requests.get(lab.from_outside(METRICS), timeout=30, **options).text

    usage, owners_key = lab.usage(), lab.sh(f"cat {paths.OWNER_KEY}")
    assert all(counts.items() <= usage[name].items() for name, counts in seen.items()), usage
    lab.sparkwright("backup", backup := tmp_path / "lab.backup").exits(0)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600

    lab.wipe()
    lab.deploy().exits(0, "is serving, verified")
    since_the_rebuild = ask_with_both_sdks(lab, zoe)
    for _ in range(2):
        lab.sparkwright("restore", backup).exits(0)
    url = lab.from_outside(zoe["base_url"])
    assert [lab.post(url, key, max_tokens=1).status_code for key in (ann["api_key"], owners_key)] == [401, 200]
    now = lab.usage()
    assert now["ann"] == usage["ann"]
    assert {count: now[ZOE][count] - more for count, more in since_the_rebuild.items()} == seen[ZOE]
    assert verify(lab)["compared_with"] == former_self["at"]

    visible = lab.sh(f"journalctl; cat {paths.USAGE}/* {paths.NAMED_KEYS}") + lab.printed("settings")
    visible += "".join(path.read_text() for path in lab.inventory.glob("*.txt"))
    assert not any(secret in visible for secret in (SECRET, ann["api_key"], zoe["api_key"], owners_key))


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
def test_streams_arrive_as_they_are_made_and_a_client_that_leaves_frees_the_engine(lab, person):
    began, long = time.monotonic(), {"stream": True, "thinking_token_budget": -1}
    reply = lab.post(person["url"], person["api_key"], max_tokens=400, **long)
    arrivals = [time.monotonic() - began for line in reply.iter_lines(chunk_size=None) if line]
    assert arrivals[1] < arrivals[-1] / 2
    with lab.post(person["url"], person["api_key"], max_tokens=3900, **long) as reply:
        next(reply.iter_lines(chunk_size=None))
    counts = until(lambda: (found := lab.usage()[person["name"]])["requests"] == 2 and found, 60)
    assert counts["completion_tokens"] < 2000


@pytest.mark.faults
def test_renewing_drops_no_request_and_a_certificate_near_its_end_is_told(lab, person):
    wrong_key = {"spark_tls_key": lab.authority.issue("127.0.0.1")["spark_tls_key"]}
    lab.deploy(**wrong_key).exits(2, "spark_tls_key", "is not the key of")
    lab.deploy(**lab.authority.issue("127.0.0.1", days=-1)).exits(2, "spark_tls_certificate", "expired on")
    with steady_load(lab, person["url"], person["api_key"]) as outcomes:
        for days in (5, 90):
            renewed = lab.authority.issue("127.0.0.1", days=days)
            lab.deploy(**renewed).exits(0)
            assert shown_certificate(person["url"]) == Path(renewed["spark_tls_certificate"]).read_text()
            lab.sparkwright("doctor").exits(0, "WARN  certificate" if days == 5 else "OK    certificate")
            lab.await_alert("is near its end" if days == 5 else "is renewed")
    assert len(outcomes) > 20 and set(outcomes) == {200}
    print(f"{len(outcomes)} requests")


@pytest.mark.faults
def test_a_front_that_is_down_is_told_and_a_deploy_mends_it(lab, person):
    lab.sh(f"systemctl stop {paths.HTTPS_UNIT}")
    lab.sparkwright("status").exits(1, "Nothing speaks HTTPS on port 8443")
    lab.sh("systemd-run --collect --unit squatter python3 -m http.server --bind 127.0.0.1 --directory /dev/null 8443")
    until(lambda: lab.sh("ss -Hltn 'sport = 8443'"))
    lab.deploy().exits(1, "8443 is taken by python3", "spark_tls_port")
    lab.sh("systemctl stop squatter")
    lab.deploy().exits(0)
    assert lab.post(person["url"], person["api_key"], max_tokens=1).ok


@pytest.mark.faults
def test_a_full_disk_costs_no_answer_and_its_alert_waits_for_the_receiver(lab, person):
    lab.sparkwright("alerts", "test").exits(0, "receiver 1 (json://): delivered", "spark_heartbeat_url: delivered")
    lab.await_alert("a test")
    lab.sh("systemctl stop receiver")
    assert SECRET not in lab.sparkwright("alerts", "test").exits(1, "NOT delivered")
    with small_disk(lab) as disk:
        disk.fill()
        assert lab.post(person["url"], person["api_key"], max_tokens=1).ok
        until(lambda: "Not delivered yet" in lab.printed("alerts", "list"), 120, every=5)
        lab.sh(f"systemctl restart {paths.ALERTS_UNIT}")
        lab.start_receiver()
        lab.await_alert("the disk is nearly full")
    lab.await_alert("the disk has room again")
    assert sum("nearly full" in alert["title"] for alert in lab.alerts()) == 1
    assert lab.usage()[person["name"]]["requests"] == 1
    assert SECRET not in lab.deploy(spark_notify=f"nosuch://{SECRET}").exits(1, "does not understand receiver 1")


@pytest.mark.faults
def test_a_rollback_is_told_and_so_is_its_end(lab, person):
    lab.deploy(spark_thinking_budget=-1, spark_gate="go_task").exits(1, "went back")
    assert "Check go_task" in lab.await_alert("a release was rolled back")["message"]
    lab.deploy(spark_gate="health").exits(0)
    lab.await_alert("has passed its checks")


@pytest.mark.faults
def test_a_new_system_is_told_until_it_is_verified(lab, person):
    lab.sh("sed -i --follow-symlinks 's/^PRETTY_NAME=.*/PRETTY_NAME=\"Updated OS\"/' /etc/os-release")
    assert "to Updated OS" in lab.await_alert("the driver or the system changed")["message"]
    lab.sparkwright("verify", "--only", "health,auth").exits(0)
    lab.await_alert("is verified on the new system")


@pytest.mark.faults
def test_prometheus_scrapes_it_as_the_manual_says(lab, person, tmp_path):
    lab.sh("printf '#!/bin/sh\necho 61, 19.50, 750, 96\n' | install /dev/stdin /usr/local/bin/nvidia-smi")
    zoe = lab.add(f"{ZOE} again")
    tokens = lab.post(person["url"], zoe["api_key"]).json()["usage"]["completion_tokens"]
    url = lab.from_outside(METRICS)
    assert requests.get(url, verify=str(lab.authority.file), timeout=30).status_code == 401

    example = re.search(r"```yaml\n(# prometheus.yml.*?)```", (KIT / "docs/alerts.md").read_text(), re.DOTALL)[1]
    (job,) = yaml.safe_load(example)["scrape_configs"]
    (tmp_path / "key").write_text(person["api_key"])
    job["authorization"]["credentials_file"], job["tls_config"]["ca_file"] = f"{tmp_path}/key", str(lab.authority.file)
    job["static_configs"][0]["targets"] = [urlsplit(url).netloc]
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)), prometheus.scraping(job) as query:

        def by_name():
            return {labels["name"]: value for labels, value in query("sparkwright_usage_completion_tokens_total") or []}

        until(lambda: by_name().get(zoe["name"]) == tokens, 120, every=1)
        until(lambda: query('ALERTS{alertname="SparkGpuClockStuck"}'), 60, every=1)
        wanted = {"verified": 1, "healthy": 1, "gpu_temperature_celsius": 61, "gpu_power_watts": 19.5}
        assert {name: query(f"sparkwright_{name}")[0][1] for name in wanted} == wanted
    assert "750 MHz" in lab.await_alert("stuck at a low clock")["message"]
    lab.sh("rm /usr/local/bin/nvidia-smi")
    assert sorted(lab.sh("ps -o user= -p $(pgrep -d, -f 'pyz [m]etrics$')").split()) == ["nobody", "root"]


@pytest.mark.faults
def test_the_doctor_notices_ufw(lab):
    lab.sh("DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ufw")
    lab.sh("ufw allow 22/tcp; ufw allow 9000:9900/tcp; ufw logging off; ufw --force enable")
    try:
        output = lab.sparkwright("doctor").exits(0, "It keeps others from port 8443", "lets others reach port 9840")
        lab.sh(re.search("`sudo (ufw .*?)`", output)[1])
        lab.sparkwright("doctor").exits(0, "lets others reach port 8443")
    finally:
        lab.sh("ufw disable; DEBIAN_FRONTEND=noninteractive apt-get purge --yes ufw")


@pytest.mark.faults
def test_behind_a_router(lab, person, new_box, lan, tmp_path):
    router = Lab(new_box("front"), lab.authority)
    fleet = Fleet(tmp_path / "inventory", [lab], [router], **lab.settings)
    fleet.host_settings[lab], _ = {"spark_address": lan.plug(lab)}, lan.plug(router)
    fleet.deploy(**OFF).exits(0, "1 of 1 servers")
    routers_key = router.sh(f"cat {paths.ROUTER_KEYS}")
    assert lab.post(router.from_outside("http://front:8080/v1"), routers_key, max_tokens=1).ok

    fleet.deploy().exits(0, "1 of 1 servers", "https://127.0.0.1:8080/v1")
    assert lan.reachable(lab, router) == {22, 8443, 9840}
    added = json.loads(fleet.sparkwright("keys", "add", "far", "--json").exits(0).splitlines()[0])
    assert added["base_url"] == "https://127.0.0.1:8080/v1"
    seen = ask_with_both_sdks(router, added)
    assert seen.items() <= lab.usage()["far"].items()
    assert fleet.sparkwright("plan").exits(0).count("Nothing to change") == 2
    url = router.from_outside(added["base_url"])
    with steady_load(lab, url, routers_key) as outcomes:
        fleet.deploy(**(renewed := lab.authority.issue("127.0.0.1"))).exits(0, "1 of 1 servers")
        time.sleep(1)
    assert shown_certificate(url) == Path(renewed["spark_tls_certificate"]).read_text() and set(outcomes) == {200}

    fleet.sparkwright("backup", tmp_path / "backup").exits(0)
    fleet.sparkwright("uninstall", "--limit", router.guest.name).exits(0)
    fleet.deploy().exits(0)
    assert lab.post(url, routers_key).status_code == 401
    fleet.sparkwright("restore", tmp_path / "backup").exits(0, "Added router keys 1")
    fleet.deploy().exits(0)
    assert lab.post(url, routers_key, max_tokens=1).ok

    lab.sh(f"rm {paths.HOP_PEM}")  # a server that the router does not know gets no request, and so no key
    fleet.sparkwright("deploy", "--limit", lab.guest.name).exits(0)
    until(lambda: lab.post(url, routers_key, max_tokens=1).status_code == 503, 20)

    lab.deploy().exits(0)  # an inventory with no router
    assert lab.post(person["url"], routers_key).status_code == 401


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
    lab.sparkwright("plan").exits(0, "Turn off HTTPS", "Turn off alerts", "The engine keeps running")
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
    lab.deploy(spark_port=8001).exits(0)
    person = lab.add("last")
    url = lab.from_outside(person["base_url"])
    assert lab.post(url, person["api_key"], max_tokens=1).ok
    lab.report_memory(0.01)
    lab.await_alert("the memory guard killed the engine")
    assert "starting or stopped" in lab.post(url, person["api_key"]).json()["error"]["message"]
    lab.reboot()
    lab.start_receiver()
    assert until(lab.received, every=2) == [{"path": f"/beat/{SECRET}"}]  # once it answers, and no alert again
    lab.sparkwright("alerts", "list").exits(0, "the memory guard killed the engine")
    assert lab.post(url, person["api_key"], max_tokens=1).ok and not accepts_connections(lab, 8001)
    assert lab.usage()["last"]["requests"] == 2
    assert "Kept /" not in lab.sparkwright("uninstall", "--checkpoints").exits(0)
    assert lab.sh("ss -Hltn 'sport = 8443 or sport = 9840'; find /etc/systemd -name '*sparkwright*'") == ""
