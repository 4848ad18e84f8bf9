"""Each security setting works on a real broker, or is refused by name."""

import base64
import json
import logging
import ssl
import time
from contextlib import ExitStack, closing

import pytest
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamgl.connectors.kafka import BrokerError, Cluster, read_graphs
from streamgl.errors import InputError
from tests.kafka.broker import Broker, require_java
from tests.kafka.rig import SLOW_MACHINE, Rig
from tests.support.certificates import KEY_PASSWORD, make_certificates
from tests.support.messages import samples, table
from tests.support.ports import free_port
from tests.support.waiting import PATIENCE

SECRET = "correct-horse-battery"
TLS = {"security_protocol": "SSL"}
SASL = {"security_protocol": "SASL_SSL"}
LOGIN = SASL | {"sasl_mechanism": "PLAIN", "sasl_username": "plant", "sasl_password": SECRET}


class UnsignedToken(AbstractTokenProvider):
    def token(self):
        parts = [{"alg": "none"}, {"sub": "plant", "iat": int(time.time()), "exp": int(time.time()) + 600}]
        return "".join(
            base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts
        )


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (SECRET, "line 2: expected name=value"),
        (f"{SECRET}=", "line 2: not a client setting"),
        (f"ssl.key.location={SECRET}", "ssl_keyfile names no file"),
        ("acks=0", "line 2: not a client setting"),
        (f"request.timeout.ms={SECRET}", "whole number"),
        (f"security.protocol={SECRET}", "must be one of"),
        (f"sasl.mechanism={SECRET}", "sasl_mechanism must be one of PLAIN, SCRAM"),
        (f"ssl.check.hostname={SECRET}", "true or false"),
        (f"sasl.password={SECRET}", "security_protocol is PLAINTEXT"),
        (f"sasl.oauth.token.provider={SECRET}", "sasl_oauth_token_provider is an object"),
    ],
)
def test_errors_in_a_client_config_name_the_place_and_not_the_value(tmp_path, line, complaint):
    path = tmp_path / "client.properties"
    path.write_text(f"# a comment\n{line}\n")
    with pytest.raises(InputError, match=complaint) as caught:
        Cluster("127.0.0.1:1", path)
    assert SECRET not in str(caught.value).lower()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (TLS | {"ssl_ciphers": "ECDHE+AESGCM"}, "ssl_ciphers is not supported"),
        (TLS | {"ssl_keyfile": __file__}, "ssl_keyfile needs ssl_certfile"),
        (TLS | {"ssl_crlfile": __file__}, "cannot be read as PEM"),
        (TLS | {"ssl_certfile": __file__}, "cannot load the client certificate"),
        (TLS | {"ssl_context": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "ssl_cafile": __file__}, "no effect"),
        (SASL | {"sasl_mechanism": "oauthbearer"}, "OAUTHBEARER needs sasl_oauth_token_provider"),
        (SASL | {"sasl_mechanism": "SCRAM-SHA-512", "sasl_username": "plant"}, "needs sasl_plain_password"),
        (LOGIN | {"sasl_username": ""}, "PLAIN needs sasl_plain_username"),
        (LOGIN | {"sasl_kerberos_name": "kafka"}, "sasl_kerberos_name has no effect"),
        (SASL | {"sasl_mechanism": "GSSAPI"}, "needs the package gssapi"),
    ],
)
def test_a_setting_that_would_not_work_is_refused_by_name(settings, complaint, monkeypatch):
    monkeypatch.setattr("streamgl.connectors.kafka.security.find_spec", lambda package: None)
    with pytest.raises(InputError, match=complaint):
        Cluster("127.0.0.1:1", **settings)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker's plain address; one that wants a login and a client certificate; and the TLS settings."""
    require_java()
    folder = make_certificates(tmp_path_factory.mktemp("secure"))
    (folder / "keys.pem").write_text(
        (folder / "server.key").read_text() + (folder / "server.pem").read_text()
    )
    modules = {
        "plain": f'plain.PlainLoginModule required user_plant="{SECRET}"',
        "scram-sha-256": "scram.ScramLoginModule required",
        "scram-sha-512": "scram.ScramLoginModule required",
        "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
    }
    settings = {
        f"listener.name.sasl_ssl.{name}.sasl.jaas.config": f"org.apache.kafka.common.security.{module};"
        for name, module in modules.items()
    }
    settings |= {
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keys.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.sasl_ssl.ssl.client.auth": "required",
    }
    files = {"ssl_cafile": "ca.pem", "ssl_certfile": "client.pem", "ssl_keyfile": "client.key"}
    tls = {name: str(folder / file) for name, file in files.items()} | {"ssl_password": KEY_PASSWORD}
    port = free_port()
    with Broker(folder, secure_port=port, settings=settings) as broker:
        with closing(Cluster(broker.address, **SLOW_MACHINE).admin()) as admin:
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                admin.alter_user_scram_credentials([UserScramCredentialUpsertion("plant", mechanism, SECRET)])
        yield broker.address, f"127.0.0.1:{port}", tls


