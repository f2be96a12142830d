"""A mistake in an inventory is refused or warned of, with its file, line and remedy."""

import pytest

from sparkwright import inventory
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose
from tests.controller.conftest import HOSTS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spark_prot: 1", "spark_prot: no such setting. Did you mean spark_port"),
        ("spark_template_kwargs: {model_family: qwen38}", "set model_family to qwen3.8 or qwen3.6"),
        ("Spark_Port: 8001", "Spark_Port: no such setting. Did you mean spark_port"),
        ("spark_port: eighty", "spark_port: it must be a valid integer"),
        ("spark_port: 80", "spark_port: it must be greater than or equal to 1024"),
        ("spark_max_num_seqs: yes", "spark_max_num_seqs: write a number"),
        ("spark_memory_fraction: 50", "spark_memory_fraction: it must be less than 1"),
        ("spark_memory_fraction: .nan", "spark_memory_fraction: it must be"),
        ("spark_vllm_version: 0.27", "spark_vllm_version: this was read as a number"),
        ("spark_vllm_version: 0.99.0", "sparkwright lock 0.99.0"),
        ("spark_reasoning_effort: extreme", "'xhigh' or 'max'"),
        ("spark_thinking_budget: {meduim: 5}", "'low', 'medium', 'high' or 'xhigh'"),
        ("spark_thinking_budget: -2", "greater than or equal to -1"),
        ("spark_model: ~/models/qwen", "an absolute directory on the host"),
        ("spark_bind: localhost", "spark_bind: value is not a valid IPv4 or IPv6 address"),
        *(
            (f"spark_bind: {text}", "Write an address in quotes")
            for text in ("no", "off", "yes", "0", "!!binary AAAAAA==")
        ),
        ("spark_bind: 1:2:3:4:5", "Write it plainly, or in quotes"),
        ("spark_port: 07000", "a leading 0 or a colon"),
        ("spark_port: 80:00", "a leading 0 or a colon"),
        ("spark_repairs: no", "spark_repairs: it must be"),
        ("spark_template: ~nosuchuser/x", "no such user's home"),
        ("spark_gate: health, go", "spark_gate: name one or more of health"),
        ("spark_template: absent.jinja", "spark_template: name a UTF-8 file"),
        ("spark_template_kwargs: {reasoning_effort: low}", "set spark_reasoning_effort"),
        ("spark_tool_parser: none", "take tools out of spark_gate"),
        ("spark_extra_args: --port=9", "remove --port: set spark_port"),
        ("spark_extra_args: --gpu_memory_util 0.9", "set spark_memory_fraction"),
        ("spark_extra_args: --speculative-config.method x", "set spark_speculative_method"),
        ("spark_extra_args: --ssl-certfile cert.pem", "would never see it ready"),
        ("spark_extra_args: --ssl_key=key.pem", "remove --ssl-keyfile"),
        ("spark_extra_args: --async-scheduling", "corrupts answers"),
        ("spark_extra_args: --async_sched", "corrupts answers"),
        ("spark_speculative_tokens: 4", "set it to 3 or less, or spark_max_num_seqs to 1"),
        ("spark_repairs: rescue", "needs the budget repair"),
        ("spark_thinking_budget: -1", "take budget out of spark_gate"),
        ("spark_thinking_budget: {medium: -1}", "a limit at the effort medium"),
        ("spark_reasoning_parser: none", "the budget check needs one"),
        ("spark_extra_args: --kv-cache-memory-bytes 75G", "can freeze the box"),
        ("spark_extra_env: {VLLM_USE_V2_MODEL_RUNNER: 1}", "no thinking budget"),
        ("spark_model: '{{ model }}'", "the variable model is not set"),
        ("spark_model: {{ model }}", "needs quotes"),
        ('spark_hf_token: \'{{ lookup("env", "NOT_EXPORTED") }}\'', "variable NOT_EXPORTED is not set"),
        ("spark_model: '{{ spark_model }}'", "leads back to itself"),
        ("spark_port: '{{ 9 ** 9 ** 9 }}'", "resolves only"),
        ("spark_served_model_name: '{% if a %}b{% endif %}'", "resolves only"),
        ("spark_extra_env: {A: b, A: c}", "A is given twice"),
        *((f"spark_{typo}: a/b", "Did you mean spark_model") for typo in ("modle", "modal", "modell", "mdel")),
        ("ssh_forward_agent: sometimes", "write true or false"),
        ("ssh_connect_retries: many", "write a whole number"),
        ("ansible_ssh_extra_args: -o 'open", "as `ssh` takes them"),
        ("\tspark_port: 8001", "Replace the tab"),
        ("ansible_port: ssh", "write a port number"),
        ("ansible_become_password: 0123", "in quotes"),
    ],
)
def test_a_mistake_names_file_line_and_remedy(load, tmp_path, line, message):
    with pytest.raises(BadInput) as error:
        load({"group_vars/all.yml": f"other: 1\n{line}\n"})
    assert str(error.value).startswith(f"{tmp_path}/group_vars/all.yml:2: ")
    assert message in str(error.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"spark_extra_args": "--async-scheduling", "spark_prefix_caching": False},
        {"spark_speculative_tokens": 4, "spark_max_num_seqs": 1},
        {"spark_speculative_tokens": 8, "spark_speculative_method": "ngram"},
        {"spark_thinking_budget": {"xhigh": -1}},
        {"spark_thinking_budget": -1, "spark_repairs": "rescue", "spark_gate": "health,go_task"},
    ],
)
def test_the_remedies_work(load, settings):
    assert len(load({}, **settings)) == 1


