"""Named keys, certificates and addresses in the inventory, and the doctor's view of them."""

import codecs
import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization

from host.contract.keys import hashed
from roles.preflight import network
from sparkwright import KIT, inventory, release
from sparkwright.cli import make_parser
from sparkwright.clients import handout
from sparkwright.commands import keys
from sparkwright.deploying.survey import parse
from sparkwright.errors import BadInput
from sparkwright.inventory import addresses, certificates
from sparkwright.purpose import Purpose
from sparkwright.remote import connections
from sparkwright.settings import OUTSIDE_A_RELEASE, people
from tests.decisions.test_alerting import SERVING
from tests.support.certificates import Authority

ANN, BOB = hashed(b"ann's"), hashed(b"bob's")
OPEN = {"spark_bind": "0.0.0.0"}


@pytest.fixture
def load(tmp_path):
    def write_and_load(spark=None, purpose=Purpose.DEPLOY, **groups):
        tree = {group: {"hosts": hosts} for group, hosts in ({"sparks": {"a": spark}} | groups).items()}
        (tmp_path / "hosts.yml").write_text(yaml.safe_dump(tree, sort_keys=False))
        return inventory.load(tmp_path / "hosts.yml", purpose=purpose)

    return write_and_load


@pytest.fixture
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


def test_the_file_of_keys_adds_to_the_users_own_and_keeps_what_they_wrote(load, tmp_path):
    written = f"\ufeff# visitors\r\n\r\n  {ANN.upper()}\tAnn Lee  ".encode()
    (tmp_path / people.FILE).write_bytes(written)
    people.add(tmp_path, "{{ no }}: #1", odd := hashed(b"odd"))
    assert load({"spark_keys": {"bob": BOB}})[0].settings.keys == {"Ann Lee": ANN, "{{ no }}: #1": odd, "bob": BOB}
    people.remove(tmp_path, "{{ no }}: #1")
    issued, rest = (tmp_path / people.FILE).read_text().split("\n", 1)
    assert issued.startswith(people.ISSUED) and rest == f"# visitors\n\n  {ANN.upper()}\tAnn Lee  \n"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_file_of_keys_reads_the_same_with_any_line_end(tmp_path, end):
    (tmp_path / people.FILE).write_bytes(end.join(["# the lab", f"{ANN} ann", f"{BOB} bob"]).encode())
    assert people.read(tmp_path) == {"ann": ANN, "bob": BOB}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"sk-secret ann", "spark_keys.txt:1: write sha256:HEX"),
        (f"{ANN} ann\n{BOB} ann".encode(), ":2: this name or this key is given twice"),
        (f"{ANN} (owner)".encode(), "the kit's own"),
        (f"{ANN} ann".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_file_of_keys_is_refused_by_its_line(load, tmp_path, content, message):
    (tmp_path / people.FILE).write_bytes(content)
    with pytest.raises(BadInput, match=message) as refusal:
        load()
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"spark_keys": {"ann": "sk-secret"}}, "spark_keys: in ann, write the key's hash"),
        ({"spark_keys": {"ann": ANN, "bob": ANN}}, "two names have the same key"),
        ({"spark_keys": {"a\nb": ANN}}, "printable characters"),
        ({"spark_notify": ["secret"]}, "spark_notify: write Apprise URLs"),
        ({"spark_heartbeat_url": "secret"}, "starts with http"),
        ({"spark_tls_certificate": "a.crt"}, "set spark_tls_key too"),
        ({"spark_tls_certificate": "a.crt", "spark_tls_key": "a.key"}, "a.crt cannot be read"),
        ({"spark_metrics_port": 8000}, "spark_metrics_port: the server has that port"),
    ],
)
def test_bad_settings_are_refused_without_repeating_them(load, settings, message):
    with pytest.raises(BadInput, match=message) as refusal:
        load(settings)
    assert "secret" not in str(refusal.value).replace(str(refusal.value).partition(":")[0], "")


