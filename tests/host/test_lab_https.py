"""A lab's server behind HTTPS: streams, renewals, the firewall and a router."""

import json
import re
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from host.contract import paths
from rehearsal import scene
from tests.support.box import until
from tests.support.fleet import Fleet
from tests.support.lab import OFF, Lab, ask_with_both_sdks
from tests.support.people import Person

pytestmark = pytest.mark.faults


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


def test_streams_arrive_as_they_are_made_and_a_client_that_leaves_frees_the_engine(lab, person):
    began, long = time.monotonic(), {"stream": True, "thinking_token_budget": -1}
    reply = lab.post(person["url"], person["api_key"], max_tokens=400, **long)
    arrivals = [time.monotonic() - began for line in reply.iter_lines(chunk_size=None) if line]
    assert arrivals[1] < arrivals[-1] / 2
    with lab.post(person["url"], person["api_key"], max_tokens=3900, **long) as reply:
        next(reply.iter_lines(chunk_size=None))
    counts = until(lambda: (found := lab.usage()[person["name"]])["requests"] == 2 and found, 60)
    assert counts["completion_tokens"] < 2000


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


def test_a_front_that_is_down_is_told_and_a_deploy_mends_it(lab, person):
    lab.sh(f"systemctl stop {paths.DOOR_UNIT}")
    lab.sparkwright("status").exits(1, "Nothing speaks HTTPS on port 8443")
    lab.sh("systemd-run --collect --unit squatter python3 -m http.server --bind 127.0.0.1 --directory /dev/null 8443")
    until(lambda: lab.sh("ss -Hltn 'sport = 8443'"))
    lab.deploy().exits(1, "8443 is taken by python3", "spark_tls_port")
    lab.sh("systemctl stop squatter")
    lab.deploy().exits(0)
    assert lab.post(person["url"], person["api_key"], max_tokens=1).ok


def test_the_doctor_notices_ufw(lab):
    lab.sh("DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ufw")
    lab.sh("ufw allow 22/tcp; ufw allow 9000:9900/tcp; ufw logging off; ufw --force enable")
    try:
        output = lab.sparkwright("doctor").exits(0, "It keeps others from port 8443", "lets others reach port 9840")
        lab.sh(re.search("`sudo (ufw .*?)`", output)[1])
        lab.sparkwright("doctor").exits(0, "lets others reach port 8443")
    finally:
        lab.sh("ufw disable; DEBIAN_FRONTEND=noninteractive apt-get purge --yes ufw")


def test_one_host_is_both_router_and_server_and_gives_up_the_router_again(lab, person, tmp_path):
    fleet = Fleet(tmp_path / "inventory", [lab], [lab], **lab.settings)
    with steady_load(lab, person["url"], person["api_key"]) as outcomes:
        fleet.deploy().exits(0, "1 of 1 servers", "https://127.0.0.1:8080/v1")
        assert lab.post(lab.from_outside("https://spark:8080/v1"), person["api_key"], max_tokens=1).ok
        fleet.sparkwright("plan").exits(0, "Nothing to change")
        lab.deploy().exits(0)
    assert set(outcomes) == {200}
    assert not lab.sh(f"ss -Hltn 'sport = 8080'; find {paths.KEYS.parent} -name 'router*'")


def test_behind_a_router(lab, person, new_box, lan, tmp_path):
    router = Lab(new_box("front"), lab.authority)
    fleet = Fleet(tmp_path / "inventory", [lab], [router], **lab.settings)
    address, _ = {"spark_address": lan.plug(lab)}, lan.plug(router)
    fleet.host_settings[lab] = address
    fleet.deploy(**OFF).exits(0, "1 of 1 servers")
    routers_key = router.sh(f"cat {paths.ROUTER_KEYS}")
    with Person(router.from_outside("http://front:8080"), routers_key).asking(pause=0.2) as answers:
        for move, port in ({"spark_port": 8001}, 8001), (lab.authority.issue("127.0.0.1"), 8443):
            fleet.host_settings[lab] = address | move
            fleet.configure(**OFF)
            fleet.sparkwright("deploy", "--limit", lab.guest.name).exits(1, f"{router.guest.name} would lose it")
            fleet.sparkwright("deploy").exits(0, "1 of 1 servers")
            assert lan.reachable(lab, router) == {22, port}
    assert len(answers) > 10 and set(answers) == {scene.ANSWER}

    fleet.host_settings[lab] = address
    fleet.deploy().exits(0, "1 of 1 servers", "https://127.0.0.1:8080/v1")
    assert lan.reachable(lab, router) == {22, 8443, 9840}
    added = json.loads(fleet.sparkwright("keys", "add", "far", "--json").exits(0).splitlines()[0])
    assert added["base_url"] == "https://127.0.0.1:8080/v1"
    seen = ask_with_both_sdks(router, added)
    assert seen.items() <= lab.usage()["far"].items()
    fleet.sparkwright("deploy").exits(0)  # which tells the router the new key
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
    until(lambda: requests.get(f"{url.removesuffix('/v1')}/health", verify=lab.authority.file).status_code == 503, 20)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(lab.post, url, routers_key, max_tokens=1)
        fleet.sparkwright("deploy").exits(0, "1 of 1 servers")
        assert waiting.result().ok

    lab.deploy().exits(0)  # an inventory with no router
    assert lab.post(person["url"], routers_key).status_code == 401
