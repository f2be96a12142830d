"""What `ansible-inventory --list` says of a host, we say too. Each seed draws one inventory."""

import json
import random
import subprocess

import pytest
import yaml

from sparkwright import inventory
from sparkwright.purpose import Purpose
from tests.support.box import BIN
from tests.support.inventories import VAULT_PASSWORD, encrypted, write

pytestmark = pytest.mark.slow
GROUPS = ["lab", "sparks", "a", "Z", "rack_1", "b", "web"]  # a group's children come after it
PATTERNS = ["one", "two.lan", "n[01:03]", "n02", "m[a:c]", "r[8:12:2]-[x:y]", "192.0.2.[1:2]", "p:2201", "q[0:1]:2202"]
PATTERNS += ["s[:1]", "p:2203", "fe80::1", "[fe80::2]:2204"]
SETTINGS = ["spark_port", "spark_max_num_seqs", "spark_start_timeout", "spark_served_model_name"]
CONNECTION = {"ansible_host": "ssh_hostname", "ansible_user": "ssh_user", "ansible_port": "ssh_port"}
PLACES = ["", ".yml", ".yaml", ".json", "/a.yml", "/b", "/a/z.yaml", "/main/deep/c.json", "/B.yml"]
PLACES += ["/.hidden.yml", "/old.yml~", "/notes.txt", "/d.d/e.yml", ".yml.bak"]  # which Ansible passes over


def draw_variables(chance):
    values = {
        "spark_port": chance.randrange(1024, 65536),
        "spark_max_num_seqs": chance.randrange(1, 1025),
        "spark_start_timeout": chance.randrange(1, 9999),
        "spark_served_model_name": f"a model #{chance.randrange(999)}",
        "ansible_host": f"host{chance.randrange(999)}.lan",
        "ansible_user": f"user{chance.randrange(999)}",
        "ansible_port": chance.randrange(1, 65536),
        "spark_id": chance.randrange(9),
        "ssh_public_keys": "{{ lookup('file', 'absent') }}",
    }
    return dict(chance.sample(sorted(values.items()), chance.randrange(4)))


def draw_groups(chance):
    groups = {}
    for name in chance.sample(["all", *GROUPS], 6):
        below = GROUPS[GROUPS.index(name) + 1 :] if name in GROUPS else GROUPS
        priority = {"ansible_group_priority": chance.randrange(3)} if chance.random() < 0.3 else {}
        groups[name] = {
            "hosts": {pattern: draw_variables(chance) for pattern in chance.sample(PATTERNS, chance.randrange(4))},
            "vars": draw_variables(chance) | priority,
            "children": {child: None for child in below if chance.random() < 0.25},
        }
    return groups


def as_ini(groups):
    lines = [f"[{name}]" for name in GROUPS]
    for name, group in groups.items():
        lines += [f"[{name}]  # hosts"]
        lines += [" ".join([host, *(f'{k}="{v}"' for k, v in own.items())]) for host, own in group["hosts"].items()]
        lines += [f"[{name}:vars]", *(f"{key} = {value}" for key, value in group["vars"].items())]
        lines += [f"[{name}:children]", *group["children"]]
    return "\n".join(lines)


def draw_files(chance):
    files = {"first.yml": "sparks: {hosts: {one: }}", "vault.example.yml": "spark_port: 1", "README.md": "[sparks]\nx"}
    for name in chance.sample(["hosts", "hosts.ini", "10.yml", "more/b.yaml", "c.json", "lab.hosts"], 2):
        groups = draw_groups(chance)
        if name.endswith(".json"):
            files[name] = json.dumps(groups, indent="\t")
        elif name.endswith("ml") or (name == "hosts" and chance.random() < 0.5):
            files[name] = yaml.safe_dump(groups, sort_keys=False)
        else:
            files[name] = as_ini(groups)
    owners = [f"group_vars/{name}" for name in ["all", *GROUPS]]
    for owner in [*owners, *(f"host_vars/{name}" for name in ["one", "two.lan", "n02", "mb", "p"])]:
        places = chance.sample(PLACES, chance.randrange(4))
        for place in places:
            if place or not any(other.startswith("/") for other in places):
                text = (json.dumps if place.endswith("json") else yaml.safe_dump)(draw_variables(chance))
                files[owner + place] = encrypted(text) if chance.random() < 0.1 else text
    return files


def members(listed, group):
    own = listed.get(group, {})
    return set(own.get("hosts", [])).union(*(members(listed, child) for child in own.get("children", [])))


@pytest.mark.parametrize("seed", range(8))
def test_we_say_what_ansible_says(tmp_path, monkeypatch, seed):
    folder = write(tmp_path / "inventory", draw_files(random.Random(seed)))
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", str(write(tmp_path, {"password": VAULT_PASSWORD}) / "password"))
    monkeypatch.setenv("ANSIBLE_HOME", str(tmp_path / "home"))
    command = [BIN / "ansible-inventory", "--list", "-i", folder]
    listed = json.loads(subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout)

    targets = inventory.load(folder, purpose=Purpose.USE)
    defaults = inventory.make_target("any", [], [], {}, tmp_path).settings.public()
    assert {each.name for each in targets} == members(listed, "sparks")
    for target in targets:
        theirs, ours = listed["_meta"]["hostvars"].get(target.name, {}), target.settings.public()
        assert set(target.groups) == {group for group in ["all", *GROUPS] if target.name in members(listed, group)}
        assert target.connection == {CONNECTION[name]: theirs[name] for name in CONNECTION if name in theirs}
        assert {name: ours[name] for name in SETTINGS} == {name: (defaults | theirs)[name] for name in SETTINGS}
