# put-on.sh RUNTIMES MODULE...: the part of the costume that is done inside the guest.
packages=$(echo "$1"/*/lib/python3*/site-packages)
shift

ldconfig
echo 'DGX_SWBUILD_VERSION="7.2.3"' >/etc/dgx-release
sed 's/^MemTotal.*/MemTotal: 127598548 kB/; s/^MemAvailable.*/MemAvailable: 120586240 kB/' /proc/meminfo >/run/meminfo
mount --bind /run/meminfo /proc/meminfo

# A Spark has the whole toolkit. This machine may have only the compiler, so the runtime lends the rest.
cp --symbolic-link --update=none "$packages"/nvidia/cu13/include/curand*.h /usr/local/cuda/include/

for module in "$@"; do
    install -D -m 644 /dev/null "$packages/flashinfer/data/aot/$module/$module.so"
done
