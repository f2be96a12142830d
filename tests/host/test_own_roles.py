"""The manual's own role, and own roles that go wrong, on a host that serves."""

import re

import pytest

from sparkwright import KIT
from tests.support.box import BIN, Run

EXAMPLE = re.search(r"```python\n(# inventory/own_roles.*?)```", (KIT / "docs/own-roles.md").read_text(), re.S)[1]
IMPORTS = "from pyinfra import host\nfrom pyinfra.operations import files, server\n"


def add_role(box, source, **variables):
    box.configure(**variables)
    (box.inventory / "own_roles").mkdir()
    (box.inventory / "own_roles/mine.py").write_text(source, "utf-8-sig", newline="\r\n")  # as Notepad saves it


def test_a_package_and_a_file_are_planned_and_deployed_by_either_command(box):
    engine = box.engine_start()
    add_role(box, EXAMPLE, lab_name="the east lab")
    box.sparkwright("plan").exits(0, "Run own_roles/mine.py | Install tree", "| Greet", "The engine keeps running.")
    assert box.sh("command -v tree || true") == ""

    output = box.sparkwright("deploy").exits(0, "own_roles/mine.py | Install tree", "sparkwright connect")
    assert "Nothing was changed" not in output and len(output.splitlines()) < 8, output
    assert box.sh("tree --version >/dev/null; cat /etc/motd") == f"{box.guest.name} belongs to the east lab."
    box.sparkwright("plan").exits(0, "Nothing to change")

    add_role(box, EXAMPLE, lab_name="the west lab")
    Run([BIN / "pyinfra", "-y", box.inventory, "deploy.py"]).exits(0)
    assert "west" in box.sh("cat /etc/motd") and box.engine_start() == engine


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("files.line(", "mine.py:3: SyntaxError"),
        ("print(host.data.nowhere)", "mine.py:3: AttributeError"),
        ("print(host.data.broken)", "broken: the variable nowhere is not set"),
        ("files.put('/no/such/file', '/tmp/file')", "No such file: /no/such/file"),
    ],
)
def test_a_mistake_is_named_by_plan_and_deploy(box, source, cause):
    add_role(box, IMPORTS + source, broken="{{ nowhere }}")
    box.sparkwright("plan").exits(1, cause)
    box.sparkwright("deploy").exits(1, cause)


def test_a_failed_command_ends_the_output_and_spares_the_server(box):
    engine = box.engine_start()
    add_role(box, IMPORTS + "server.shell('echo out of toner >&2; false', name='Print')", spark_max_num_seqs=3)
    output = box.sparkwright("deploy").exits(1)
    headline, cause, remedy = output.splitlines()[-3:]
    assert headline.endswith("FAILED. own_roles/mine.py | Print failed:") and cause == "  out of toner", output
    assert "deploy again" in remedy and "No hosts remaining" not in output and "executed 0" not in output
    assert box.engine_start() == engine
