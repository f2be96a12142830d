"""The page of metrics and the shipped rules, as promtool judges them."""

import re
from dataclasses import replace

import pytest
import yaml

from host.contract import metrics
from host.contract.replies import Summary
from host.contract.usage import Counts
from host.contract.vitals import Gpu
from host.system import gpu
from sparkwright import KIT
from tests.decisions.test_alerting import SERVING, WELL, at
from tests.support.prometheus import RULES, promtool

PAGE = metrics.page(
    replace(
        WELL,
        gpu=Gpu(50, 40, 2300, 96),
        clock_limit=2400,
        status=replace(SERVING, last_verification=Summary(at(0), True, [], {}, None)),
        further={"small": replace(WELL, status=replace(SERVING, healthy=False))},
    ),
    restarts={"small": 2},
    usage={"big": {'Zoë "Z" \\': Counts(1, 0, 2, 3)}, 'a "b"': {'Zoë "Z" \\': Counts(4, 0, 5, 0)}},
    certificates={"front": at(0)},
)
# A healthy host's series, one value a minute, and then what each rule is to notice in them.
HEALTHY = {
    "up": "1x60",
    "readings_timestamp_seconds": "0+60x60",
    "healthy": "1x20 0x10 1x30",  # a restart
    "verified": "1x60",
    "paused": "0x60",
    "engine_restarts_total": "0x20 1x40",
    "last_verification_passed": "1x60",
    "memory_available_bytes": "5e10x60",
    "disk_free_ratio": "0.5x60",
    "gpu_temperature_celsius": "80x60",
    "gpu_clock_hertz": "2e8x60",
    "gpu_busy_ratio": "0x60",
    "certificate_expiry_timestamp_seconds": "9e6x60",
    "usage_requests_total": "0+10x60",
    "usage_errors_total": "0+1x60",
}
FAULTS = [
    (None, {}),
    (None, {"healthy": "0x60", "verified": "0x60", "paused": "1x60"}),
    ("SparkUnreachable", {"up": "0x60"}),
    ("SparkUnreachable", {"readings_timestamp_seconds": "0x60"}),
    ("SparkDown", {"healthy": "0x60", "verified": "0x60"}),
    ("SparkCrashLoop", {"engine_restarts_total": "0x20 1 2 3x40"}),
    ("SparkUnverified", {"verified": "0x60", "healthy": "1x60"}),
    ("SparkVerificationFailed", {"last_verification_passed": "0x60"}),
    ("SparkMemoryLow", {"memory_available_bytes": "4e9x60"}),
    ("SparkDiskNearlyFull", {"disk_free_ratio": "0.04x60"}),
    ("SparkGpuHot", {"gpu_temperature_celsius": "92x60"}),
    ("SparkGpuClockStuck", {"gpu_busy_ratio": "0.96x60"}),
    (None, {"gpu_busy_ratio": "0.96x60", "gpu_clock_limit_hertz": "2.1e8x60"}),
    ("SparkGpuClockStuck", {"gpu_busy_ratio": "0.96x60", "gpu_clock_limit_hertz": "2.2e9x60"}),
    ("SparkCertificateNearItsEnd", {"certificate_expiry_timestamp_seconds": "86400x60"}),
    ("SparkRequestsFail", {"usage_errors_total": "0+9x60"}),
]


def test_further_servers_have_a_label_and_usage_is_by_name_and_by_model():
    assert {
        "sparkwright_healthy 1.0",
        'sparkwright_healthy{server="small"} 0.0',
        "sparkwright_engine_restarts_total 0.0",
        'sparkwright_engine_restarts_total{server="small"} 2.0',
        r'sparkwright_usage_requests_total{name="Zoë \"Z\" \\"} 5',
        r'sparkwright_model_requests_total{model="a \"b\""} 4',
    } <= set(PAGE.splitlines())


def test_the_rules_and_the_manual_name_the_metrics_of_the_page():
    names = set(re.findall(r"^sparkwright_(\w+)", PAGE, re.MULTILINE))
    assert set(re.findall(r"sparkwright_(\w+)", RULES.read_text())) <= names
    assert names <= set(re.findall(r"`(\w+)`", (KIT / "docs/alerts.md").read_text()))
    assert {alert for alert, _ in FAULTS} == {None, *re.findall(r"alert: (\w+)", RULES.read_text())}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("44, 11.17, 208, 0\n", Gpu(44, 11.17, 208, 0)),
        ("44, [N/A], 208, 0", Gpu(44, None, 208, 0)),
        ("No devices", None),
    ],
)
def test_nvidia_smis_answer(answer, expected):
    assert gpu.parse(answer) == expected


@pytest.mark.slow
def test_promtool_accepts_the_page():
    promtool("check", "metrics", stdin=PAGE)


@pytest.mark.slow
def test_each_rule_fires_for_its_fault_alone(tmp_path):
    def case(alert, changed):
        series = [
            {"series": f'{"" if name == "up" else "sparkwright_"}{name}{{job="sparkwright"}}', "values": values}
            for name, values in (HEALTHY | changed).items()
        ]
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        checks = [{"expr": query, "eval_time": moment, "exp_samples": firing} for moment in ("30m", "40m")]
        return {"interval": "1m", "input_series": series, "promql_expr_test": checks}

    tests = {"rule_files": [str(RULES)], "tests": [case(*fault) for fault in FAULTS]}
    (tmp_path / "tests.yml").write_text(yaml.safe_dump(tests))
    promtool("test", "rules", tmp_path / "tests.yml")
