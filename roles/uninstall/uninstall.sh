# Safe to run again after a break. Prints what it keeps; the variables come from __init__.py.
set -eu
export DEBIAN_FRONTEND=noninteractive LC_ALL=C
exec 3>&1 >/dev/null

systemctl stop 'sparkwright-*.timer' 'sparkwright-activate.*' 'sparkwright-cluster.*' # first, or they would start the rest again
systemctl stop 'sparkwright-*'
for unit in $enabled; do systemctl disable "$unit" 2>/dev/null || true; done
nft delete table inet sparkwright 2>/dev/null || true
[ ! -e "$profile" ] || apparmor_parser --remove "$profile" 2>/dev/null || true

rm -f $placed "$profile" "/var/lib/systemd/timers/stamp-$timer"
for file in $placed; do
    case $file in /etc/systemd/system/*.d/*) rmdir "${file%/*}" 2>/dev/null || true ;; esac
done
systemctl daemon-reload
systemctl reset-failed 'sparkwright-*'
if [ -e "$swappiness" ]; then
    sysctl -w "vm.swappiness=$(cat "$swappiness")" 2>/dev/null || true
    systemctl try-restart ssh.service # sessions survive
    rm "$swappiness"
fi
rm -rf $made
! getent passwd "$user" || userdel "$user"

# Of the packages that the kit added, those that nothing installed since depends on.
if [ -s "$added" ]; then
    dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | grep -Fxf "$added" >"$run/ours" || true
    marks="-o Dir::State::extended_states=$run/marks" # a copy, to try it without changing the real marks
    cp /var/lib/apt/extended_states "$run/marks" 2>/dev/null || true
    xargs -r apt-mark $marks auto <"$run/ours"
    apt-get $marks -o APT::AutoRemove::RecommendsImportant=false -o APT::AutoRemove::SuggestsImportant=false \
        --simulate autoremove | awk '/^Remv/ {print $2}' | grep -Fxf "$run/ours" >"$run/unused" || true
    if xargs -r apt-get --simulate purge <"$run/unused" | awk '/^Purg/ {print $2}' | grep -qFxvf "$run/unused"; then
        : >"$run/unused" # it would take a package of the user's along
    fi
    xargs -r apt-get -o DPkg::Lock::Timeout=200 purge --yes <"$run/unused"
    kept=$(grep -Fxvf "$run/unused" "$run/ours" | paste -sd' ')
    [ -z "$kept" ] || echo "packages that others need: $kept" >&3
fi
rm -rf "$added" "$run"

for folder in $folders "/etc/systemd/system/$engine.d"; do
    [ ! -d "$folder" ] || rmdir "$folder" 2>/dev/null || find "$folder" -mindepth 1 -maxdepth 1 >&3
done
