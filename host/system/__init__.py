"""The operating system: systemd, the firewall, and readings of the machine."""
