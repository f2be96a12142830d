"""The owner's certificate and its key. cryptography is slow to import, so import this only where there is one."""

import hashlib
import warnings
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes, PublicKeyTypes

from host.contract.door import HOP_NAME
from sparkwright import user_files
from sparkwright.errors import BadInput
from sparkwright.settings import yaml_file

PEM = serialization.Encoding.PEM


class Unusable(BadInput):
    def __init__(self, setting: str, path: Path, remedy: str) -> None:
        self.setting, self.remedy = setting, f"{path} {remedy}"
        super().__init__(f"spark_{setting}: {self.remedy}.")


def names(certificate: Path) -> list[str]:
    """The host names and addresses for which it holds."""
    with suppress(x509.ExtensionNotFound):
        found = _chain(certificate)[0].extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return [*found.get_values_for_type(x509.DNSName), *map(str, found.get_values_for_type(x509.IPAddress))]
    return []


def expiry(certificate: Path) -> datetime:
    return _chain(certificate)[0].not_valid_after_utc


def pin(certificate: Path) -> str:
    """Its public key, as curl's --pinnedpubkey takes it."""
    return f"sha256//{b64encode(hashlib.sha256(_bytes_of(_chain(certificate)[0].public_key())).digest()).decode()}"


def pem(certificate: Path, key: Path) -> str:
    """Both in one text, as HAProxy reads them. Raises if clients could not use them."""
    chain, private = _chain(certificate), _key(key)
    if _bytes_of(chain[0].public_key()) != _bytes_of(private.public_key()):
        if any(_bytes_of(each.public_key()) == _bytes_of(private.public_key()) for each in chain):
            raise Unusable("tls_certificate", certificate, "must start with the server's own certificate. Reorder it")
        raise Unusable("tls_key", key, f"is not the key of {certificate}. Name the one that was made with it")
    start, end = chain[0].not_valid_before_utc, chain[0].not_valid_after_utc
    if end < datetime.now(UTC):
        raise Unusable("tls_certificate", certificate, f"expired on {end:%F}. Renew it")
    if start > datetime.now(UTC):
        raise Unusable("tls_certificate", certificate, f"holds only from {start:%F %R} UTC. Wait, or check your clock")
    if not names(certificate):
        remedy = "has no subjectAltName, without which clients refuse it. Issue it with the server's name there"
        raise Unusable("tls_certificate", certificate, remedy)
    return _joined(chain, private)


def new_hop() -> str:
    """A host's own certificate, with its key. Routers pin it, so it is valid until 2200."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={HOP_NAME}")
    start, end = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start, end)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOP_NAME)]), critical=False)
    return _joined([draft.sign(key, hashes.SHA256())], key)


def _joined(chain: list[x509.Certificate], key: PrivateKeyTypes) -> str:
    in_clear = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return b"".join([*(each.public_bytes(PEM) for each in chain), in_clear]).decode()


@cache
def _chain(path: Path) -> list[x509.Certificate]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of what other programs accept, such as a serial number of 0
            chain = x509.load_pem_x509_certificates(_content("tls_certificate", path))
            chain[0].extensions, chain[0].public_key()  # they are parsed on first use
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        remedy = "holds no readable certificate. Name a PEM file, which has a line -----BEGIN CERTIFICATE-----"
        raise Unusable("tls_certificate", path, remedy) from None
    return chain


@cache
def _key(path: Path) -> PrivateKeyTypes:
    try:
        return serialization.load_pem_private_key(_content("tls_key", path), None)
    except TypeError:
        raise Unusable("tls_key", path, "has a passphrase. Remove it with `openssl pkey`") from None
    except (ValueError, UnsupportedAlgorithm):
        raise Unusable("tls_key", path, "holds no readable key. Name a PEM file with a PRIVATE KEY in it") from None


def _content(setting: str, path: Path) -> bytes:
    try:
        text = user_files.read(path)
    except user_files.NotText:
        return b""  # as in DER, which the caller's message about PEM suits better
    except BadInput as error:
        raise Unusable(setting, path, f"cannot be read. {error}".rstrip(".")) from None
    if yaml_file.is_vault(text):
        raise Unusable(setting, path, "is in a vault. Keep it in clear, outside the inventory")
    return text.encode()


def _bytes_of(key: PublicKeyTypes) -> bytes:
    return key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
