"""What the real Ansible reads for us: INI and vaults."""

import json
import subprocess
import textwrap

import pytest

from sparkwright import inventory
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose
from tests.support.box import BIN, Run
from tests.support.inventories import VAULT_PASSWORD, encrypted, write
from tests.support.vllm import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "inventory/hosts.ini": f"[sparks]\none ansible_host=127.0.0.1 ansible_port={free_port()}\n",
        "inventory/group_vars/all/vault.yml": encrypted("vault_token: hf_SECRET\nspark_port: 8007"),
        "inventory/group_vars/all/main.yml": "spark_hf_token: '{{ vault_token }}'",
        "password": VAULT_PASSWORD + "\n",
    }
    return write(tmp_path, files)


def test_ini_as_windows_saves_it_and_its_mistakes(tmp_path):
    def load(line):
        return inventory.load(write(tmp_path, {"hosts": f"[sparks]\r\n{line}\r\n".encode("utf-8-sig")}))

    assert load("one ansible_password=1234")[0].connection == {"ssh_password": "1234"}
    with pytest.raises(BadInput, match="hosts:2: spark_port: it must be"):
        load("one spark_port=80")
    with pytest.raises(BadInput, match="hosts:2: Ansible cannot read this line") as error:
        load("one ansible_password=a SECRET")
    assert "SECRET" not in str(error.value)


def test_the_password_file_of_ansible_cfg_opens_files_and_single_values(repository):
    inline = "ansible_become_password: !vault |\n" + textwrap.indent(encrypted("a{{b"), "  ")
    write(repository, {"ansible.cfg": "[defaults]\nvault_password_file = password", "inventory/host_vars/one": inline})
    (one,) = inventory.load(repository / "inventory")
    assert (one.settings.hf_token.get_secret_value(), one.connection["sudo_password"]) == ("hf_SECRET", "a{{b")


def test_the_prompt(repository):
    command = [BIN / "sparkwright", "settings", "--json", "--ask-vault-pass"]
    done = subprocess.run(command, input=VAULT_PASSWORD, text=True, capture_output=True, start_new_session=True)
    assert json.loads(done.stdout)["one"]["spark_port"] == 8007
    assert "SECRET" not in done.stdout + done.stderr and VAULT_PASSWORD not in done.stdout + done.stderr


def test_the_password_reaches_a_deploy_under_gevent(repository):
    options = ["-i", repository / "inventory", "--vault-password-file", repository / "password"]
    assert "SECRET" not in Run([BIN / "sparkwright", "deploy", *options]).exits(1, "Could not connect")


def test_without_a_password_only_a_value_that_we_need_stops_us(repository, capsys):
    with pytest.raises(BadInput, match=r"main.yml:1: spark_hf_token: the variable vault_token .*vault.yml"):
        inventory.load(repository / "inventory")
    assert inventory.load(repository / "inventory", {"spark_hf_token": "x"})[0].settings.port == 8000
    assert "vault.yml: it is encrypted, and there is no vault password" in capsys.readouterr().err


def test_a_wrong_password_stops_a_deploy_but_not_a_rescue(repository, monkeypatch):
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", str(write(repository, {"wrong": "no"}) / "wrong"))
    with pytest.raises(BadInput, match="does not open it"):
        inventory.load(repository / "inventory")
    assert inventory.load(repository / "inventory", purpose=Purpose.RESCUE)[0].name == "one"


@pytest.mark.parametrize("line", ["ansible_password: a{{SECRET}}", "ansible_password: 'SECRET", "spark_port: SECRET"])
def test_a_mistake_in_a_vault_does_not_show_its_text(repository, monkeypatch, line):
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", "password")
    with pytest.raises(BadInput, match=r"host_vars/one:1: ") as error:
        inventory.load(write(repository / "inventory", {"host_vars/one": encrypted(line)}))
    assert "SECRET" not in str(error.value)


def test_a_password_program_runs_only_when_the_user_names_it(repository, monkeypatch, capsys):
    files = {"ansible.cfg": "[defaults]\nvault_password_file = get", "get": "#!/bin/sh\ntouch ran; cat password"}
    write(repository, files).joinpath("get").chmod(0o755)
    inventory.load(repository / "inventory", purpose=Purpose.RESCUE)
    assert "only if you name it yourself" in capsys.readouterr().err and not (repository / "ran").exists()
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", "get")
    assert inventory.load(repository / "inventory")[0].settings.port == 8007
