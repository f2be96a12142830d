"""--limit chooses the hosts that Ansible would, and refuses what Ansible would only warn of."""

import json
import subprocess
import sys

import pytest

from sparkwright import inventory
from sparkwright.errors import BadInput

HOSTS = """
sparks: {hosts: {spark1: , spark2: , atom: , here: {ansible_connection: local}, "fe80::1": }}
rack_a: {hosts: {spark1: , atom: }}
rack_b: {hosts: {spark2: }}
"""
AS_IN_ANSIBLE = {
    "spark1": "spark1",
    "here": "here",
    "all": "spark1 spark2 atom here fe80::1",
    "atom,spark1": "spark1 atom",
    " atom , spark1 ,": "spark1 atom",
    "atom:rack_b": "spark2 atom",
    "sparks:!spark2": "spark1 atom here fe80::1",
    "!rack_a:!here": "spark2 fe80::1",
    "!spark1:rack_a": "atom",
    "rack_a:&*1": "spark1",
    "rack_*": "spark1 spark2 atom",
    "all:!*k_b": "spark1 atom here fe80::1",
    "~spark[12]": "spark1 spark2",
    "sparks[0]": "spark1",
    "sparks[-1]": "fe80::1",
    "sparks[1:2]:here": "spark2 atom here",
    "sparks[3:]": "here fe80::1",
    "fe80::1": "fe80::1",
    "rack_b,fe80::1": "spark2 fe80::1",
}
OUR_OWN = {"@local": "here", "spark[12]": "spark1 spark2", "a*": "atom", "!fe80::1": "spark1 spark2 atom here"}
OUR_OWN |= {"spark*": "spark1 spark2"}  # Ansible would add the whole group `sparks`
ASK_ANSIBLE = """
import json, sys
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
init_plugin_loader()
hosts = InventoryManager(DataLoader(), [sys.argv[1]])
print(json.dumps({pattern: [host.name for host in hosts.get_hosts(pattern)] for pattern in sys.argv[2:]}))
"""


@pytest.fixture
def chosen(load):
    targets = load({"hosts.yml": HOSTS})
    return lambda *patterns: " ".join(each.listed_as for each in inventory.select(targets, patterns))


def test_each_pattern_chooses_its_hosts_in_the_inventorys_order(chosen):
    assert {pattern: chosen(pattern) for pattern in AS_IN_ANSIBLE | OUR_OWN} == AS_IN_ANSIBLE | OUR_OWN
    assert (chosen(), chosen("rack_a", "rack_b", "!atom")) == (chosen("all"), "spark1 spark2")


@pytest.mark.slow
def test_ansible_chooses_the_same(chosen, tmp_path):
    command = [sys.executable, "-c", ASK_ANSIBLE, tmp_path / "hosts.yml", *AS_IN_ANSIBLE]
    theirs = json.loads(subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout)
    assert {each: set(theirs[each]) for each in theirs} == {each: set(chosen(each).split()) for each in AS_IN_ANSIBLE}


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("sparks:!sprak2", "--limit sprak2 matches no host. There are: spark1, spark2, atom, here, fe80::1."),
        ("sparks[9]", "matches no host"),
        ("sparks:!", "matches no host"),
        ("rack_a:&rack_b", "leaves no host"),
        ("!all", "leaves no host"),
        ("!spark*", "leaves no host"),
        ("", "is empty"),
        (" , ", "is empty"),
        ("~(", "is not a regular expression"),
    ],
)
def test_a_pattern_that_chooses_nothing_never_means_every_host(chosen, pattern, message):
    with pytest.raises(BadInput, match=message):
        chosen(pattern)
