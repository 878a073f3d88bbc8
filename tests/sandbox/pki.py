"""Creates throwaway keys and certificates for the API server and the sandbox's other servers."""

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


def elliptic_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def rsa_key() -> Key:
    """Return an RSA key.

    It is slower to generate than an elliptic key, but a client built without optimisation verifies
    its signatures many times faster.
    """
    return rsa.generate_private_key(65537, 2048)


def write_key(path: Path, new_key: Callable[[], Key] = elliptic_key) -> Key:
    key = new_key()
    path.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return key


def write_serving_certificate(
    ca_file: Path, certificate_file: Path, key_file: Path, new_key: Callable[[], Key] = elliptic_key
) -> None:
    """Write a new CA certificate, and a loopback certificate signed by that CA, with its key."""
    ca_key = new_key()
    ca_name = x509.Name.from_rfc4514_string("CN=lbsteward sandbox")
    now = datetime.now(timezone.utc)
    issued = x509.CertificateBuilder(
        issuer_name=ca_name,
        not_valid_before=now - timedelta(hours=1),
        not_valid_after=now + timedelta(days=365),
    )
    authority = (
        issued.subject_name(ca_name)
        .public_key(ca_key.public_key())
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    )
    addresses = (x509.IPAddress(ip_address(it)) for it in ("127.0.0.1", "::1"))
    loopback = [*addresses, x509.DNSName("localhost")]
    server = (
        issued.subject_name(x509.Name.from_rfc4514_string("CN=localhost"))
        .public_key(write_key(key_file, new_key).public_key())
        .add_extension(x509.SubjectAlternativeName(loopback), critical=False)
    )
    for path, unsigned in ((ca_file, authority), (certificate_file, server)):
        signed = unsigned.serial_number(x509.random_serial_number()).sign(ca_key, hashes.SHA256())
        path.write_bytes(signed.public_bytes(serialization.Encoding.PEM))
