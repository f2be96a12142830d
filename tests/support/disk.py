"""A disk that can be filled, in place of a disposable host's /var/lib/sparkwright."""

from contextlib import contextmanager

from host.contract import paths

SMALL, REAL = "/run/small-disk", "/run/real-disk"
ROOM = "3g"  # it takes memory only for what is written
COPY = "tar -C {} --exclude ./uv-cache --exclude ./checkpoints -c . | tar -C {} -x"


class SmallDisk:
    def __init__(self, box):
        self._box = box

    def fill(self):
        used = self._box.sh(f"df --output=used -k {paths.VAR} | tail -n 1")
        self._box.sh(f"mount -o remount,size={int(used) + 256}k {SMALL}; cat /dev/zero >{SMALL}/filler || true")

    def free(self):
        self._box.sh(f"mount -o remount,size={ROOM} {SMALL}; rm -f {SMALL}/filler")


@contextmanager
def small_disk(box):
    """What was written to it is carried back at the end, under the state's own lock."""
    box.sh(
        f"mkdir -p {SMALL} {REAL}; mount -t tmpfs -o size={ROOM},mode=755 small {SMALL};"
        f"mount --bind --make-private {paths.VAR} {REAL}; {COPY.format(REAL, SMALL)}; mount --bind {SMALL} {paths.VAR}"
    )
    disk = SmallDisk(box)
    yield disk
    disk.free()
    box.sh(f"flock {paths.VAR} sh -ec '{COPY.format(SMALL, REAL)}; umount -l {paths.VAR}'; umount -l {REAL} {SMALL}")
