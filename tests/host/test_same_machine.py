import yaml


def test_a_machine_that_is_listed_under_two_addresses_is_refused(new_box):
    box = new_box("twice")
    hosts_file = box.inventory / "hosts.yml"
    tree = yaml.safe_load(hosts_file.read_text())
    hosts = tree["sparks"]["hosts"]
    hosts["again"] = hosts[box.guest.name] | {"ansible_host": "localhost", "ansible_host_key_checking": False}
    hosts_file.write_text(yaml.safe_dump(tree, sort_keys=False))
    box.sparkwright("plan").exits(1, f"This is the same machine as {box.guest.name}")
