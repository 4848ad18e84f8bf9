"""How to reach an MQTT broker."""

import os
from typing import Any
from urllib.parse import urlsplit

from streamgl.connectors.service.tls import tls_context
from streamgl.errors import InputError

_PREFIX = "STREAMGL_MQTT_"
_PORTS = {"mqtt": 1883, "mqtts": 8883}


class MqttBroker:
    """A broker's address, and how to log in to it.

    Parameters
    ----------
    address
        HOST or HOST:PORT, after `mqtts://` for TLS.
    username, password
        By default STREAMGL_MQTT_USERNAME and STREAMGL_MQTT_PASSWORD.
    ca_file
        The authorities to trust, as PEM. By default the system's.
    cert_file, key_file
        A client certificate and its key. STREAMGL_MQTT_KEY_PASSWORD opens an encrypted key.

    Examples
    --------
    >>> MqttBroker("mqtts://plant.example", username="streamgl")
    MqttBroker('mqtts://plant.example:8883')
    """

    def __init__(
        self,
        address: str,
        username: str | None = None,
        password: str | None = None,
        ca_file: str | None = None,
        cert_file: str | None = None,
        key_file: str | None = None,
    ) -> None:
        if "@" in address:
            raise InputError(f"--broker takes no login; give --username, and set {_PREFIX}PASSWORD")
        try:
            url = urlsplit(address if "://" in address else f"mqtt://{address}")
            self.host, self.port = url.hostname or "", url.port or _PORTS[url.scheme]
            if url.scheme not in _PORTS or not self.host or url.path.strip("/"):
                raise ValueError
        except (ValueError, KeyError):
            raise InputError(
                f"--broker is HOST:PORT or, for TLS, mqtts://HOST:PORT; not {address!r}"
            ) from None
        self.address = f"{url.scheme}://{url.netloc}{'' if url.port else f':{self.port}'}"
        self._username = username or os.environ.get(f"{_PREFIX}USERNAME")
        self._password = password or os.environ.get(f"{_PREFIX}PASSWORD")
        if self._password and not self._username:
            raise InputError(f"a password needs --username, or {_PREFIX}USERNAME")
        if url.scheme == "mqtt" and (ca_file or cert_file or key_file):
            raise InputError("certificates are for TLS: write the broker as mqtts://HOST:PORT")
        if key_file and not cert_file:
            raise InputError("--key-file needs --cert-file")
        key_password = os.environ.get(f"{_PREFIX}KEY_PASSWORD")
        self._tls = tls_context(ca_file, cert_file, key_file, key_password) if url.scheme == "mqtts" else None

    def client(self, client_id: str, **settings: Any) -> Any:
        """A paho client for MQTT 5, not yet connected."""
        try:
            import paho.mqtt.client as paho
            from paho.mqtt.enums import CallbackAPIVersion
        except ImportError:
            raise InputError('MQTT needs paho-mqtt: run `pip install ".[mqtt]"` in streamgl') from None
        client = paho.Client(CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5, **settings)
        if self._username:
            client.username_pw_set(self._username, self._password)
        if self._tls is not None:
            client.tls_set_context(self._tls)
        return client

    def __repr__(self) -> str:
        return f"MqttBroker({self.address!r})"