@pytest.mark.slow
@pytest.mark.parametrize(
    "login",
    [
        LOGIN | {"sasl_mechanism": "SCRAM-SHA-256"},
        LOGIN | {"sasl_mechanism": "SCRAM-SHA-512"},
        SASL | {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": UnsignedToken()},
    ],
    ids=lambda login: login["sasl_mechanism"],
)
def test_each_mechanism_logs_in(secure, login):
    _, address, tls = secure
    with closing(Cluster(address, **login, **tls, **SLOW_MACHINE).admin()) as admin:
        assert len(admin.describe_cluster()["brokers"]) == 1


@pytest.mark.slow
def test_a_revocation_list_is_heeded(secure):
    _, address, tls = secure
    empty, revoking = (tls["ssl_cafile"].replace("ca.pem", name) for name in ("empty.crl", "server.crl"))
    Cluster(address, ssl_crlfile=empty, **LOGIN, **tls, **SLOW_MACHINE).admin().close()
    with pytest.raises(BrokerError, match="certificate revoked"):
        Cluster(address, ssl_crlfile=revoking, bootstrap_timeout_ms=3000, **LOGIN, **tls).admin()


@pytest.mark.slow
def test_tls_and_sasl_from_a_file_and_the_environment_log_no_secret(secure, tmp_path, monkeypatch, caplog):
    plain, address, tls = secure
    path = tmp_path / "client.properties"
    lines = ["security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", "sasl.username=plant"]
    lines += [f"{name}={value}" for name, value in (tls | SLOW_MACHINE).items()]
    path.write_text("\n".join(lines))
    monkeypatch.setenv("STREAMGL_KAFKA_SASL_PASSWORD", SECRET)
    cluster = Cluster(address, path)
    monkeypatch.delenv("STREAMGL_KAFKA_SASL_PASSWORD")
    with ExitStack() as cleanup:
        rig = Rig(plain, tmp_path, cleanup)
        rig.send(samples(table(100)))
        with caplog.at_level(logging.DEBUG):
            rig.run(cluster=cluster)
        assert [graph.n_samples for graph in read_graphs(rig.output, cluster)] == [50, 100]
    assert "kafka.consumer" in caplog.text
    assert not any(secret in caplog.text + repr(cluster) for secret in (SECRET, KEY_PASSWORD))


@pytest.mark.slow
def test_a_failed_login_says_why_and_shows_no_secret(secure, tmp_path):
    plain, address, tls = secure
    login = LOGIN | {"sasl_password": f"{SECRET}-staple", "bootstrap_timeout_ms": 6000}
    with ExitStack() as cleanup:
        rig = Rig(plain, tmp_path, cleanup)
        workers = {
            "authentication fail": rig.spawn(servers=address, **tls, **login),
            "certificate verify failed": rig.spawn(servers=address, **login),
        }
        for cause, worker in workers.items():
            assert worker.wait(PATIENCE) == 1
            said = worker.log.read_text()
            assert cause in said.lower()
            assert SECRET not in said
            assert "Traceback" not in said
