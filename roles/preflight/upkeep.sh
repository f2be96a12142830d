# More readings, which only `doctor` takes: they stop no deploy, and apt's would slow each one down.

probe upgrades "apt-get --simulate dist-upgrade | grep '^Inst '" 60
glance reboot_required '[ ! -e /run/reboot-required ] || { echo yes; sort -u /run/reboot-required.pkgs 2>/dev/null; }'
ota=/opt/nvidia/spark-ota-check/check_ota_status.py
[ ! -e $ota ] || probe torn "python3 $ota torn-score 2>/dev/null" 60
glance default_links "ip -oneline route show default | sed -n 's/.* dev \([^ ]*\).*/\1/p' | sort -u"
probe power_saving 'cd /sys/class/net; for link in *; do
    [ -d "$link/wireless" ] && { iw dev "$link" get power_save || iwconfig "$link"; } 2>/dev/null |
        grep -qE "Power (save: |Management:)on" && echo "$link"
done'
glance killers "ps -eo comm= | grep -xE 'earlyoom|nohang|oomd|systemd-oomd'"
probe oomd_watches 'systemctl show --value -p ManagedOOMSwap,ManagedOOMMemoryPressure -- -.slice system.slice'
