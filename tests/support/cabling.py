"""Hosts on one switch, each with netplan and an interface that has no address, as Sparks are before `spark_link`."""

from contextlib import contextmanager

from tests.support import fleet

# `netplan apply` needs udev to answer. With no rules, it touches no device that a guest shares with this machine.
INSTALL = """
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq install --no-install-recommends netplan.io iputils-ping {more}
rm /usr/lib/udev/rules.d/*
for unit in systemd-udevd.service systemd-udevd-control.socket; do
    mkdir /etc/systemd/system/$unit.d
    printf '[Unit]\\nConditionPathIsReadWrite=\\n' >/etc/systemd/system/$unit.d/guest.conf
done
systemctl daemon-reload
systemctl start systemd-udevd-control.socket systemd-udevd.service
"""
# As on DGX OS, but it leaves the guest's own way out alone.
NETWORK_MANAGER = """
mkdir -p /etc/netplan /etc/NetworkManager/conf.d
printf '[main]\\ndns=none\\nno-auto-default=*\\n' >/etc/NetworkManager/conf.d/guest.conf
(umask 077; printf 'network:\\n  version: 2\\n  renderer: NetworkManager\\n' >/etc/netplan/00-installer-config.yaml)
"""


def install_netplan(box, network_manager=False, more=""):
    """Without NetworkManager, netplan renders for systemd-networkd."""
    if network_manager:
        box.sh(NETWORK_MANAGER)
    box.sh(INSTALL.format(more=f"{more} {'network-manager' * network_manager}"))
    if network_manager:
        box.sh("systemctl start NetworkManager")


class Switch(fleet.Switch):
    def plug(self, box):
        """Returns the box's setting. Call it again after `boot`: the setting stays the same."""
        self._cables += 1
        address, port = self.addresses.setdefault(box, f"10.99.0.{self._cables}"), f"cable{self._cables}"
        fleet.ip(self._pid, f"link add {port} mtu 9000 type veth peer link0 mtu 1500 netns {box.guest.pid}")
        fleet.ip(self._pid, f"link set {port} master switch up")
        if box.guest.ssh("test -e /usr/sbin/netplan").returncode:
            install_netplan(box)
        return {"spark_link": {"link0": f"{address}/24"}}


@contextmanager
def switch():
    with fleet.switch() as plain:
        yield Switch(plain._pid)
