"""Which words `ssh` finds for a connection that ends early depends on the timing. These are OpenSSH 9.2's."""

import pytest

from sparkwright.ssh import remedies


@pytest.mark.parametrize(
    "said",
    [
        "banner exchange: Connection to UNKNOWN port 65535: Broken pipe",
        "kex_exchange_identification: Connection closed by remote host\nConnection closed by UNKNOWN port 65535",
        "kex_exchange_identification: read: Connection reset by peer\nConnection reset by 127.0.0.1 port 22",
        "ssh: connect to host 127.0.0.1 port 22: Connection reset by peer",
        "ssh_dispatch_run_fatal: Connection to UNKNOWN port 65535: Broken pipe",
        "Connection closed by UNKNOWN port 65535",
        "Connection reset by 127.0.0.1 port 22",
    ],
)
def test_a_connection_that_ends_before_the_login_has_one_remedy_whenever_it_ends(said):
    assert remedies.explained(said).endswith(f"{said.splitlines()[-1]}. {remedies.NO_SSH_THERE}")


def test_a_connection_that_is_never_made_asks_whether_the_box_is_on():
    assert "the box is on" in remedies.explained("ssh: connect to host 127.0.0.1 port 22: Connection refused")
