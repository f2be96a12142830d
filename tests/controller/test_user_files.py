"""Every file that a user names has one limit and one encoding, and those that the kit writes are replaced whole."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

from sparkwright import inventory, user_files
from sparkwright.errors import BadInput

HOSTS = "sparks: {hosts: {one: }}\n"


def with_little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ("spark_template: /dev/zero", ["settings"]),
        ("spark_ca_bundle: /dev/zero", ["settings"]),
        ("{spark_tls_certificate: /dev/zero, spark_tls_key: /dev/zero}", ["settings"]),
        ("", ["template", "render", "/dev/zero"]),
        ("", ["template", "render", "-"]),
    ],
)
def test_an_endless_file_is_refused_at_the_limit(tmp_path, variables, words):
    (tmp_path / "inventory/group_vars").mkdir(parents=True)
    (tmp_path / "inventory/hosts.yml").write_text(HOSTS)
    (tmp_path / "inventory/group_vars/all.yml").write_text(variables)
    with Path("/dev/zero").open("rb") as endless:
        command = [sys.executable, "-m", "sparkwright", *words]
        ran = subprocess.run(command, cwd=tmp_path, stdin=endless, capture_output=True, preexec_fn=with_little_memory)
    assert ran.returncode == 2 and b"larger than 64 MiB" in ran.stderr and b"Traceback" not in ran.stderr


@pytest.mark.parametrize(
    "name", ["hosts.yml", "group_vars/all.yml", "spark_keys.txt", "mine.jinja", "recipes/team.yml"]
)
def test_a_file_in_another_encoding_gets_the_one_message(tmp_path, name):
    files = {"hosts.yml": HOSTS, "group_vars/all.yml": "{spark_template: mine.jinja, spark_recipe: team}"}
    files |= {"spark_keys.txt": "# nobody", "mine.jinja": "", "recipes/team.yml": "builds_on: qwen3.8"}
    for each, text in files.items():
        (tmp_path / each).parent.mkdir(exist_ok=True)
        (tmp_path / each).write_text(text, "utf-16" if each == name else "utf-8-sig")
    with pytest.raises(BadInput, match=rf"{name}: not readable as text\. Save it as UTF-8\.$"):
        inventory.load(tmp_path)


def test_hosts_in_another_encoding_are_not_passed_over_in_silence(tmp_path, capsys):
    (tmp_path / "hosts.yml").write_text(HOSTS)
    (tmp_path / "east").write_text("sparks: {hosts: {two: }}", "utf-16")
    (tmp_path / "rack.png").write_bytes(b"\x89PNG")
    inventory.load(tmp_path)
    said = capsys.readouterr().err
    assert "east: not readable as text" in said and "rack" not in said


def test_a_file_keeps_its_permissions_and_survives_a_failed_write(tmp_path):
    user_files.write(path := tmp_path / "secrets.yml", "old", 0o600)
    user_files.write(path, "new")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            user_files.write(path, bytes(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (path.read_text(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ("new", 0o600, [path])
