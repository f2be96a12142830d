# Writes a tar of the named packages with all that they depend on, an index of them, and what they are for.
# It needs no root and leaves the host as it was. Further apt options come in $options.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial archives/partial out
: >status
cat >apt.conf <<END
Dir::State::Lists "$work/lists"; Dir::State::status "$work/status"; Dir::Cache "$work"; Dir::Cache::archives "archives";
Debug::NoLocking "true"; APT::Install-Recommends "false";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
$options
END
apt-get -qq -c apt.conf update >&2
apt-get -qq -c apt.conf install --download-only $names >&2

for deb in archives/*.deb; do
    name=$(basename "$deb" | tr % _)
    mv "$deb" "out/$name"
    dpkg-deb --field "out/$name"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$name" "$(stat -c %s "out/$name")" \
        "$(sha256sum <"out/$name" | cut -d' ' -f1)"
done >out/Packages
. /etc/os-release
echo "$(uname -m) $(dpkg-deb --field out/python3_*.deb Version | cut -d. -f1,2) $ID-$VERSION_ID" >out/made-for
tar -c -C out .