def test_none_of_it_is_part_of_a_release(load, authority):
    wanted = {"spark_keys": {"ann": ANN}, "spark_notify": "json://secret", "spark_heartbeat_url": "http://secret"}
    wanted |= authority.issue("a") | {"spark_tls_port": 443, "spark_metrics_port": 9840}
    plain, shared = load()[0].settings, load(wanted)[0].settings
    assert plain.public(OUTSIDE_A_RELEASE) == shared.public(OUTSIDE_A_RELEASE)
    assert release.serve.guard_config(plain) == release.serve.guard_config(shared)
    assert "secret" not in json.dumps(shared.public())


def test_keys_are_added_and_revoked_with_a_host_out_of_reach(load, tmp_path, capsys, monkeypatch):
    def run(*words):
        status = keys.run(make_parser(["keys"]).parse_args(["keys", *words, "-i", str(tmp_path)]))
        return status, *capsys.readouterr()

    load(OPEN | {"ansible_host": "a.lab.example", "spark_keys": {"bob": BOB}})
    monkeypatch.setattr(connections, "on_each", lambda *_: 1)  # tests/host/test_lab.py reaches real ones
    status, printed, said = run("add", "ann", "--json")
    added = json.loads(printed)
    assert (status, added["base_url"]) == (1, "http://a.lab.example:8000/v1") and "does not work on a until" in said
    listed = {"hash": hashed(added["api_key"].encode()), "hosts": ["a"], "expires": None, "last_used": None}
    assert json.loads(run("list", "--json")[1])["ann"] == listed
    with pytest.raises(BadInput, match="has a key already"):
        run("add", "bob")
    status, _, said = run("revoke", "ann")
    assert (status, people.read(tmp_path)) == (1, {}) and "may STILL WORK on a" in said
    assert re.search(r"hosts.yml:\d+: spark_keys still has bob", run("revoke", "bob")[2])


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [(["a"], {"days": -2}, "expired on"), (["a"], {"from_day": 2}, "holds only from"), ([], {}, "no subjectAltName")],
)
def test_a_certificate_that_clients_would_refuse_is_refused(load, authority, names, options, message):
    with pytest.raises(BadInput, match=rf"hosts.yml:\d+: spark_tls_certificate: .*{message}"):
        load(authority.issue(*names, **options))


def test_the_wrong_files_are_named(load, authority, tmp_path):
    good = authority.issue("a")
    certificate, key = (Path(path).read_bytes() for path in good.values())
    locked = serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"x")
    )
    cases = [
        ("spark_tls_key", Path(authority.issue("a")["spark_tls_key"]).read_bytes(), "is not the key of"),
        ("spark_tls_key", certificate, "holds no readable key"),
        ("spark_tls_key", locked, "has a passphrase"),
        ("spark_tls_certificate", certificate[:300], "holds no readable certificate"),
        ("spark_tls_certificate", authority.file.read_bytes() + certificate, "must start with the server's own"),
    ]
    for number, (setting, content, message) in enumerate(cases):
        (tmp_path / f"{number}.pem").write_bytes(content)
        with pytest.raises(BadInput, match=f"{setting}: .*{message}"):
            load(good | {setting: f"{number}.pem"})


def test_one_file_from_windows_with_both_reads_like_two_clean_ones(authority, tmp_path):
    files = list(map(Path, authority.issue("a").values()))
    both = b"".join(path.read_bytes() for path in reversed(files))
    (saved := tmp_path / "both.pem").write_bytes(codecs.BOM_UTF8 + both.replace(b"\n", b"\r\n"))
    assert certificates.pem(saved, saved) == certificates.pem(*files)


@pytest.mark.slow
def test_the_manuals_private_authority_gives_a_certificate_that_strict_clients_take(tmp_path):
    script = re.search(r"```sh\n(openssl req.*?)```", (KIT / "docs/sharing.md").read_text(), re.DOTALL)[1]
    check = "openssl verify -x509_strict -purpose sslserver -verify_ip 192.0.2.10 -CAfile ca.pem spark.crt"
    subprocess.run(["sh", "-ec", script + check], cwd=tmp_path, check=True, capture_output=True)
    assert certificates.pem(tmp_path / "spark.crt", tmp_path / "spark.key").count("BEGIN") == 2


