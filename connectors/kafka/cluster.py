"""How to reach a Kafka cluster: its address, its security settings, and clients made from them."""

import logging
import logging.handlers
import os
import re
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, RetriableError, UnknownBrokerIdError

from streamgl.connectors.kafka.security import MECHANISMS, OBJECTS, secured
from streamgl.connectors.service.errors import BrokerError
from streamgl.errors import InputError

ENVIRONMENT_PREFIX = "STREAMGL_KAFKA_"
TRANSIENT_ERRORS = (RetriableError, UnknownBrokerIdError)  # the second: a partition has no leader just now

_DEFAULTS = {
    "client_id": "streamgl",
    "bootstrap_timeout_ms": 5_000,
    "reconnect_backoff_max_ms": 2_000,
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 1_000,
    "fetch_max_wait_ms": 100,
    "max_partition_fetch_bytes": 4 << 20,
    "fetch_max_bytes": 8 << 20,
    "max_block_ms": 15_000,
    "metrics_enabled": False,
}
# What users may set. The guarantees rest on the others, such as `acks` and `isolation_level`.
_SETTABLE = re.compile(
    r"security_protocol|(ssl|sasl|client|fetch)_\w+|\w+_ms|compression_type|max_partition_fetch_bytes"
)
_KNOWN = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
_LIBRDKAFKA_NAMES = {
    "sasl_mechanisms": "sasl_mechanism",
    "sasl_username": "sasl_plain_username",
    "sasl_password": "sasl_plain_password",
    "ssl_ca_location": "ssl_cafile",
    "ssl_certificate_location": "ssl_certfile",
    "ssl_key_location": "ssl_keyfile",
    "ssl_key_password": "ssl_password",
    "ssl_crl_location": "ssl_crlfile",
    "ssl_cipher_suites": "ssl_ciphers",
}
_CHOICES = {
    "security_protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl_mechanism": tuple(MECHANISMS),
    "compression_type": ("gzip", "snappy", "lz4", "zstd"),
}
# At DEBUG these write out the client's settings and the bytes of its login.
_TELLTALE_LOGGERS = ("kafka.admin.client", "kafka.net.connection", "kafka.protocol.parser")


class Cluster:
    """A cluster's address and client settings.

    `bootstrap_servers` is HOST:PORT, or several with commas between. Settings have kafka-python's or
    librdkafka's names. They come from the name=value lines of `config_file`, then from the variables
    `STREAMGL_KAFKA_<NAME>`, then from `settings`; the last one wins. No secret reaches a log or an error.

    >>> Cluster("127.0.0.1:9092", client_id="plant")
    Cluster('127.0.0.1:9092')
    """

    def __init__(
        self, bootstrap_servers: str, config_file: str | os.PathLike[str] | None = None, **settings: Any
    ) -> None:
        self.bootstrap_servers = bootstrap_servers
        given = _read_properties(Path(config_file)) if config_file else []
        given += [
            (name.removeprefix(ENVIRONMENT_PREFIX), value, name)
            for name, value in os.environ.items()
            if name.startswith(ENVIRONMENT_PREFIX)
        ]
        given += [(name, value, name) for name, value in settings.items()]
        self._settings = secured(
            _DEFAULTS | dict(_setting(*entry) for entry in given if entry[1] is not None)
        )
        if any(name.startswith(("sasl_", "ssl_")) for name in self._settings):
            for name in _TELLTALE_LOGGERS:
                logging.getLogger(name).addFilter(_above_debug)

    def consumer(self, **settings: Any) -> Any:
        """A `KafkaConsumer` of committed messages, which never moves or commits an offset by itself."""
        return self._connect(
            KafkaConsumer,
            isolation_level="read_committed",
            auto_offset_reset="none",
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            retry_backoff_ms=10,  # also how long `poll` sleeps when a fetch lands just as it looks
            **settings,
        )

    def producer(self, **settings: Any) -> Any:
        """An idempotent `KafkaProducer` that waits for all replicas."""
        return self._connect(KafkaProducer, **settings)

    def admin(self) -> Any:
        """A `KafkaAdminClient`."""
        return self._connect(KafkaAdminClient, request_timeout_ms=5_000)

    def __repr__(self) -> str:
        return f"Cluster({self.bootstrap_servers!r})"

    def _connect(self, client: Any, **settings: Any) -> Any:
        # A client that cannot connect only logs why, raises a bare timeout, and leaves its thread running.
        attempts = logging.handlers.BufferingHandler(capacity=1000)
        attempts.setLevel(logging.WARNING)
        transports = []

        def transport(**configs: Any) -> Any:
            transports.append(client.DEFAULT_CONFIG["kafka_client"](**configs))
            return transports[-1]

        settings |= {name: value for name, value in self._settings.items() if name in client.DEFAULT_CONFIG}
        logging.getLogger("kafka.net.manager").addHandler(attempts)
        try:
            return client(bootstrap_servers=self.bootstrap_servers, kafka_client=transport, **settings)
        except (KafkaError, ValueError) as error:
            cause = str(_cause(error, attempts.buffer))
            if "sasl_mechanism" in settings and "disconnected" in cause:
                cause += ", as happens when authentication fails"
            for unused in transports:
                unused.close()
            raise BrokerError(f"cannot connect to Kafka at {self.bootstrap_servers}: {cause}") from None
        finally:
            logging.getLogger("kafka.net.manager").removeHandler(attempts)