def test_a_host_can_be_looked_at_with_settings_that_a_deploy_refuses(load, tmp_path):
    with pytest.raises(BadInput):
        load({"group_vars/all.yml": "spark_speculative_tokens: 4"})
    assert inventory.load(tmp_path, purpose=Purpose.USE)[0].settings.speculative_tokens == 4


def test_the_same_machine_twice_is_refused(load):
    twice = HOSTS + "    two:\n      ansible_host: 192.0.2.10\n"
    with pytest.raises(BadInput, match=r"hosts.yml:6: ansible_host: one and two are the same machine"):
        load({"hosts.yml": twice})
    assert len(load({"hosts.yml": twice + "      ansible_port: 2222\n"})) == 2


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ("", "hosts.yml: there are no hosts. Add your Spark there"),
        ("sparks:\n  hosts:\n    one:\n    one:\n", "hosts.yml:4: one: it is given twice"),
        ("sparks:\n  hosts:\n    one: {spark_port: 8001, spark_port: 8002}\n", "spark_port is given twice"),
        ("sparks:\n  hosts:\n    spark[4:1]:\n", "from low to high"),
        ("sparks:\n  hosts:\n    a[0:999][0:999][0:999]:\n", "more than 5,000 hosts"),
        ("sparks:\n  hosts: {one: }\n  children: {a: {children: {sparks: }}}\n", "hold each other"),
        ("plugin: aws_ec2\n", "the kit runs none"),
        ("sparks:\n  hosts:\n    - one\n", "not a list"),
        ("sparks:\n  one:\n", "only hosts, vars and children"),
        ("sparks:\n  hosts:\n    @local:\n", 'in quotes: "@local"'),
        ("sparks:\n  hosts:\n    one:\n    ansible_user: me\n", "Indent it under one"),
        ("sparks:\n  hosts:\n    one:\n    spark_port:\n", "spark_port: this is read as a host"),
        (BOMB, "with aliases expanded"),
        ("a: &a [*a]", "with aliases expanded"),
        (f"a: &a {'x' * 500_000}\nb: [{'*a,' * 9000}]", "MiB with aliases expanded"),
        ("a: !!bool maybe", "does not fit its YAML type"),
        ("[" * 2000, "nested more than"),
        ("#" * (1 << 20) + "\n", "larger than 1 MiB"),
        (b"sparks: caf\xe9\n", "Save it as UTF-8"),
        ("sparks: {hosts: {one: }}".encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_hosts_file_that_cannot_be_meant(load, hosts, message):
    with pytest.raises(BadInput, match=message):
        load({"hosts.yml": hosts})


@pytest.mark.parametrize(
    "line",
    [
        "spark_hf_token: 'hf_SECRET x'",
        "spark_proxy: me:SECRET@proxy",
        'spark_hf_token: "SECRET',
        "spark_extra_env: {HF_TOKEN=SECRET}",
        "spark_extra_env: {A=SECRET, A=SECRET}",
        "{spark_hf_token=SECRET}",
        "spark_extra_args: --hf-token SECRET 'open",
        *(f"ansible_become_password: {start}SECRET" for start in ("!", "*", "!!", "!x!", "*'")),
    ],
)
def test_errors_do_not_repeat_secrets(load, line):
    with pytest.raises(BadInput) as error:
        load({"group_vars/all.yml": line})
    assert "SECRET" not in str(error.value)


def test_a_variable_file_that_names_nothing_gets_a_warning(load, capsys):
    load(dict.fromkeys(["group_vars/spark.yml", "group_vars/sparks.yml", "host_vars/one/a.yml", "host_vars/two"], ""))
    groups, hosts = capsys.readouterr().err.splitlines()
    assert "spark.yml is ignored: no group has that name. There are: all, sparks." in groups
    assert "two is ignored: no host" in hosts


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("sparks_port: 8001", "sparks_port is ignored. Did you mean spark_port?"),
        ("sprak_port: 8001", "sprak_port is ignored. Did you mean spark_port?"),
        ("ansible_usr: me", "ansible_usr is ignored. Did you mean ansible_user?"),
        ("Ansible_Port: 22", "Ansible_Port is ignored. Did you mean ansible_port?"),
        (
            "spark_template_kwargs: {preserve_thinkng: false}",
            "spark_template_kwargs: preserve_thinkng is ignored. Did you mean preserve_thinking?",
        ),
    ],
)
def test_a_name_one_slip_from_ours_gets_one_warning_for_all_hosts(load, tmp_path, capsys, line, warning):
    assert len(load({"hosts.yml": HOSTS + "    two:\n", "group_vars/all.yml": line})) == 2
    assert capsys.readouterr().err == f"{tmp_path}/group_vars/all.yml:1: {warning}\n"


def test_other_tools_names_and_the_kwargs_of_a_users_template_get_none(load, capsys):
    theirs = "ansible_become ansible_become_user ansible_become_method ansible_timeout ansible_shell_type http_port"
    variables = "".join(f"{name}: x\n" for name in theirs.split())
    variables += "spark_template: own.jinja\nspark_template_kwargs: {model_family: mine, enable_thinkin: true}\n"
    targets = load({"hosts.yml": HOSTS + "    spark_2:\n", "group_vars/all.yml": variables, "own.jinja": "text"})
    assert [each.name for each in targets] == ["one", "spark_2"]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("text", ["spark_port:8001\n", "spark_bind: 0.0.0.0\nspark_port:8001\n"])
def test_a_missing_space_after_a_colon_is_named(load, text):
    with pytest.raises(BadInput, match=r"space after each colon|colon and then a space"):
        load({"group_vars/all.yml": text})


def test_the_folder_above_an_inventory_points_to_it(load):
    with pytest.raises(BadInput, match=r"Name .*/inventory"):
        load({"hosts.yml": "", "inventory/hosts.yml": HOSTS})
