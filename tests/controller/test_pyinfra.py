"""Each way in which plain pyinfra would crash, or exit 0 having deployed nothing. Nothing here changes a host."""

import json
import signal
import subprocess

import psutil
import pytest

from sparkwright import KIT
from tests.support.box import BIN, Run, until
from tests.support.vllm import free_port

pytestmark = pytest.mark.slow
FAILING_DEPLOY = """
from pyinfra.operations import python
python.call(lambda state, host: False)
"""


@pytest.fixture
def unreachable(tmp_path):
    (tmp_path / "hosts.yml").write_text(
        f"sparks: {{hosts: {{one: {{ansible_host: 127.0.0.1, ansible_port: {free_port()}}}}}}}"
    )
    return tmp_path


def pyinfra(*arguments, stdin=""):
    return Run([BIN / "pyinfra", *arguments], stdin=stdin)


def test_the_starter_inventory_says_where_to_add_a_host():
    pyinfra(KIT / "files/starter", "deploy.py").exits(2, "hosts.yml: there are no hosts")


def test_a_mistyped_inventory_is_not_taken_for_a_host():
    pyinfra("inventroy", "deploy.py").exits(2, "no such inventory")


def test_choosing_no_host_is_an_error(unreachable):
    pyinfra(unreachable, "deploy.py", "--limit", "two").exits(2, "matches no host")
    pyinfra(unreachable, "deploy.py", "--exclude", "one").exits(2, "leaves no host")


def test_data_is_validated_before_connecting(unreachable):
    output = pyinfra(unreachable, "deploy.py", "--data", "spark_vllm_version=3.10").exits(2, "--data", "in quotes")
    assert "Connecting" not in output
    pyinfra(unreachable, "deploy.py", "--data", "spark_port").exits(2, "KEY=VALUE")


def test_plan_takes_data_as_deploy_does(unreachable):
    plan = [BIN / "sparkwright", "plan", "-i", unreachable, "--data"]
    Run([*plan, "spark_vllm_version=3.10"]).exits(2, "--data: spark_vllm_version", "in quotes")
    Run([*plan, "spark_port"]).exits(2, "KEY=VALUE")


def test_a_machine_with_no_ssh_is_told(unreachable, monkeypatch):
    monkeypatch.setenv("PATH", str(BIN))
    Run([BIN / "sparkwright", "status", "-i", unreachable]).exits(1, "Install OpenSSH")


def test_an_unreachable_host_fails(unreachable):
    pyinfra(unreachable, "deploy.py", "-y", "--limit", "sparks").exits(1, "Could not connect")
    Run([BIN / "sparkwright", "status", "-i", unreachable]).exits(1, "Check that the box is on")
    printed = subprocess.run([BIN / "sparkwright", "status", "--json", "-i", unreachable], capture_output=True).stdout
    assert json.loads(printed)["one"]["healthy"] is False


def test_a_proxy_command_gets_the_address_and_says_why_it_failed(unreachable):
    # The inner shell keeps its output open while it speaks. Once that closes, ssh may end the proxy unheard.
    proxy = 'sh -c "echo No way to %h >&2"'
    (unreachable / "group_vars").mkdir()
    (unreachable / "group_vars/all").write_text(f"ansible_ssh_common_args: -o 'ProxyCommand={proxy}'")
    output = Run([BIN / "sparkwright", "status", "-i", unreachable]).exits(1, "No way to 127.0.0.1", "jump host")
    assert "Traceback" not in output


def test_a_failure_or_a_refused_prompt_never_exits_0(tmp_path):
    (tmp_path / "failing.py").write_text(FAILING_DEPLOY)
    pyinfra("@local", tmp_path / "failing.py", "-y", "--no-wait").exits(1)
    pyinfra("@local", tmp_path / "failing.py", stdin="no\n").exits(1, "Stopped, as asked")
    pyinfra("@local", tmp_path / "failing.py").exits(2, "Add -y")


def test_a_serial_operation_takes_the_hosts_as_listed():
    names = [f"@local/{number}" for number in range(20)]
    script = f"""
from pyinfra.api import Config, Inventory, State
from pyinfra.api.connect import connect_all
from pyinfra.api.operation import add_op
from pyinfra.api.operations import run_ops
from pyinfra.connectors.local import LocalConnector
from pyinfra.operations import python
from sparkwright.pyinfra_patches.order import keep_order

LocalConnector.make_names_data = lambda number: [(f"@local/{{number}}", {{}}, [])]
state = State(Inventory(({names}, {{}})), Config())
connect_all(state)
keep_order(state.inventory)
add_op(state, python.call, lambda state, host: print(host.name), _serial=True)
run_ops(state)
"""
    assert Run([BIN / "python", "-c", script]).exits(0).split() == names


def test_ctrl_c_while_pyinfra_loads_gives_no_traceback(unreachable):
    run = Run([BIN / "sparkwright", "deploy", "-i", unreachable])
    process = psutil.Process(run.process.pid)
    # pyinfra loads it, by way of paramiko.
    until(lambda: any("/bcrypt/" in each.path for each in process.memory_maps()), every=0.005)
    run.process.send_signal(signal.SIGINT)
    run.exits(130, "Interrupted", "Nothing was changed")


def test_a_failure_ends_on_its_cause_and_remedy(unreachable):
    (line,) = Run([BIN / "sparkwright", "deploy", "-i", unreachable]).exits(1).splitlines()
    assert line.startswith("one: FAILED. Could not connect") and line.endswith("ansible_port.")
    Run([BIN / "sparkwright", "deploy", "-v", "-i", unreachable]).exits(1, "--> Connecting to hosts")


def test_with_several_hosts_the_failures_follow_the_table(unreachable):
    hosts = unreachable / "hosts.yml"
    hosts.write_text(hosts.read_text().replace("one: {", "two: {ansible_host: 127.0.0.1, ansible_port: 1}, one: {"))
    hosts.write_text(hosts.read_text().replace("port: 1}", f"port: {free_port()}}}"))
    lines = Run([BIN / "sparkwright", "deploy", "-i", unreachable]).exits(1).splitlines()
    assert [line.partition(" ")[0] for line in lines] == ["Host", "two", "one", "", "two:", "one:"]