def ask(admin: Any, node_id: int, request: Any) -> Any:
    """One broker's response to a request for which the admin client has no method."""

    async def send() -> Any:
        return await admin._manager.send(request, node_id=node_id)

    return admin._manager.run(send)


def _cause(raised: Exception, logged: list[logging.LogRecord]) -> Exception:
    """The most telling error: a refusal rather than a dropped connection, and that rather than a timeout."""
    errors = [part for record in logged for part in record.args or () if isinstance(part, Exception)]
    return min([*errors, raised], key=lambda error: isinstance(error, RetriableError))


def _above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG


def _read_properties(path: Path) -> list[tuple[str, Any, str]]:
    """`(name, value, place)` for each line. Errors give the place alone, as any line may hold a secret."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    entries = []
    for number, line in enumerate(map(str.strip, lines), 1):
        name, equals, value = map(str.strip, line.partition("="))
        if not line or line.startswith("#") or name in ("bootstrap.servers", "bootstrap_servers"):
            continue
        if not equals:
            raise InputError(f"{path}, line {number}: expected name=value")
        entries.append((name, value, f"{path}, line {number}"))
    return entries


def _setting(name: str, value: Any, place: str) -> tuple[str, Any]:
    """A setting under kafka-python's name, with text converted to the type of its default."""
    name = name.lower().replace(".", "_")
    name = _LIBRDKAFKA_NAMES.get(name, name)
    if name not in _KNOWN or not _SETTABLE.fullmatch(name):
        raise InputError(f"{place}: not a client setting that streamgl accepts; docs/kafka.md lists them")
    if not isinstance(value, str):
        return name, value
    if name in OBJECTS:
        raise InputError(f"{place}: {name} is an object, which only a Python program can give")
    if name in ("security_protocol", "sasl_mechanism"):
        value = value.upper()
    if name in _CHOICES and value not in _CHOICES[name]:
        raise InputError(f"{place}: {name} must be one of {', '.join(_CHOICES[name])}")
    if name.endswith("file") and not Path(value).is_file():
        raise InputError(f"{place}: {name} names no file")
    if isinstance(_KNOWN[name], bool):
        if value.lower() not in ("true", "false"):
            raise InputError(f"{place}: {name} must be true or false")
        return name, value.lower() == "true"
    if isinstance(_KNOWN[name], int):
        if not value.isdecimal():
            raise InputError(f"{place}: {name} must be a whole number")
        return name, int(value)
    return name, value
