# Reads the machine and judges nothing. Writes no file. Each reading follows a line "@@ NAME".

# nvidia-smi can hang where no signal reaches it, so the reader gives up rather than waiting for it to die.
probe() {
    printf '\n@@ %s\n' "$1"
    (timeout -s KILL 12 sh -c "$2" </dev/null 2>&1 &) 2>/dev/null | timeout 10 cat || printf '\n(no answer)\n'
}
export LC_ALL=C
query='nvidia-smi --format=csv,noheader'

probe architecture 'uname -m'
probe kernel 'uname -r'
probe boot_id 'cat /proc/sys/kernel/random/boot_id' # not the machine id, which clones of one disk image share
probe os '. /etc/os-release; echo "$PRETTY_NAME"'
probe os_id '. /etc/os-release; echo "$ID-$VERSION_ID"'
probe current 'readlink /opt/sparkwright/current'
probe generation 'cat /opt/sparkwright/supervisor.pyz.new/generation'
probe dgx_release 'grep -sE "^DGX_(SWBUILD|OTA)_VERSION=" /etc/dgx-release' # named keys only: it holds the serial
probe meminfo 'cat /proc/meminfo'
probe disks 'df -B1 --output=source,avail /opt /var/lib | tail -n 2'
probe runtimes 'grep -ls lock /opt/sparkwright/runtimes/*/sparkwright.json'
probe downloaded 'du -sb /var/lib/sparkwright/checkpoints/* 2>/dev/null'
probe listeners 'ss -Hltnp'
probe engine_pids 'cat /sys/fs/cgroup/system.slice/sparkwright-vllm.service/cgroup.procs 2>/dev/null'
probe front_pids 'cd /sys/fs/cgroup/system.slice; cat sparkwright-https.service/cgroup.procs sparkwright-metrics.service/cgroup.procs 2>/dev/null'
grep -qs '^ENABLED=yes' /etc/ufw/ufw.conf && probe ufw 'ufw status verbose'
probe activating 'systemctl is-active sparkwright-activate.service'
probe driver_loaded 'cat /sys/module/nvidia/version 2>/dev/null'
probe driver_installed 'modinfo -F version nvidia 2>/dev/null'
probe nvcc '/usr/local/cuda/bin/nvcc --version'
probe links 'ibdev2netdev 2>/dev/null'
probe gpu "$query --query-gpu=name,compute_cap,driver_version,memory.total"
command -v nvidia-smi >/dev/null || exit 0
probe xids 'journalctl -k -b --no-pager -g Xid | grep -oE "Xid [^ ]*: [0-9]+" | tail -n 20'
probe gpu_processes "$query --query-compute-apps=pid,process_name,used_memory"
probe gpu_load "for _ in 1 2 3; do $query --query-gpu=utilization.gpu,clocks.sm,power.draw; sleep 0.2; done"
