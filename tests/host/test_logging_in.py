"""If `ssh` gets in, so does the kit, and if not, the kit gives its reason. Against a real sshd, with no server."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

from host.contract import paths
from rehearsal import image, scene
from tests.support.box import BIN, Run, until
from tests.support.processes import process_lists
from tests.support.terminal import Terminal

PASSWORD, PASSPHRASE = "it's a \\$ecret ", "open sesame"
GOT_IN = "Nothing is deployed on this host"
ADDRESS = "HostName 127.0.0.1\nPort {port}\nUser lab\n"
KNOWN, KEY = "UserKnownHostsFile {folder}/known\n", "IdentityFile {folder}/key\n"
PLAIN = ADDRESS + KNOWN + KEY
NO_KEY = ADDRESS + KNOWN + "PubkeyAuthentication no\n"
UNKNOWN = ADDRESS + KEY + "UserKnownHostsFile {folder}/new\n"
GATE = "Host gate\n" + PLAIN + "Host spark\nHostName 127.0.0.1\nUser lab\nHostKeyAlias spark\n" + KNOWN + KEY
# Each configuration, and the remedy where `ssh` refuses.
CONFIGURATIONS = {
    "a quoted Include": ('Include "{folder}/Application Support/ssh_config"', None),
    "Match host=": ("Match host=other\nUser nobody\nMatch host=spark\n" + PLAIN, None),
    "Match exec": ('Match exec "test %n = spark"\n' + PLAIN, None),
    "the second IdentityFile": ("IdentityFile {folder}/stranger\n" + PLAIN, None),
    "an encrypted key in the agent": (ADDRESS + KNOWN + "IdentityFile {folder}/locked\nIdentityAgent {agent}", None),
    "a user's certificate": (ADDRESS + KNOWN + "IdentityFile {folder}/certified", None),
    "ProxyJump": (GATE + "ProxyJump gate", None),
    "ProxyCommand": (GATE + "ProxyCommand ssh -F {folder}/config -W %h:%p gate", None),
    "a master of the owner's": (PLAIN + "ControlMaster auto\nControlPath /tmp/owner-%C\nControlPersist 1", None),
    "a login that goes to the background": (PLAIN + "ForkAfterAuthentication yes", None),
    "a terminal for each login": (PLAIN + "RequestTTY force", None),
    "a new host key, accepted": (UNKNOWN + "StrictHostKeyChecking accept-new", None),
    "a new host key, strictly": (UNKNOWN + "StrictHostKeyChecking yes", "Connect once with `ssh`"),
    "a new host key, and nobody to ask": (UNKNOWN, "Connect once with `ssh`"),
    "a changed host key": ("UserKnownHostsFile {folder}/changed\n" + PLAIN, "If the box was reinstalled"),
    "a revoked host key": ("UserKnownHostsFile {folder}/revoked\n" + PLAIN, "Connect once with `ssh`"),
    "a stranger's key": (ADDRESS + KNOWN + "IdentityFile {folder}/stranger", "`ssh-copy-id`"),
    "an encrypted key, and nobody to ask": (ADDRESS + KNOWN + "IdentityFile {folder}/locked", "`ssh-copy-id`"),
    "a key that all can read": (ADDRESS + KNOWN + "IdentityFile {folder}/public", "chmod 600"),
    "a misspelt option": (PLAIN + "Usr lab", "Correct that in ~/.ssh/config"),
}
FILES = """
from pyinfra import host
from pyinfra.operations import files, server
from sparkwright.remote import connections

connections.prepare(host)
files.put("{folder}/bytes", "/root/it's here", _sudo=True)
files.put("{folder}/bytes", "/tmp/bytes")
files.get("/tmp/bytes", "{folder}/back")
server.shell("test -t 0", _get_pty=True)
server.shell("exit 255", _success_exit_codes=[255])
"""
HOLD_THE_LEASE = """
from pyinfra import host
from pyinfra.operations import server
from sparkwright import roles
from sparkwright.remote import connections

