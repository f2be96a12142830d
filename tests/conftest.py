import os
import signal

import pytest

# These start first in `make faults`, so that no worker is left alone with one at the end.
LONG_FILES = {"test_cluster", "test_fleet", "test_offline", "test_soak", "test_spark_costume", "test_tuning"}


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would each command that a test starts and then interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups, and before -m selects
def pytest_collection_modifyitems(items):
    """Tests that share a host or a server stay in one worker: a file of tests/host, or any other folder."""
    items.sort(key=lambda item: item.path.stem not in LONG_FILES)
    for item in items:
        on_host = item.path.parent.name == "host"
        item.add_marker(pytest.mark.xdist_group(item.path.stem if on_host else item.path.parent.name))
        if on_host:
            item.add_marker(pytest.mark.host)
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr[2]}"
    return report