@pytest.mark.parametrize(
    ("held", "host", "expected"),
    [
        (["x.example", "192.0.2.1"], {"ansible_host": "192.0.2.1"}, "192.0.2.1"),
        (["b.example", "a.example"], {"ansible_host": "192.0.2.1"}, "a.example"),
        (["x.ts.net"], {"spark_address": "192.0.2.1"}, "x.ts.net"),
        (["*.example"], {"spark_address": "llm.example"}, "llm.example"),
        (["*.example"], {}, "a.example"),
    ],
)
def test_the_https_address_is_one_for_which_the_certificate_holds(load, authority, held, host, expected):
    assert addresses.https_url(load(host | authority.issue(*held))[0], 8443) == f"https://{expected}:8443"


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ({}, "10.0.0.5"),
        ({"ansible_host": "127.0.0.1"}, "10.0.0.5"),
        ({"ansible_host": "a.ts.net"}, "a.ts.net"),
        ({"ansible_host": "a.ts.net", "spark_address": "2001:db8::1"}, "[2001:db8::1]"),
    ],
)
def test_the_plain_address_is_one_that_others_can_use(load, host, expected):
    status = replace(SERVING, url="http://127.0.0.1:8000", network_url="http://10.0.0.5:8000")
    assert addresses.completed(status, load(OPEN | host)[0]).network_url == f"http://{expected}:8000"


def test_a_router_reaches_a_server_by_https_and_the_handout_names_the_router(load, authority):
    server, router = targets = load(authority.issue("a"), routers={"front": authority.issue("llm.example")})
    assert (router.backends, router.https_backends) == ({"a": "a:8443"}, ("a",))
    assert list(server.routers_certificates) == ["front"]
    assert handout.make("ann", "sk-1", targets, {}).fields["base_url"] == "https://llm.example:8080/v1"


@pytest.mark.parametrize(
    ("host", "address", "remedy"),
    [
        ({"ansible_host": "a.example"}, "127.0.0.1", handout.NOT_SHARED),
        (OPEN | {"ansible_host": "localhost"}, "localhost", handout.NOT_KNOWN),
        (OPEN | {"ansible_host": "::1"}, "::1", handout.NOT_KNOWN),
        (OPEN | {"ansible_connection": "local"}, "127.0.0.1", handout.NOT_KNOWN),
    ],
)
def test_a_handout_with_a_loopback_address_tells_its_reader_and_the_owner(load, host, address, remedy):
    page = handout.make("ann", "sk-1", load(host), {})
    assert f"in place of {address}." in page.text and f"says {address}," in page.warnings[-1]
    assert remedy in page.warnings[-1]
    mended = handout.make("ann", "sk-1", load(host | OPEN | {"spark_address": "a.example"}), {})
    assert mended.warnings == [handout.IN_CLEAR] and "only on the Spark" not in mended.text


@pytest.mark.parametrize(
    ("rules", "level"),
    [
        ("22/tcp                     ALLOW IN    Anywhere", "warn"),
        ("8000/udp                   ALLOW IN    Anywhere\n18000  ALLOW IN  Anywhere", "warn"),
        ("8000/tcp (v6)              ALLOW IN    Anywhere (v6)", "warn"),
        ("8000                       DENY IN     Anywhere\n8000  ALLOW IN  Anywhere", "warn"),
        ("8000                       ALLOW OUT   Anywhere", "warn"),
        ("8000/tcp                   ALLOW IN    Anywhere                   # the model", "ok"),
        ("80,7000:8100/tcp (My App)  LIMIT IN    Anywhere", "ok"),
        ("Anywhere on tailscale0     ALLOW IN    Anywhere", "note"),
        ("192.0.2.1 8000/tcp         ALLOW IN    192.0.2.0/24", "note"),
    ],
)
def test_ufw(load, rules, level):
    readings = parse(f"@@ ufw\nStatus: active\nDefault: deny (incoming), allow (outgoing)\n\n{rules}")
    assert [finding.level for finding in network.examine(readings, load(OPEN)[0])] == [level]
    assert not list(network.examine(readings, load()[0]))
