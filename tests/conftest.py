import os
import signal

import pytest

from tests.support.vllm import NEWEST, OLDEST

# These groups start first, so that no worker is left alone with a long one at the end.
LONGEST_FIRST = f"""
    host/test_soak host/test_tuning host/test_cluster host/test_offline host/test_several_models host/test_bad_releases
    host/test_unattended host/test_door host/test_spark_costume host/test_changing_recipes host/test_power_cuts
    host/test_first_deploy host/test_fleet host/test_upgrades host/test_daily_use host/test_healing host/test_watching
    guard/{NEWEST} guard/{OLDEST} host/test_lab host/test_hub twin checks controller
""".split()


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would each command that a test starts and then interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups, and before -m selects
def pytest_collection_modifyitems(items):
    places = {group: place for place, group in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(group_of(item), len(places)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
        if item.path.parent.name == "host":
            item.add_marker(pytest.mark.host)
            item.add_marker(pytest.mark.slow)


def group_of(item):
    """Tests that share a host or a server stay in one worker."""
    folder = item.path.parent.name
    if folder == "guard" and "server" in item.fixturenames:
        return f"guard/{item.callspec.params['server']}"
    return f"{folder}/{item.path.stem}" if folder in ("guard", "host") else folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr[2]}"
    return report
