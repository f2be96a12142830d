# Puts the door's new files in place and has HAProxy take them up, or leaves all as it was.
# Each line of standard input is a file's mode, path and base64. $gone, $ports and $may_start are set before.
set -eu
before=$run/door.before
mkdir -p -m 755 "$run" "$door"
rm -rf "$before"; cp -a "$door" "$before"

refuse() {
    find "$door" -type f -delete; cp -a "$before/." "$door"; rm -r "$before"
    echo "$1 The door is as it was." >&2; exit 1
}
processes() { cat "/sys/fs/cgroup/system.slice/$unit/cgroup.procs"; }
has_reloaded() {
    processes | grep -qvxF "$old_processes" || return 1
    for port in $ports; do ss -Hltnp "sport = $port" | grep -q '"haproxy"' || return 1; done
}

while read -r mode path content; do
    (umask 077; printf %s "$content" | base64 -d >"$path.new")
    chgrp haproxy "$path.new"; chmod "$mode" "$path.new"; sync "$path.new"; mv "$path.new" "$path"
done
rm -f $gone

if [ ! -e "$door/servers.cfg" ] && [ ! -e "$door/router.cfg" ]; then
    systemctl disable --now --quiet "$unit"; rm -r "$door" "$before"; exit
fi
complaint=$(haproxy -c -f "$door" 2>&1) || refuse "HAProxy refuses its files: $complaint"
if systemctl is-active --quiet "$unit"; then
    old_processes=$(processes); tries=0
    systemctl reload "$unit"
    until has_reloaded; do
        [ $((tries += 1)) -lt 100 ] || refuse "HAProxy cannot listen on port $ports. See \`journalctl -u $unit\`."
        sleep 0.1
    done
elif [ "$may_start" ]; then
    systemctl restart "$unit" 2>/dev/null || refuse "HAProxy does not start. See \`journalctl -u $unit\`."
fi
systemctl enable --quiet "$unit"
for file in "$door"/*.pem; do grep -qF "$file" "$door"/*.cfg || rm -f "$file"; done
rm -r "$before"
