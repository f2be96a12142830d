"""A lab's server tells its owner of trouble, and Prometheus of its health."""

import re
import socket
from urllib.parse import urlsplit

import pytest
import requests
import yaml

from host.contract import paths
from sparkwright import KIT
from tests.support import prometheus
from tests.support.box import until
from tests.support.disk import small_disk
from tests.support.lab import METRICS, SECRET, ZOE

pytestmark = pytest.mark.faults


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


def test_a_rollback_is_told_and_so_is_its_end(lab, person):
    lab.deploy(spark_thinking_budget=-1, spark_gate="go_task").exits(1, "went back")
    assert "Check go_task" in lab.await_alert("a release was rolled back")["message"]
    lab.deploy(spark_gate="health").exits(0)
    lab.await_alert("has passed its checks")


def test_a_new_system_is_told_until_it_is_verified(lab, person):
    with lab.apt_at_work():
        lab.name_the_os("Updated OS")
        assert "to Updated OS" in lab.await_alert("the driver or the system changed")["message"]
        lab.sparkwright("verify", "--only", "health,auth").exits(0)
    lab.await_alert("is verified on the new system")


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
