# enter.sh QEMU ROOT SHARED_FOLDERS COMMAND...: run it in new user and mount namespaces, which take these mounts with them.
set -e
qemu=$1 root=$2 shared=$3
shift 3

IFS=:
for folder in $shared; do
    mkdir -p "$root$folder"
    mount --rbind "$folder" "$root$folder"
done

# A user namespace has a binfmt_misc of its own from Linux 6.7 on. Before that, this mount fails.
handlers=$root/proc/sys/fs/binfmt_misc
mount -t binfmt_misc none "$handlers"
elf_header='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
printf %s ":aarch64:M::$elf_header:$mask:$qemu:F" >"$handlers/register"

# A Spark's cores also have SVE and signed pointers, which are slow to emulate.
export QEMU_CPU=neoverse-n1
unset PYTHONDONTWRITEBYTECODE # what is compiled here is too dear to throw away
exec unshare --root "$root" --wd "$PWD" "$@"
