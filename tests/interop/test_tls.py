"""HTTPS, towards clients and towards remote servers."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from binary import PATIENCE
from gate import Gate
from rig import succeeded


def certify(folder, *, is_authority=False, address="127.0.0.1", days_left=1):
    """Writes a self-signed certificate, as Windows would, and gives the options that use it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=gate")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + timedelta(days=days_left))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), False)
        .add_extension(x509.BasicConstraints(is_authority, None), True)
        .sign(key, hashes.SHA256())
    )
    pem, unencrypted = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unencrypted)
    (folder / "root.pem").write_bytes(certificate.public_bytes(pem))
    for file, text in [("cert.pem", certificate.public_bytes(pem)), ("key.pem", private)]:
        (folder / file).write_text(text.decode(), "utf-8-sig", newline="\r\n")
    return ["--tls-cert", str(folder / "cert.pem"), "--tls-key", str(folder / "key.pem")]


def trust(gate, stack):
    roots = ssl.create_default_context(cafile=gate.folder / "root.pem")
    gate.http = stack.enter_context(httpx.Client(verify=roots, trust_env=False, timeout=PATIENCE))


def test_a_renewed_certificate_is_taken_up_and_a_broken_one_is_not(gate, stack):
    gate.mail()
    gate.start(*certify(gate.folder))
    assert gate.url.startswith("https://")
    with pytest.raises(httpx.TransportError):
        gate.http.get(gate.url.replace("https", "http"))
    for change in [
        lambda: None,
        lambda: certify(gate.folder),
        lambda: (gate.folder / "key.pem").write_text("half a file"),
    ]:
        change()
        trust(gate, stack)
        succeeded(gate.user("ana").call("inbox"))


def test_a_key_that_does_not_fit_stops_the_start(gate, tmp_path_factory):
    options = certify(gate.folder)[:2] + certify(tmp_path_factory.mktemp("other"))[2:]
    refused = gate.run("serve", "--listen", "127.0.0.1:0", *options)
    assert refused.returncode != 0
    assert "does not fit" in refused.stderr


def test_a_remote_server_is_reached_only_if_its_certificate_is_trusted(gate, binary, stack):
    far = Gate(binary, gate.folder / "far", stack)
    mail = far.mail()
    far.start(*certify(far.folder))
    gate.add(f"""[servers.far]
        url = "{far.url}"
        headers = {{ Authorization = "Bearer {far.cli("token")}" }}
        tools.inbox.effects = ["read"]""")
    certify(gate.folder)

    gate.environment["SSL_CERT_FILE"] = str(gate.folder / "root.pem")
    assert "error" in gate.start().user("ana").try_call("inbox").json()
    gate.stop()
    assert "certificate" in gate.errors()
    assert mail.records("starts") == []

    gate.environment["SSL_CERT_FILE"] = str(far.folder / "root.pem")
    succeeded(gate.start().user("ana").call("inbox"))


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
def test_a_self_signed_certificate_as_openssl_makes_it_is_trusted_by_itself(
    gate, binary, stack, variable
):
    far = Gate(binary, gate.folder / "far", stack)
    mail = far.mail()
    far.start(*certify(far.folder))
    gate.add(f"""[servers.far]
        url = "{far.url}"
        headers = {{ Authorization = "Bearer {far.cli("token")}" }}""")
    certify(gate.folder, is_authority=True)
    for trusted, flaw, cause in [
        (gate, {}, "certificate is not trusted"),
        (far, {"days_left": -1}, "certificate has expired"),
        (far, {"address": "127.0.0.2"}, "certificate is not for this host"),
    ]:
        certify(far.folder, is_authority=True, **flaw)
        gate.environment[variable] = str(trusted.folder / "root.pem")
        refused = gate.run("tools", "list").stderr
        assert cause in refused and "`url`" not in refused
        assert mail.records("starts") == []
    certify(far.folder, is_authority=True)
    assert "far.inbox" in gate.cli("tools", "list")
