"""Certificates for servers on loopback."""

import subprocess

from tests.support.programs import program

_REQUEST = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=grangerd-test"


def self_signed(folder, names="DNS:localhost,IP:127.0.0.1"):
    """The files of a certificate, which is its own authority, and of its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    files = ["-addext", f"subjectAltName={names}", "-out", cert, "-keyout", key]
    subprocess.run([program("openssl"), *_REQUEST.split(), *files], check=True, capture_output=True)
    return cert, key
