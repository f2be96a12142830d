"""A private authority, and the certificates that it issues."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


class Authority:
    def __init__(self, folder):
        self._folder, self._key, self.file = folder, ec.generate_private_key(ec.SECP256R1()), folder / "ca.pem"
        draft = self._draft("Lab CA", self._key, -1, 900).add_extension(x509.BasicConstraints(True, None), True)
        self.file.write_bytes(self._signed(draft.add_extension(SIGNS_CERTIFICATES, True)))

    def issue(self, *names, days=90, from_day=-1):
        """The two settings that name a new certificate and its key."""
        key, stem = ec.generate_private_key(ec.SECP256R1()), self._folder / str(len(list(self._folder.iterdir())))
        draft = self._draft("A Spark", key, min(from_day, days - 1), days)
        if names:
            held = [x509.IPAddress(ip_address(name)) if name[0].isdigit() else x509.DNSName(name) for name in names]
            draft = draft.add_extension(x509.SubjectAlternativeName(held), False)
        stem.with_suffix(".crt").write_bytes(self._signed(draft))
        stem.with_suffix(".key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        return {"spark_tls_certificate": f"{stem}.crt", "spark_tls_key": f"{stem}.key"}

    def _draft(self, subject, key, first_day, last_day):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("Lab CA", subject))
        start, end = (datetime.now(UTC) + timedelta(days=day) for day in (first_day, last_day))
        draft = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), start, end)
        draft = draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        return draft.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False)

    def _signed(self, draft):
        return draft.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)
