"""A small apt repository inside a guest, which is then its only source. Like Ubuntu's, it drops replaced versions."""

import shlex

FOLDER = "/srv/repository"
INDEX = f"""
cd {FOLDER}
for deb in *.deb; do
    dpkg-deb --field $deb
    printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' $deb $(stat -c %s $deb) $(sha256sum $deb | cut -d' ' -f1)
done >Packages
"""
# The kit installs dpkg-repack when it first needs it, so that and what it needs come from Debian.
SET_UP = f"""
mkdir -p {FOLDER}/partial; apt-get -qq update
apt-get -qq install --download-only --no-install-recommends -o Dir::Cache::Archives={FOLDER} dpkg-repack
for deb in {FOLDER}/*%*.deb; do [ ! -e "$deb" ] || mv "$deb" "$(echo "$deb" | tr -d %)"; done
rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] copy:{FOLDER} ./' >/etc/apt/sources.list
systemctl disable --now apt-daily.timer apt-daily-upgrade.timer
"""


class Repository:
    def __init__(self, box):
        self.box = box
        box.sh(SET_UP + INDEX)

    def publish(self, name, version, depends=None, postinst=None, files=None):
        control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: Tests\nDescription: a test's\n"
        contents = {"/DEBIAN/control": control + (f"Depends: {depends}\n" if depends else ""), **(files or {})}
        contents |= {"/DEBIAN/postinst": f"#!/bin/sh\n{postinst}\n"} if postinst else {}
        writes = (f"printf %s {shlex.quote(text)} | install -D /dev/stdin .{path}" for path, text in contents.items())
        build = f"dpkg-deb -Znone --build . {FOLDER}/{name}.deb"
        self.box.sh("\n".join(["cd $(mktemp -d); chmod 755 .", *writes, build, INDEX]))

    def install(self, *names):
        self.box.sh(f"apt-get -qq update; apt-get -qq install {' '.join(names)}")

    def version(self, name):
        """Empty unless it is wholly installed."""
        found = self.box.sh(f"dpkg-query -Wf '${{db:Status-Status}} ${{Version}}' {name} || true")
        return found.removeprefix("installed ") if found.startswith("installed ") else ""
