"""What of the inventory reaches the user's own pyinfra code."""

import pytest

from sparkwright import inventory
from sparkwright.errors import Failure
from sparkwright.remote import connections
from tests.support.box import BIN, Run

HOSTS = """
all:
  vars: {motd: "Welcome to {{ inventory_hostname }}", editors: [vim], _sudo: true, ansible_become_password: hunter2}
  children:
    sparks: {hosts: {one: {editors: [nano], spark_hf_token: hf_hunter2, broken: "{{ nowhere }}"}}}
    upstairs: {hosts: {one: }}
"""


@pytest.fixture
def host(tmp_path):
    (tmp_path / "hosts.yml").write_text(HOSTS)
    (tmp_path / "own_roles").mkdir()
    (tmp_path / "own_roles/notes.yml").write_text("sparks: {hosts: {not-a-host: }}")
    (only,) = connections.to_pyinfra(inventory.load(tmp_path))
    return only


def test_variables_and_groups_are_those_of_the_inventory(host):
    assert (host.data.motd, host.data.editors, host.data.get("unset", 3)) == ("Welcome to one", ["nano"], 3)
    assert host.groups == ["all", "sparks", "upstairs"]


def test_secrets_of_the_kit_and_arguments_of_pyinfra_are_withheld(host):
    assert "hunter2" not in repr(host.data.dict()) and host.data.get("_sudo") is None


def test_a_variable_that_cannot_be_resolved_stops_only_who_reads_it(host):
    assert "motd" in host.data.dict()
    with pytest.raises(Failure, match=r"hosts.yml:5: broken: the variable nowhere is not set"):
        host.data.get("broken")


@pytest.mark.slow
def test_pyinfra_reads_the_inventory_after_init_and_the_users_modules_are_their_own(tmp_path):
    Run([BIN / "sparkwright", "init", tmp_path, "--host", "@local"]).exits(0)
    (tmp_path / "inventory/group_vars/sparks.yml").write_text("motd: Hello")
    with (tmp_path / "config.py").open("a") as config:
        config.write("WHOSE = 'my config'")
    (tmp_path / "roles").mkdir()
    (tmp_path / "roles/base.py").write_text("WHOSE = 'my role'")
    (tmp_path / "prints.py").write_text(
        "from sparkwright.roles import base as ours\nimport config\nfrom pyinfra import host\nfrom roles import base\n"
        "print(host.data.motd, config.WHOSE, base.WHOSE, ours.apply.__name__, sep=', ')"
    )
    Run([BIN / "pyinfra", "-y", "inventory", "prints.py"], cwd=tmp_path).exits(0, "Hello, my config, my role, apply")


@pytest.mark.slow
def test_init_leaves_the_users_files_alone(tmp_path):
    for name in ("config.py", "deploy.py"):
        (tmp_path / name).write_text("# mine")
    Run([BIN / "sparkwright", "init", tmp_path]).exits(0, "config.py is left as it is", "roles.configure_pyinfra()")
    assert {(tmp_path / name).read_text() for name in ("config.py", "deploy.py")} == {"# mine"}
