"""An authority of the tests' own, with certificates for 127.0.0.1 and for a client."""

import shutil
import subprocess

from tests.support.prerequisites import unavailable

KEY_PASSWORD = "opens-the-key"
_AUTHORITY = """[ca]
default_ca = own
[own]
database = index.txt
default_md = sha256
default_crl_days = 2
certificate = ca.pem
private_key = ca.key
"""


def make_certificates(folder):
    """Write ca, server and client as .pem and .key, and two revocation lists: empty.crl and server.crl."""
    if shutil.which("openssl") is None:
        unavailable("certificates need openssl")

    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=folder, check=True, capture_output=True)

    new = "req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    openssl(
        f"{new} -nodes -subj /CN=authority -addext keyUsage=keyCertSign,cRLSign -keyout ca.key -out ca.pem"
    )
    loopback = "-addext subjectAltName=IP:127.0.0.1"
    openssl(f"{new} {signed} {loopback} -nodes -subj /CN=broker -keyout server.key -out server.pem")
    openssl(f"{new} {signed} -passout pass:{KEY_PASSWORD} -subj /CN=plant -keyout client.key -out client.pem")
    (folder / "ca.conf").write_text(_AUTHORITY)
    (folder / "index.txt").touch()
    openssl("ca -config ca.conf -gencrl -out empty.crl")
    openssl("ca -config ca.conf -revoke server.pem")
    openssl("ca -config ca.conf -gencrl -out server.crl")
    return folder
