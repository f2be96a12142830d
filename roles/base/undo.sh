[ ! -e "$profile" ] || apparmor_parser --remove "$profile" 2>/dev/null || true
rm -f "$profile"
if [ -e "$swappiness" ]; then
    sysctl -w "vm.swappiness=$(cat "$swappiness")" 2>/dev/null || true
    systemctl try-restart ssh.service # sessions survive
    rm "$swappiness"
fi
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
rm -f "$added"
