# Reads the machine and judges nothing. Writes no file. Each reading follows a line "@@ NAME".

# For what cannot hang. A probe costs four more processes.
glance() {
    printf '\n@@ %s\n' "$1"
    (eval "$2") </dev/null 2>&1
}
# nvidia-smi can hang where no signal reaches it, so the reader gives up rather than waiting for it to die.
# It does so after 10 seconds, or as many as the third argument says.
probe() {
    printf '\n@@ %s\n' "$1"
    (timeout -s KILL $((${3:-10} + 2)) sh -c "$2" </dev/null 2>&1 &) 2>/dev/null | timeout "${3:-10}" cat || printf '\n(no answer)\n'
}
export LC_ALL=C
query='nvidia-smi --format=csv,noheader'

glance architecture 'uname -m'
glance kernel 'uname -r'
glance boot_options 'cat /proc/cmdline'
glance boot_id 'cat /proc/sys/kernel/random/boot_id' # not the machine id, which clones of one disk image share
glance os '. /etc/os-release; echo "$PRETTY_NAME"'
glance os_id '. /etc/os-release; echo "$ID-$VERSION_ID"'
glance current 'readlink /opt/sparkwright/current'
glance generation 'cat /opt/sparkwright/supervisor.pyz.new/generation'
glance dgx_release 'grep -sE "^DGX_(SWBUILD|OTA)_VERSION=" /etc/dgx-release' # named keys only: it holds the serial
glance meminfo 'cat /proc/meminfo'
probe disks 'df -B1 --output=source,avail /opt /var/lib | tail -n 2'
export MODELS_DIR # the caller sets it to spark_models_dir
[ -z "$MODELS_DIR" ] || probe models_disk 'until [ -e "$MODELS_DIR" ]; do MODELS_DIR=$(dirname "$MODELS_DIR"); done
    df -B1 --output=source,avail "$MODELS_DIR" | tail -n 1'
probe missing_models 'cd /var/lib/sparkwright 2>/dev/null && folder=$(readlink checkpoints) &&
    grep -qsxFe "$folder" models-folders && [ ! -e "$folder/.sparkwright-models" ] && echo "$folder"'
glance runtimes 'grep -ls lock /opt/sparkwright/runtimes/*/sparkwright.json'
probe downloaded 'du -sb /var/lib/sparkwright/checkpoints/* ${MODELS_DIR:+"$MODELS_DIR"/models--*} 2>/dev/null'
probe listeners 'ss -Hltnp'
glance engine_pids 'cat /sys/fs/cgroup/system.slice/sparkwright-vllm.service/cgroup.procs 2>/dev/null'
glance further_pids 'cat /sys/fs/cgroup/system.slice/sparkwright-vllm@*.service/cgroup.procs 2>/dev/null'
glance front_pids 'cd /sys/fs/cgroup/system.slice; for unit in door https router metrics; do cat sparkwright-$unit.service/cgroup.procs; done 2>/dev/null'
probe addresses 'ip -oneline address'
grep -qs '^ENABLED=yes' /etc/ufw/ufw.conf && probe ufw 'ufw status verbose'
probe activating 'systemctl is-active sparkwright-activate.service'
glance clock_limit 'cat /etc/sparkwright/gpu-clock-limit 2>/dev/null'
glance link_file 'cat /etc/netplan/60-sparkwright.yaml 2>/dev/null'
glance driver_loaded 'cat /sys/module/nvidia/version 2>/dev/null'
probe driver_installed 'modinfo -F version nvidia 2>/dev/null'
probe nvcc '/usr/local/cuda/bin/nvcc --version'
probe links 'ibdev2netdev 2>/dev/null'
probe gpu "$query --query-gpu=name,compute_cap,driver_version,memory.total"
if command -v nvidia-smi >/dev/null; then
    probe xids 'journalctl -k -b --no-pager -g Xid | grep -oE "Xid [^ ]*: [0-9]+" | tail -n 20'
    probe gpu_processes "$query --query-compute-apps=pid,process_name,used_memory"
    probe gpu_load "for _ in 1 2 3; do $query --query-gpu=utilization.gpu,clocks.sm,power.draw; sleep 0.2; done"
fi
