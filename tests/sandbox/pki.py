"""Throwaway keys and certificates for the API server."""

from datetime import datetime, timedelta, timezone
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def write_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    path.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return key


def write_serving_certificate(ca_file: Path, certificate_file: Path, key_file: Path) -> None:
    """Write a new authority's certificate, and one that it signed for loopback, with its key."""
    ca_key = ec.generate_private_key(ec.SECP256R1())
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
        .public_key(write_key(key_file).public_key())
        .add_extension(x509.SubjectAlternativeName(loopback), critical=False)
    )
    for path, unsigned in ((ca_file, authority), (certificate_file, server)):
        signed = unsigned.serial_number(x509.random_serial_number()).sign(ca_key, hashes.SHA256())
        path.write_bytes(signed.public_bytes(serialization.Encoding.PEM))
