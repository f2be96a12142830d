"""An inventory that the owner wrote for Ansible: what we do not use cannot stop us. None of this needs Ansible."""

import json
import subprocess
import sys

import pytest

from sparkwright import inventory
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose
from sparkwright.ssh import options
from tests.support.inventories import write

HOSTS = "sparks:\n  hosts:\n    one:\n"
VAULT = "$ANSIBLE_VAULT;1.1;AES256\n3132\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ansible", None)  # as if it were not installed

    def write_and_load(files, purpose=Purpose.DEPLOY, **overrides):
        return inventory.load(write(tmp_path, {"hosts.yml": HOSTS} | files), overrides, purpose)

    return write_and_load


def test_folders_within_folders_are_read(load):
    (one,) = load({"host_vars/one/main/address.yml": "ansible_host: 192.0.2.7"})
    assert one.connection == {"ssh_hostname": "192.0.2.7"}


def test_json_as_programs_write_it(load):
    text = json.dumps({"spark_served_model_name": "café \N{ROCKET}"}, indent="\t")
    assert load({"host_vars/one.json": text})[0].settings.served_model_name == "café \N{ROCKET}"


def test_ranges_and_ports(load):
    targets = load({"hosts.yml": "sparks:\n hosts:\n  spark[09:10]:2222:\nweb:\n hosts:\n  www[a:z]:"})
    assert {each.name: each.connection["ssh_port"] for each in targets} == {"spark09": 2222, "spark10": 2222}


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("vault.example.yml", "spark_hf_token: changeme", "it defines no group of hosts"),
        ("site.yml", "- hosts: sparks", "it defines no group of hosts"),
        ("cloud.yml", "plugin: aws_ec2", "the kit runs none"),
        ("web.yml", "web:\n hosts:\n  - www", "web.yml:2: hosts: expected `name:` lines"),
        ("web.yml", "web:\n hosts:\n  www[9:1]:", "from low to high"),
        ("web.yml", "web:\n\thosts:", "web.yml:2: not valid YAML"),
        ("web.ini", "[web]\nwww", "pip install 'ansible-core"),
        ("staging/group_vars/all.yml", "", "an inventory of its own"),
        ("group_vars/all/vault.yml", VAULT, "pip install 'ansible-core"),
        ("group_vars/all.yml", "spark_id: 1\nspark_link_mtu: '{{ a | b }}'", "all.yml:1), spark_link_mtu ("),
        ("group_vars/all.yml", "ssh_file_transfer_protocol: scp", "ssh_file_transfer_protocol is ignored"),
        ("group_vars/all.yml", "ansible_connection: docker", "ansible_connection is ignored"),
    ],
)
def test_what_we_do_not_use_gets_one_line_of_warning(load, capsys, name, text, warning):
    assert [each.name for each in load({name: text})] == ["one"]
    (line,) = capsys.readouterr().err.splitlines()
    assert warning in line


def test_what_is_plainly_not_ours_gets_none(load, capsys):
    theirs = 'a: 1\na: 2\nssh_banner: \'{{ lookup("file", "x") }}\'\nb: !vault x'
    load({"group_vars/all.yml": theirs, "README": "Our lab", "locks/a.txt": "", "bundle/config.json": "{}"})
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"more.yml": "gpus:\n\thosts: {one: {ansible_host: a}}"}, "more.yml:2: not valid YAML"),
        ({"more.ini": "[sparks]\ntwo"}, "more.ini: this is INI, and Ansible is needed.*pip install"),
        ({"group_vars/all/v": VAULT, "host_vars/one": "ansible_user: '{{ me }}'"}, "me is not set. If it is in .*/v,"),
    ],
)
def test_what_could_change_our_hosts_does_stop_us(load, files, message):
    with pytest.raises(BadInput, match=message):
        load(files)


def test_an_unknown_name_on_the_command_line_is_refused(load):
    with pytest.raises(BadInput, match="--data: spark_id: no such setting"):
        load({}, spark_id=1)


def test_where_ansibles_order_surprises_it_is_said(load, capsys):
    files = {"hosts.yml": HOSTS + "  vars: {spark_port: 8001}", "group_vars/all/a.yml": "spark_port: 8002"}
    assert load(files | {"group_vars/all.yml": "spark_port: 8003"})[0].settings.port == 8002
    shadowed, overruled = capsys.readouterr().err.splitlines()
    assert "all.yml is ignored" in shadowed and "hosts.yml:4: spark_port is ignored" in overruled


