"""A schema registry with Confluent's API, asked only for schemas that messages name."""

import base64
import json
import os
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

from streamgl.errors import InputError

USERNAME, PASSWORD = "STREAMGL_REGISTRY_USERNAME", "STREAMGL_REGISTRY_PASSWORD"

_TIMEOUT_SECONDS = 3
_MAX_BYTES = 16 << 20
_NOT_FOUND = (40401, 40402, 40403)  # the API's codes for a subject, a version and a schema


class RegistryError(Exception):
    """No answer to rely on. Asking again later may give one."""


class Registry:
    """The registry at `url`. A login for it comes from the environment."""

    def __init__(self, url: str) -> None:
        if "@" in url:
            raise InputError(f"--schema-registry takes no login; set {USERNAME} and {PASSWORD}")
        if urlsplit(url).scheme not in ("http", "https"):
            raise InputError(f"--schema-registry must begin with http:// or https://, unlike {url!r}")
        self.url = url.rstrip("/")
        login = f"{os.environ.get(USERNAME, '')}:{os.environ.get(PASSWORD, '')}"
        self._authorization = None if login == ":" else f"Basic {base64.b64encode(login.encode()).decode()}"

    def by_id(self, number: int) -> dict[str, Any] | None:
        """The entry with `schema`, and perhaps `schemaType` and `references`; None if there is none."""
        return self._get(f"schemas/ids/{number}")

    def by_subject(self, subject: str, version: int) -> dict[str, Any] | None:
        return self._get(f"subjects/{quote(subject, safe='')}/versions/{version}")

    def _get(self, path: str) -> dict[str, Any] | None:
        request = Request(f"{self.url}/{path}", headers={"Accept": "application/vnd.schemaregistry.v1+json"})
        if self._authorization is not None:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            try:
                response = urlopen(request, timeout=_TIMEOUT_SECONDS)
            except HTTPError as refusal:
                response = refusal
            with response:
                body = response.read(_MAX_BYTES)
        except (OSError, HTTPException) as error:
            raise RegistryError(getattr(error, "reason", error)) from None
        match response.status, _json(body):
            case 200, {"schema": str()} as entry:
                return dict(entry)
            case 404, {"error_code": code} if code in _NOT_FOUND:  # any other 404 is a wrong address
                return None
            case 401 | 403, _:
                raise RegistryError(f"HTTP {response.status}; check {USERNAME} and {PASSWORD}")
        raise RegistryError(
            f"HTTP {response.status} and no schema at {path}; is that the address of its API?"
        )


def _json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        return None
