"""Temporary certificates for servers and users."""

import datetime
import ipaddress
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

SERVER_NAME = "api.lab.test"


class KeyPair(NamedTuple):
    certificate: Path
    key: Path


class CertificateAuthority:
    """A CA whose certificates have no key identifiers, like those of older clusters."""

    def __init__(self, directory):
        self._directory = directory
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.certificate = self._sign_certificate("ca", self._key, x509.BasicConstraints(True, None)).certificate

    def issue_certificate(self, name):
        """Return a KeyPair that is valid for 127.0.0.1 and SERVER_NAME, and authenticates as the user `name`."""
        hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName(SERVER_NAME)]
        return self._sign_certificate(name, ec.generate_private_key(ec.SECP256R1()), x509.SubjectAlternativeName(hosts))

    def _sign_certificate(self, name, key, extension):
        now, month = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=30)
        certificate = (
            x509.CertificateBuilder()
            .issuer_name(x509.Name.from_rfc4514_string("CN=ca"))
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - month)
            .not_valid_after(now + month)
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        pem, key_format = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        pair = KeyPair(self._directory / f"{name}.crt", self._directory / f"{name}.key")
        pair.certificate.write_bytes(certificate.public_bytes(pem))
        pair.key.write_bytes(key.private_bytes(pem, key_format, serialization.NoEncryption()))
        return pair
