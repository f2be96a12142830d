# boot.sh NAME LOWER_DIRS: boots a disposable host from its folder.
# It runs in new mount and network namespaces, so its mounts end with it.
set -eu
name=$1 root=$PWD/root

# metacopy: a hard link to a file in a lower layer copies no data.
mount -t overlay overlay -o "metacopy=on,index=off,lowerdir=$2,upperdir=$PWD/upper,workdir=$PWD/staging" "$root"
# Such a link fails if the file's path exceeds 256 bytes, as some in uv's cache do. A write copies those up whole.
if [ ! -e upper/etc/hostname ] && [ -d "$root/var/lib/sparkwright/uv-cache" ]; then
    (cd "$root" && find var/lib/sparkwright/uv-cache -type f -regextype egrep -regex '.{250,}' -exec truncate -s +0 {} +)
fi
mount -t cgroup2 cgroup2 /sys/fs/cgroup # also where this machine still has cgroup v1
mount -t tmpfs tmpfs /run               # nspawn's locks
echo "$name" >"$root/etc/hostname"
printf '127.0.0.1 localhost\n10.0.2.100 %s\n' "$name" >"$root/etc/hosts"
rm -f "$root/etc/resolv.conf"
echo 'nameserver 10.0.2.3' >"$root/etc/resolv.conf" # slirp4netns relays to this machine's
ip link set lo up
touch ready

status=133 # the guest asks for a reboot
while [ "$status" = 133 ]; do
    status=0
    systemd-nspawn --quiet --boot --register=no --keep-unit --directory "$root" --machine "$name" \
        --resolv-conf=off --timezone=off --link-journal=no --capability=CAP_NET_ADMIN || status=$?
done
