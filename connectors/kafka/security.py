"""TLS and SASL. The client ignores settings that it cannot honour, so here each one works or is refused."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

from streamgl.connectors.service.tls import tls_context
from streamgl.errors import InputError


class _Mechanism(NamedTuple):
    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    package: str | None = None


_PASSWORD = _Mechanism(needs=("sasl_plain_username", "sasl_plain_password"))
_KERBEROS = ("sasl_kerberos_name", "sasl_kerberos_service_name", "sasl_kerberos_domain_name")
MECHANISMS = {
    "PLAIN": _PASSWORD,
    "SCRAM-SHA-256": _PASSWORD,
    "SCRAM-SHA-512": _PASSWORD,
    "OAUTHBEARER": _Mechanism(needs=("sasl_oauth_token_provider",)),
    "GSSAPI": _Mechanism(takes=_KERBEROS, package="gssapi"),
    "AWS_MSK_IAM": _Mechanism(package="botocore"),
}
OBJECTS = ("ssl_context", "sasl_oauth_token_provider")  # which no text can stand for


def secured(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings`, checked, and with those of TLS gathered in an `ssl_context`."""
    protocol = settings.get("security_protocol", "PLAINTEXT")
    for name in settings:
        for layer in ("SSL", "SASL"):
            if name.startswith(f"{layer.lower()}_") and layer not in protocol:
                raise InputError(f"{name} is set, but security_protocol is {protocol}, which has no {layer}")
    if "SASL" in protocol:
        _check_sasl({name: value for name, value in settings.items() if name.startswith("sasl_")}, protocol)
    if "SSL" not in protocol:
        return dict(settings)
    tls = {name.removeprefix("ssl_"): value for name, value in settings.items() if name.startswith("ssl_")}
    rest = {name: value for name, value in settings.items() if not name.startswith("ssl_")}
    return rest | {"ssl_context": _context(tls)}


def _context(tls: dict[str, Any]) -> Any:
    if (context := tls.pop("context", None)) is not None:
        if tls:
            raise InputError(f"ssl_{next(iter(tls))} has no effect beside ssl_context; set it on the context")
        return context
    if "ciphers" in tls:
        raise InputError(
            "ssl_ciphers is not supported, as Python cannot restrict those of TLS 1.3; set them on the broker"
        )
    for name in ("keyfile", "password"):
        if name in tls and "certfile" not in tls:
            raise InputError(f"ssl_{name} needs ssl_certfile")
    return tls_context(**tls)


def _check_sasl(sasl: dict[str, Any], protocol: str) -> None:
    if (chosen := sasl.pop("sasl_mechanism", None)) is None:
        raise InputError(f"security_protocol {protocol} needs a sasl_mechanism")
    needs, takes, package = MECHANISMS[chosen]
    for name in needs:
        if not sasl.get(name):
            how = ", which only a Python program can give" if name in OBJECTS else ""
            raise InputError(f"sasl_mechanism {chosen} needs {name}{how}")
    if unused := sasl.keys() - {*needs, *takes}:
        raise InputError(f"{min(unused)} has no effect with sasl_mechanism {chosen}")
    if chosen == "AWS_MSK_IAM" and protocol != "SASL_SSL":
        raise InputError("sasl_mechanism AWS_MSK_IAM needs security_protocol SASL_SSL")
    if package is not None and find_spec(package) is None:
        raise InputError(f"sasl_mechanism {chosen} needs the package {package}: pip install {package}")
