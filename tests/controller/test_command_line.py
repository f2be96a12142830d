import re
import shlex
import signal
import subprocess
import sys

import pytest
import yaml

from sparkwright import KIT, inventory
from sparkwright.cli import COMMANDS, make_parser
from tests.support.box import BIN, until

LOADED = """
import sys
from sparkwright import cli
try:
    cli.{}
finally:
    print("loaded:", *sorted({{"pyinfra", "paramiko", "gevent", "requests", "pydantic"}} & sys.modules.keys()))
"""


def sparkwright(*arguments):
    return subprocess.run([BIN / "sparkwright", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        make_parser([command]).parse_args([command, "--help"])
    assert re.search(rf"Example:.*sparkwright\s+{command}", capsys.readouterr().out, re.DOTALL)


def test_help_and_settings_load_nothing_slow(tmp_path):
    def loaded(call, *arguments):
        output = subprocess.run([sys.executable, "-c", LOADED.format(call), *arguments], capture_output=True, text=True)
        return output.stdout.splitlines()[-1]

    sparkwright("init", tmp_path, "--host", "spark1")
    assert loaded("make_parser(cli.COMMANDS)") == loaded("main()", "status", "--help") == "loaded:"
    assert loaded("main()", "settings", "-i", tmp_path / "inventory") == "loaded: pydantic"


def test_ctrl_c_while_waiting_for_a_host_gets_one_sentence(tmp_path):
    never_answers = f"-o ProxyCommand='sh -c \"touch {tmp_path}/called; cat >/dev/null\"' -o ConnectTimeout=600"
    hosts = {"one": {"ansible_ssh_common_args": never_answers}}
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump({"sparks": {"hosts": hosts}}))
    with subprocess.Popen(
        [BIN / "sparkwright", "logs", "-i", tmp_path],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    ) as run:
        until((tmp_path / "called").exists, 60)
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=60)[1]
    assert (run.returncode, said.strip()) == (130, "Interrupted. Work that a host had started goes on by itself.")


def test_windows_gets_one_line():
    on_windows = "import sys; sys.platform = 'win32'; import sparkwright.cli"
    result = subprocess.run([sys.executable, "-c", on_windows], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "WSL" in line


def test_help_groups_each_command_by_task_and_a_bare_call_prints_it_too():
    asked, bare = sparkwright("--help"), sparkwright()
    assert (asked.returncode, bare.returncode, bare.stdout) == (0, 2, asked.stdout)
    modules = [path.stem for path in (KIT / "sparkwright/commands").glob("[!_]*.py")]
    assert sorted(re.findall(r"^  (\w+)  +\w", asked.stdout, re.MULTILINE)) == sorted(modules)
    assert "\nShare:\n  keys " in asked.stdout and max(map(len, asked.stdout.splitlines())) <= 80


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("stauts", "Did you mean `sparkwright status`?"),
        ("Key add ann", "Did you mean `sparkwright keys`?"),
        ("xyzzy", "`sparkwright --help` lists them."),
        ("--limit a status", "Write the command first"),
    ],
)
def test_a_wrong_command_gets_one_line(words, remedy):
    result = sparkwright(*words.split())
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and remedy in line


def test_version():
    assert re.fullmatch(r"sparkwright \d+\.\d+\.\d+\n", sparkwright("--version").stdout)


@pytest.mark.parametrize(("words", "offered"), [("ver", "verify"), ("verify --new", "--new-baseline")])
def test_bash_completes(words, offered):
    script = sparkwright("completion", "bash").stdout
    typed = f"COMP_WORDS=(sparkwright {words}); COMP_CWORD={len(words.split())}; _shtab_sparkwright; echo $COMPREPLY"
    assert subprocess.run(["bash", "-c", f"{script}\n{typed}"], capture_output=True, text=True).stdout.split() == [
        offered
    ]


def test_every_command_in_the_manual_parses():
    pages = [KIT / "README.md", *(KIT / "docs").rglob("*.md")]
    blocks = [block for page in pages for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)]
    lines = re.findall(r"^sparkwright ([^#>|\n]*)", "\n".join(blocks), re.MULTILINE)
    assert len(lines) > 15
    parser = make_parser(COMMANDS)
    for line in lines:
        assert parser.parse_args(shlex.split(line)).command in COMMANDS


def test_bash_falls_back_on_file_names():
    script = sparkwright("completion", "bash").stdout
    registered = subprocess.run(["bash", "-c", f"{script}\ncomplete -p sparkwright"], capture_output=True, text=True)
    assert "-o default" in registered.stdout


@pytest.mark.parametrize("host", ["me@192.0.2.10", "192.0.2.10:2222"])
def test_init_takes_only_an_address(tmp_path, host):
    result = sparkwright("init", tmp_path, "--host", host)
    assert result.returncode == 2 and "give only the address" in result.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "name", "address"),
    [("--host 192.0.2.10", "spark1", "192.0.2.10"), ("--host a.lan --name b", "b", "a.lan"), ("--host a", "a", None)],
)
def test_init_names_the_host_and_shows_the_usual_settings(tmp_path, options, name, address):
    assert "\nspark_reasoning_effort: medium" in sparkwright("init", tmp_path, *options.split()).stdout
    (host,) = inventory.load(tmp_path / "inventory")
    assert (host.name, host.connection.get("ssh_hostname")) == (name, address)
    assert "secrets.yml" in (tmp_path / "inventory/.gitignore").read_text().splitlines()