connections.prepare(host)
roles.base.take_lease()
server.shell("sleep {seconds}")
"""


@pytest.fixture(scope="module")
def bare(new_box):
    """Its user has a key, a password that sudo wants too, and a talkative .bashrc."""
    box = new_box("login")
    box.sh("chpasswd; echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab", f"lab:{PASSWORD}\n".encode())
    box.sudo_password = PASSWORD
    box.sh("echo PerSourcePenalties no >/etc/ssh/sshd_config.d/tests.conf; systemctl reload ssh")  # for the refusals
    box.sh("sed -i '1i echo Welcome >&2; printf Hello' /home/lab/.bashrc")
    return box


@pytest.fixture(scope="module")
def keys(bare, tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("stranger", "certified", "authority"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    subprocess.run(
        ["ssh-keygen", "-qs", "authority", "-I", "lab", "-n", "lab", "certified.pub"], cwd=folder, check=True
    )
    bare.sh("cat >>/home/lab/.ssh/authorized_keys", b"cert-authority " + (folder / "authority.pub").read_bytes())
    for name in ("key", "locked", "public"):
        shutil.copy(image.KEY, folder / name)
    (folder / "public").chmod(0o644)
    subprocess.run(["ssh-keygen", "-qp", "-P", "", "-N", PASSPHRASE, "-f", folder / "locked"], check=True)
    address, _, host_key = (bare.guest.folder / "known_hosts").read_text().partition(" ")
    (folder / "known").write_text(f"{address},spark {host_key}")
    (folder / "changed").write_text(f"{address} {(folder / 'stranger.pub').read_text()}")
    (folder / "revoked").write_text(f"{address} {host_key}@revoked * {host_key}")
    return folder


@pytest.fixture(scope="module")
def agent():
    path = f"/tmp/sparkwright-agent-{os.getpid()}"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as process:
        add = ["ssh-add", "-q", image.KEY]
        until(lambda: subprocess.run(add, env=os.environ | {"SSH_AUTH_SOCK": path}).returncode == 0, 10)
        yield path
        process.terminate()


@pytest.fixture
def owner(bare, keys, agent, tmp_path, monkeypatch):
    """Writes the owner's ssh configuration and inventory, and gives the command that then runs `status`."""
    for name in ("SSH_AUTH_SOCK", "SSH_ASKPASS", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    shutil.copytree(keys, tmp_path, dirs_exist_ok=True)
    values = {"folder": tmp_path, "port": bare.guest.port, "agent": agent}
    (tmp_path / "Application Support").mkdir()
    (tmp_path / "Application Support/ssh_config").write_text(f"Host spark\n{PLAIN}".format(**values))

    def configure(configuration, names=("spark",), **variables):
        (tmp_path / "config").write_text(configuration.format(**values) + "\n")
        variables = scene.settings() | {"ssh_config_file": str(tmp_path / "config")} | variables
        (tmp_path / "hosts.yml").write_text(
            yaml.safe_dump({"sparks": {"hosts": dict.fromkeys(names), "vars": variables}})
        )
        return [BIN / "sparkwright", "status", "-i", tmp_path / "hosts.yml"]

    return configure


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_ssh_and_the_kit_agree(owner, tmp_path, name):
    configuration, remedy = CONFIGURATIONS[name]
    output = Run(owner(configuration, ansible_become_password=PASSWORD)).exits(1, remedy or GOT_IN)
    (tmp_path / "new").unlink(missing_ok=True)
    ssh = Run(["ssh", "-F", tmp_path / "config", "spark", "true"])
    said = ssh.exits(255 if remedy else 0)
    assert "Welcome" not in output
    if remedy:
        assert said.splitlines()[-1].strip() in output


@pytest.mark.parametrize(
    ("configuration", "variables", "expected"),
    [
        (GATE, {"ansible_ssh_common_args": "-C -o 'ProxyJump gate' -o ControlPersist=60s"}, GOT_IN),
        (PLAIN, {"ansible_ssh_common_args": "elsewhere"}, "take only options"),
        (PLAIN, {"ansible_user": "nobody", "ansible_ssh_extra_args": "-l lab"}, "nobody@127.0.0.1: Permission denied"),
        (UNKNOWN, {"ansible_host_key_checking": False}, GOT_IN),
        (UNKNOWN, {"ssh_strict_host_key_checking": "accept-new"}, GOT_IN),
        (UNKNOWN + "StrictHostKeyChecking no", {"ssh_strict_host_key_checking": True}, "Host key verification failed"),
        (UNKNOWN, {"ansible_password": PASSWORD}, "Host key verification failed"),
        (ADDRESS + KNOWN + "IdentityAgent {agent}", {"ssh_allow_agent": False, "ssh_look_for_keys": False}, "denied"),
        (ADDRESS + KNOWN + "IdentityFile {folder}/locked", {"ssh_key_password": PASSPHRASE}, GOT_IN),
        (ADDRESS + KNOWN, {"ansible_ssh_private_key_file": "/no/key"}, "Correct ansible_ssh_private_key_file"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_the_connection_variables_keep_their_meaning(owner, configuration, variables, expected):
    Run(owner(configuration, ansible_become_password=PASSWORD, **variables)).exits(1, expected)


def test_ansible_password_works_unattended_and_shows_nowhere(owner):
    with process_lists() as commands:
        output = Run(owner(NO_KEY + "BatchMode yes", ansible_password=PASSWORD)).exits(1, GOT_IN)
    assert any("ControlMaster" in command for command in commands)
    assert "ecret " not in "\n".join([output, *commands])
    Run(owner(NO_KEY, ansible_password="wrong")).exits(1, "Permission denied", "`ssh-copy-id`")


def test_a_jump_host_is_not_given_the_hosts_password(owner):
    through_a_gate = "Host gate\n" + NO_KEY + GATE.partition(KEY)[2] + "ProxyJump gate"
    Run(owner(through_a_gate, ansible_password=PASSWORD)).exits(1, "lab@127.0.0.1: Permission denied")


def test_with_nobody_to_ask_no_password_is_tried(bare, owner, monkeypatch):
    monkeypatch.setenv("SSH_ASKPASS", "/bin/false")  # a desktop's, with no screen to show it on
    failures = "journalctl -u ssh | grep -c Failed || true"
    before = bare.sh(failures)
    Run(owner(NO_KEY)).exits(1, "Permission denied (publickey,password)", "`ssh-copy-id`")
    assert bare.sh(failures) == before


def test_each_host_asks_once_and_in_turn(owner, tmp_path):
    (tmp_path / "twice.py").write_text(
        "from pyinfra import host\nfrom sparkwright.remote import connections\nconnections.prepare(host)\n"
        "with connections.connected(connections.target_of(host)): print('in again:', host.name)"
    )
    owner(NO_KEY, names=("one", "two"))
    run = Terminal([BIN / "pyinfra", "-y", tmp_path / "hosts.yml", tmp_path / "twice.py"], cwd=scene.KIT)
    run.answer("] lab@127.0.0.1's password: ", f"{PASSWORD}\n").answer("] lab@127.0.0.1's password: ", f"{PASSWORD}\n")
    output = run.exits(0, "[one] lab@", "[two] lab@", "in again: one", "in again: two")
    assert output.count("password:") == 2 and "ecret" not in output


def test_a_new_host_key_and_a_slip_of_the_finger_are_asked_about_as_ssh_would(owner, tmp_path):
    run = Terminal(owner("UserKnownHostsFile {folder}/new\n" + NO_KEY)).answer("(yes/no", "yes\n")
    run.answer("password: ", "slip\n").answer("password: ", f"{PASSWORD}\n").exits(1, "try again", GOT_IN)
    assert "ssh-ed25519" in (tmp_path / "new").read_text()


def test_a_passphrase_is_asked_for_once_for_all_hosts(owner):
    locked = ADDRESS + KNOWN + "IdentityFile {folder}/locked"
    run = Terminal(owner(locked, names=("one", "two"), ansible_become_password=PASSWORD))
    assert run.answer("Enter passphrase", f"{PASSPHRASE}\n").exits(1).count(GOT_IN) == 2


def test_sudo_asks_again_after_a_slip(owner):
    run = Terminal(owner(PLAIN)).answer("sudo password: ", "slip\n")
    run.answer("did not work. sudo password: ", f"{PASSWORD}\n").exits(1, GOT_IN)


def test_where_pyinfra_logs_in_by_itself_a_strict_owner_is_told(owner, tmp_path):
    owner(f"Host spark\n{PLAIN}StrictHostKeyChecking yes")
    data = scene.settings() | {"ssh_config_file": str(tmp_path / "config")}
    (tmp_path / "hosts.py").write_text(f"sparks = [('spark', {data!r})]")
    (tmp_path / "own.py").write_text("from sparkwright import roles\nroles.deploy()")
    Run([BIN / "pyinfra", "--dry", "hosts.py", "own.py"], cwd=tmp_path).exits(1, "does not heed StrictHostKeyChecking")


def test_ctrl_c_at_a_question_leaves_the_terminal_as_it_was(owner):
    command = owner(NO_KEY)
    command[1] = "deploy"
    run = Terminal(command).answer("password: ", "\x03")
    run.exits(130, "Interrupted")
    assert run.echoes


def test_files_and_terminals_pass_whatever_the_login_prints(bare, owner, tmp_path):
    (tmp_path / "bytes").write_bytes(sent := bytes(range(256)) * 20_000)
    (tmp_path / "files.py").write_text(FILES.format(folder=tmp_path))
    owner(PLAIN, ansible_become_password=PASSWORD)
    Run([BIN / "pyinfra", "-y", tmp_path / "hosts.yml", tmp_path / "files.py"]).exits(0)
    bare.sh("cmp /tmp/bytes /root/it*here")
    assert (tmp_path / "back").read_bytes() == sent


def test_a_login_that_runs_no_command_is_told(bare, owner):
    forced = b'command="echo Log in as lab" ' + image.KEY.with_suffix(".pub").read_bytes()
    bare.sh("mkdir -p /root/.ssh; cat >/root/.ssh/authorized_keys", forced)
    Run(owner(PLAIN, ansible_user="root")).exits(1, "The host runs no command: Log in as lab")


def test_a_killed_controller_leaves_no_master_and_frees_the_lease(bare, owner, tmp_path):
    def hold(seconds):
        (tmp_path / "hold.py").write_text(HOLD_THE_LEASE.format(seconds=seconds))
        return Run([BIN / "pyinfra", "-y", tmp_path / "hosts.yml", tmp_path / "hold.py"])

    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    owner(PLAIN, ansible_become_password=PASSWORD)
    run = hold(600)
    until(lambda: "sleep" in bare.sh(f"test ! -e {paths.LEASE} || pgrep -lx sleep || true"), 60)
    children = psutil.Process(run.process.pid).children(recursive=True)
    (master,) = [each.cmdline() for each in children if each.name() == "ssh" and "-N" in each.cmdline()]
    hold(0).exits(1, "Another deploy is running")
    run.process.kill()
    until(lambda: all(map(is_gone, children)), 10)
    assert not Path(master[master.index("-S") + 1]).parent.exists()
    hold(0).exits(0)