def test_without_a_group_sparks_the_choice_is_said(load, capsys):
    others = "sw: {ansible_connection: ansible.netcommon.network_cli}, pc: {ansible_connection: winrm}"
    hosts = "all: {hosts: {box: , " + others + "}}"
    routers = "routers: {hosts: {gateway: {ansible_network_os: routeros}}}"
    assert [each.name for each in load({"hosts.yml": f"{hosts}\n{routers}"})] == ["box"]
    (line,) = capsys.readouterr().err.splitlines()
    assert "takes these for Sparks: box." in line and "left out: sw, pc, gateway." in line


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("\"{{ lookup('env', 'NAME') }}\"", "a{{b}}"),
        ("'{{ lab.names[1] }}-{{ inventory_hostname }}'", "y-one"),
        ("'{{ indirect }}'", "x"),
        ("\"{{ absent | default('z') }}\"", "z"),
        ("\"{{ lookup('env', 'NOT_EXPORTED') | default(indirect, true) }}\"", "x"),
        ("'{{ absent | default(omit) }}'", "unsloth/Qwen3.8-27B-NVFP4"),
        ("!unsafe '{{ lab }}'", "{{ lab }}"),
    ],
)
def test_references_are_resolved(load, monkeypatch, text, value):
    monkeypatch.setenv("NAME", "a{{b}}")
    theirs = "lab: {names: [x, y], other: '{{ 1 + 1 }}'}\nindirect: '{{ lab.names.0 }}'"
    (one,) = load({"group_vars/all.yml": theirs, "host_vars/one.yml": f"spark_served_model_name: {text}"})
    assert one.settings.served_model_name == value


def test_references_cannot_grow_without_end(load):
    doubling = "".join(f"a{n}: '{{{{ a{n + 1} }}}}{{{{ a{n + 1} }}}}'\n" for n in range(30))
    with pytest.raises(BadInput, match="too large"):
        load({"group_vars/all.yml": f"{doubling}a30: {'x' * 999}\nspark_served_model_name: '{{{{ a0 }}}}'"})


def test_in_an_emergency_an_unset_token_is_only_a_warning(load):
    files = {"host_vars/one.yml": "spark_hf_token: '{{ gone }}'\nuser: me\nansible_user: '{{ user }}'"}
    assert load(files, Purpose.RESCUE)[0].connection == {"ssh_user": "me"}


def test_no_code_of_the_inventory_is_run(load, tmp_path, capsys):
    touch = f"touch {tmp_path}/ran"
    write(tmp_path, {"dynamic": f"#!/bin/sh\n{touch}\n"}).joinpath("dynamic").chmod(0o755)
    load({"group_vars/all.yml": f"ansible_ssh_common_args: -o ProxyCommand='{touch}'"})
    assert "the kit runs none" in capsys.readouterr().err
    with pytest.raises(BadInput, match="resolves only"):
        load({"group_vars/all.yml": f"spark_hf_token: \"{{{{ lookup('pipe', '{touch}') }}}}\""})
    assert not (tmp_path / "ran").exists()


def test_ssh_arguments_are_passed_on_behind_the_variables(load):
    variables = "ansible_ssh_extra_args: -p23\nansible_ssh_common_args: -C -o 'ProxyCommand nc %h 22'\nansible_port: 2"
    (target,) = load({"host_vars/one.yml": variables})
    assert list(options.of(target.connection)) == ["-p", "2", "-C", "-o", "ProxyCommand nc %h 22", "-p23"]


def test_ssh_itself_lets_the_variables_win_over_the_arguments(load, tmp_path):
    write(tmp_path, {".ours": "HostName ours.example", ".theirs": "HostName theirs.example"})
    variables = f"ssh_config_file: {tmp_path}/.ours\nansible_user: me\nansible_port: 2\n"
    (target,) = load({"host_vars/one.yml": f"{variables}ansible_ssh_common_args: -F {tmp_path}/.theirs -l you -p 3"})
    said = subprocess.check_output(["ssh", "-G", "-T", *options.of(target.connection), "one"], text=True)
    assert {"hostname ours.example", "user me", "port 2"} <= set(said.splitlines())
