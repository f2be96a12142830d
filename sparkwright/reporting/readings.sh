
# More readings, for `sparkwright report`. They need no supervisor, since that may be what is broken.
log='journalctl --unit=sparkwright-* --no-hostname --quiet --no-pager --lines=5000'
var=/var/lib/sparkwright

glance hostname 'cat /proc/sys/kernel/hostname'
probe accounts 'getent passwd | awk -F: "\$3 >= 1000 && \$3 < 65534 {print \$1, \$5}"'
probe packages "dpkg-query -Wf '\${db:Status-Status} \${Package} \${Version}\n' 'linux-image-[0-9]*' 'nvidia-driver-*' \
    'nvidia-spark-*' 'cuda-toolkit-[0-9]*-[0-9]' haproxy systemd python3 libc6 2>/dev/null | sed -n 's/^installed //p'"
glance free 'free -g'
probe log "set -f; $log" 60
bwrap=/opt/sparkwright/bin/bwrap; [ -e $bwrap ] || bwrap=bwrap
probe sandbox "runuser -u sparkwright -- $bwrap --unshare-all --ro-bind / / true && echo It works."
reports="ls -t $var/reports/2*.json $var/verifications/*/report.json $var/servers/*/reports/2*.json"
glance failed_report "$reports 2>/dev/null | xargs -r grep -l '^ *\"passed\": false' | head -n 1 | xargs -r cat"
for check in speed vision long_context; do
    glance "with_$check" "ls -t $var/verifications/*/report.json 2>/dev/null |
        xargs -r grep -l '\"name\": \"$check\"' | head -n 1 | xargs -r cat"
done
glance update "cat $var/update/update.json 2>/dev/null || true"
