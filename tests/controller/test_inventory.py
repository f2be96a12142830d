"""What an inventory comes to, and the commands that write and show one."""

import json
import subprocess

import pytest

from sparkwright import KIT
from sparkwright.release import serve
from tests.controller.conftest import HOSTS
from tests.support.box import BIN

DEFAULT_REVISION = "f0b7c9e722f5565102fff8481c99e4d86ae099c7"


def test_defaults(load):
    (one,) = load({})
    settings = one.settings.public()
    assert one.connection == {"ssh_hostname": "192.0.2.10"}
    assert settings["spark_model"] == settings["spark_served_model_name"] == "unsloth/Qwen3.8-27B-NVFP4"
    assert settings["spark_model_revision"] == DEFAULT_REVISION
    assert (settings["spark_bind"], settings["spark_port"], settings["spark_memory_fraction"]) == (
        "127.0.0.1",
        8000,
        0.5,
    )
    assert settings["spark_thinking_budget"] == {"low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768}


def test_another_model_does_not_inherit_the_pin(load):
    assert load({}, spark_model="Qwen/Other")[0].settings.model_revision == "main"


@pytest.mark.parametrize("winner", range(7))
def test_precedence(load, winner):
    port = [f"spark_port: {9000 + rank}" if rank <= winner else "" for rank in range(6)]
    files = {
        "hosts.yml": f"all:\n vars: {{{port[0]}}}\n children:\n  sparks:\n   children:\n    a:\n     hosts:\n"
        f"      one: {{{port[4]}}}",
        "group_vars/all.yml": port[1],
        "group_vars/sparks/ports.yaml": port[2],
        "group_vars/a": port[3],
        "host_vars/one.yml": port[5],
    }
    assert load(files, **({"spark_port": 9006} if winner == 6 else {}))[0].settings.port == 9000 + winner


def test_only_the_sparks_of_a_shared_inventory_are_deployed_to(load):
    assert [each.name for each in load({"web.yml": "web:\n hosts:\n  www:\n   spark_nonsense: 1"})] == ["one"]


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfspark_port: 8001\r\nspark_reasoning_effort: low\r\nspark_public_metrics: true\r\n",
        b"spark_port: 8001\rspark_reasoning_effort: low\rspark_public_metrics: true\r",
        "---\nspark_port: '8001'\nspark_reasoning_effort: ' LOW'\nspark_public_metrics: yes\nspark_model:\n",
        "x: &x {spark_port: 8001}\n<<: *x\nspark_reasoning_effort: low\nspark_public_metrics: 'yes'\n"
        "theirs: !vault abc\nalso: '{{ theirs }}'",
    ],
)
def test_files_as_people_save_them(load, text):
    settings = load({"group_vars/all.yml": text})[0].settings
    assert (settings.port, settings.reasoning_effort, settings.public_metrics) == (8001, "low", True)


def test_settings_command_masks_secrets(load, tmp_path):
    load(
        {"host_vars/one/a.yml": "spark_hf_token: SECRET\nspark_proxy: http://me:SECRET@p\nspark_extra_env: {A: SECRET}"}
    )
    (tmp_path / "host_vars/one/one.yaml").write_text("spark_extra_args: --hf-token SECRET --hf_token=SECRET --seed 1")
    done = subprocess.run([BIN / "sparkwright", "settings", "--json", "-i", tmp_path], text=True, capture_output=True)
    output = done.stdout
    assert "one.yaml:1: spark_extra_args holds a secret" in done.stderr and "SECRET" not in done.stderr
    assert "SECRET" not in output and json.loads(output)["one"]["spark_port"] == 8000


def test_settings_shows_the_line_that_a_host_would_run(load, tmp_path):
    secrets = "spark_extra_env: {A: SECRET}\nspark_extra_args: --hf-token SECRET --otlp=http://me:SECRET@traces"
    (one,) = load({"host_vars/one.yml": secrets})
    command = [BIN / "sparkwright", "settings", "--serve", "-i", tmp_path]
    text, as_json = (subprocess.check_output(command + flags, text=True) for flags in ([], ["--json"]))
    assert "SECRET" not in text + as_json and "--max-num-seqs 16" in text
    shown = json.loads(as_json)["one"]
    assert shown["arguments"][0].endswith(f"models--unsloth--Qwen3.8-27B-NVFP4/snapshots/{DEFAULT_REVISION}")
    assert shown["arguments"][1:-6] == serve.arguments(one.settings, "")[1:-2]
    assert shown["arguments"][-4:] == ["--host", "127.0.0.1", "--port", "28800"]
    assert shown["environment"].keys() == serve.environment(one.settings).keys()


@pytest.mark.parametrize("cluster", ["lab", "null"])
def test_a_clusters_line_has_a_real_flag_and_says_what_may_differ(tmp_path, cluster):
    (tmp_path / "hosts.yml").write_text(f"sparks: {{hosts: {{one: , two: }}, vars: {{spark_cluster: {cluster}}}}}")
    done = subprocess.run([BIN / "sparkwright", "settings", "--serve", "-i", tmp_path], text=True, capture_output=True)
    assert done.returncode == 0
    assert ("--tensor-parallel-size 2" in done.stdout) == ("pipeline" in done.stderr) == (cluster == "lab")


def test_init_writes_a_starter_and_overwrites_nothing(tmp_path):
    init = [BIN / "sparkwright", "init", tmp_path]
    subprocess.run(init, check=True)
    assert (
        subprocess.run(["diff", "-r", tmp_path / "inventory/group_vars", KIT / "files/starter/group_vars"]).returncode
        == 0
    )
    (tmp_path / "inventory/hosts.yml").write_text(HOSTS)
    assert subprocess.run(init).returncode == 2
    assert (tmp_path / "inventory/hosts.yml").read_text() == HOSTS
