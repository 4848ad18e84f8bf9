"""Who may ask. Any site that the operator visits can make their browser send requests to 127.0.0.1."""

import hmac
import ipaddress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

_WITHOUT_DATA = ("/", "/healthz")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Refuses other sites' requests. With a `token` it asks for that, and without it for a local Host."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self._token is None and not is_loopback(_without_port(headers.get("host", ""))):
            return _refused(403, "without STREAMGL_TOKEN, the console answers only as localhost or 127.0.0.1")
        is_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        if _is_from_another_site(headers) and not is_link:
            return _refused(403, "requests from other sites are refused")
        if self._token is None or scope["path"] in _WITHOUT_DATA:
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode()):
            return None
        return _refused(
            401, "send the token as 'Authorization: Bearer TOKEN'", {"WWW-Authenticate": "Bearer"}
        )


def _is_from_another_site(headers: Headers) -> bool:
    """By the browser's own word, which also holds behind a proxy. It gives none over plain remote HTTP."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("none", "same-origin")
    return "origin" in headers and headers["origin"].partition("//")[2] != headers.get("host")


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if name and port.isdigit() else host).removeprefix("[").removesuffix("]")


def _refused(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": reason}, status, headers)
