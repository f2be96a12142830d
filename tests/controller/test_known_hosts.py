import paramiko
import pytest
from pyinfra.connectors.sshuserclient import client

from sparkwright.pyinfra_patches import ssh

pytestmark = pytest.mark.slow


def test_a_first_connection_has_nothing_to_complain_of_and_can_save_its_key(tmp_path, caplog):
    ssh.install()
    assert not client.get_host_keys((str(tmp_path / ".ssh/known_hosts"),))
    assert not caplog.records and (tmp_path / ".ssh").is_dir()


@pytest.mark.parametrize("odd", ["@cert-authority *.lan ssh-ed25519 AAAA", "cut ssh-ed25519 AAAAC", "# caf\xe9"])
def test_the_keys_below_an_odd_line_are_still_held_to(tmp_path, caplog, odd):
    ssh.install()
    key = paramiko.ECDSAKey.generate()
    (tmp_path / "known").write_bytes(f"{odd}\nspark {key.get_name()} {key.get_base64()}\n".encode("latin-1"))
    assert client.get_host_keys((str(tmp_path / "known"),)).check("spark", key)
    assert "Failed to load" not in caplog.text
