# Tries a netplan file, and undoes that unless `keep` follows in time. `netplan try` can neither replace nor remove one.
# The file on trial is in /run, where it hides its namesake in /etc, and where a power cut undoes it too.
set -eu
verb=$1 file=$2
shift 2
trial=/run/netplan/${file##*/} draft=$0.yaml log=$0.log unit=sparkwright-link.service

case $verb in
begin) # SECONDS ADDRESS...
    seconds=$1
    shift
    systemctl stop $unit 2>/dev/null || true # an earlier trial
    rm -f "$log"
    systemd-run --quiet --collect --unit $unit --property "StandardError=append:$log" \
        --property "ExecStartPre=/bin/sh $0 apply $file $*" --property "ExecStopPost=/bin/sh $0 undo $file" \
        sleep "$seconds" 2>/dev/null && exit
    echo "netplan could not set up spark_link, and the host has undone the change." >&2
    grep -i error "$log" | tail -n 3 >&2 # its other lines quote files, which may hold passwords
    exit 1
    ;;
apply) # ADDRESS...
    install -D -m 600 "$draft" "$trial"
    netplan apply
    for address; do # they come later, and only then does an answer show that the host can still be reached
        timeout 20 sh -c "until ip -oneline address show up | grep -qF ' $address '; do sleep 0.2; done" && continue
        echo "Error: $address did not come up. Check the cable, that its other end is on, and that no other host has it." >&2
        exit 1
    done
    ;;
undo)
    rm "$trial" 2>/dev/null || exit 0 # it was kept
    netplan apply
    ;;
keep)
    if ! mv "$trial" "$draft" 2>/dev/null; then
        echo "spark_link cut the host off, and it has undone the change. Choose other interfaces or subnets." >&2
        exit 1
    fi
    if grep -q ethernets "$draft"; then
        install -D -m 600 "$draft" "$file.new"
        sync "$file.new"
        mv "$file.new" "$file"
    else
        rm -f "$file"
    fi
    sync "${file%/*}"
    systemctl stop $unit
    ;;
esac
