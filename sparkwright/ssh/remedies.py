"""What to do about each reason that `ssh` gives for not getting in."""

LAST_LINES = 3
NO_SSH_THERE = "Check ansible_host and ansible_port, and that the jump host, if there is one, lets you in."
BAD_OPTION = "Correct that in ~/.ssh/config, or in ansible_ssh_common_args."
# The first that `ssh` has said counts.
REMEDIES = {
    "IDENTIFICATION HAS CHANGED": "If the box was reinstalled, remove its old key with `ssh-keygen -R`.",
    "Host key verification failed": "Connect once with `ssh`, to accept the host's key.",
    "Could not resolve": "Correct ansible_host, or add the name to ~/.ssh/config.",
    "not accessible": "Correct ansible_ssh_private_key_file, or run this as the user who owns that file.",
    "UNPROTECTED PRIVATE KEY": "Make the key private with `chmod 600`.",
    "Too many authentication": "Name the key, and set `IdentitiesOnly yes` for this host in ~/.ssh/config.",
    "Permission denied": "Check ansible_user, and the key or password. Where nobody can type one, "
    "put your key on the host with `ssh-copy-id`, or set ansible_password.",
    "Cannot execute command-line": "ansible_ssh_common_args and its kin take only options, such as -o ProxyJump=HOST.",
    "usage: ssh": BAD_OPTION,
    "onfiguration option": BAD_OPTION,
    "command-line": BAD_OPTION,
    "config file": "Correct ssh_config_file, or -F in ansible_ssh_common_args.",
    "Connection closed": NO_SSH_THERE,
    "Connection reset": NO_SSH_THERE,
    "Broken pipe": NO_SSH_THERE,
    "kex_exchange_identification": NO_SSH_THERE,
    "during banner exchange": NO_SSH_THERE,
    "": "Check that the box is on, and ansible_host and ansible_port.",
}


def explained(said: str) -> str:
    """The last lines of `ssh`, and a remedy."""
    lines = [line.strip() for line in said.partition("usage: ssh")[0].splitlines() if line.strip("@ \r")]
    reason = " ".join(f"{line.rstrip('.')}." for line in lines[-LAST_LINES:]) or "ssh gave no reason."
    return f"Could not connect. {reason} {next(remedy for sign, remedy in REMEDIES.items() if sign in said)}"
