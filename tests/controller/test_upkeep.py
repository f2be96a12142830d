"""The findings that only `doctor` has, and their probe against scripted programs."""

import os
import subprocess
from collections import defaultdict

import pytest

from roles import preflight
from roles.preflight import upkeep
from sparkwright.deploying.survey import parse

SECURITY = "Inst openssl [3.0.13-0ubuntu3.4] (3.0.13-0ubuntu3.5 Ubuntu:24.04/noble-updates, Ubuntu:24.04/noble-security [arm64])"  # noqa: E501
ORDINARY = "Inst tzdata [2026a-1] (2026b-1 Ubuntu:24.04/noble-updates [all])"


def findings(**readings):
    return [str(each) for each in upkeep.examine(defaultdict(str, readings)) if each.level != "ok"]


@pytest.mark.parametrize(
    "readings",
    [
        {},
        {"upgrades": ORDINARY},
        {"torn": '{"name": "OTA2607", "torn": 0}'},
        {"default_links": "enP7s7\nwlP9s9", "power_saving": "wlP9s9"},
        {"default_links": "wlP9s9"},
        {"killers": "systemd-oomd", "oomd_watches": "auto\nauto\n\nauto\nauto"},
    ],
)
def test_a_box_that_is_looked_after_has_no_finding(readings):
    assert findings(**readings) == []


@pytest.mark.parametrize(
    ("readings", "words"),
    [
        ({"upgrades": f"{SECURITY}\n{ORDINARY}"}, "WARN  security: Security updates wait for openssl."),
        ({"reboot_required": "yes"}, "WARN  reboot: A reboot is due."),
        ({"reboot_required": "yes\nlibc6"}, "A reboot is due, for libc6."),
        ({"torn": '{"name": "OTA2607", "torn": 3}'}, "WARN  ota: NVIDIA's release OTA2607 is half-installed"),
        ({"torn": '{"error": "no recipes"}'}, "NOTE  ota"),
        ({"default_links": "wlP9s9", "power_saving": "wlP9s9"}, "WARN  wifi: wlP9s9 is the only way out"),
        ({"killers": "earlyoom"}, "WARN  killer: earlyoom"),
        ({"killers": "systemd-oomd", "oomd_watches": "kill\nauto"}, "WARN  killer: systemd-oomd"),
    ],
)
def test_each_neglect_gets_its_one_finding(readings, words):
    (finding,) = findings(**readings)
    assert words in finding


@pytest.mark.parametrize(("iw", "iwconfig"), [("echo Power save: on", "false"), ("false", "echo Power Management:on")])
def test_the_probe_asks_the_programs(tmp_path, iw, iwconfig):
    programs = {"iw": iw, "iwconfig": iwconfig, "ps": "echo earlyoom", "apt-get": f"echo '{SECURITY}'"}
    programs |= {"ip": "echo default via 192.0.2.1 dev wlan0 proto dhcp", "systemctl": "true"}
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "net/wlan0/wireless").mkdir(parents=True)
    functions = preflight.PROBE.read_text().partition("export LC_ALL")[0]
    script = functions + preflight.UPKEEP.read_text().replace("/sys/class/net", f"{tmp_path}/net")
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    output = subprocess.run(["sh"], input=script, env=environment, capture_output=True, text=True).stdout
    assert {"security", "wifi", "killer"} <= {each.name for each in upkeep.examine(parse(output))}
