"""The routes. All run on the server's one thread: more would take more turns from the one that learns."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.registry import Collector
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from streamgl.console.console import Console
from streamgl.console.live import LiveNetwork
from streamgl.console.metrics import Metrics
from streamgl.errors import InputError
from streamgl.report.documents import Document, UnknownError, text, to_json
from streamgl.report.page import render

MAX_BODY_BYTES = 65_536
ACTION_SECONDS = 10.0
# The shares of the time that making a document anew may take. Ten pages share one overview, but not the rest.
_OVERVIEW_SHARE, _DETAIL_SHARE = 0.02, 0.002
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
}


class Api:
    """`app` serves `console`, with the metrics of `registry` after its own."""

    def __init__(
        self, console: Console, registry: CollectorRegistry | None, healthy: Callable[[], bool] | None
    ) -> None:
        self._console = console
        self._collectors: list[Collector] = [Metrics(console), *([] if registry is None else [registry])]
        self._is_connected = healthy or (lambda: True)
        routes = [
            Route("/", self._page),
            Route("/healthz", self._health),
            Route("/metrics", self._metrics),
            Route("/api/networks", self._networks),
            Route("/api/overview", self._overview),
            Route("/api/history", self._history),
            Route("/api/sensor", self._sensor),
            Route("/api/graph", self._edges),
            Route("/api/links", self._edges),
            Route("/api/actions", self._act, methods=["POST"]),
        ]
        refusals = dict.fromkeys((HTTPException, InputError, ClientDisconnect), _refusal)
        self.app = Starlette(routes=routes, exception_handlers=refusals)

    async def _page(self, _: Request) -> Response:
        return Response(render("console"), headers=_HEADERS, media_type="text/html")

    async def _health(self, _: Request) -> Response:
        if not self._is_connected():
            return _json({"status": "disconnected"}, 503)
        return _json({"status": "ended" if self._console.has_ended else "ok"})

    async def _metrics(self, _: Request) -> Response:
        body = b"".join(generate_latest(collector) for collector in self._collectors)
        return Response(body, headers=_HEADERS | {"Content-Type": CONTENT_TYPE_LATEST})

    async def _networks(self, _: Request) -> Response:
        networks = [
            {
                "name": name,
                "sensors": len(network.recording.traces.columns),
                "samples": network.recording.now.sample,
                "alarms": len(network.recording.status.standing),
            }
            for name, network in self._console.networks.items()
        ]
        title = text(self._console.title)
        return _json({"title": title, "connected": self._is_connected(), "networks": networks})

    async def _overview(self, request: Request) -> Response:
        network = self._network(request)
        network.look("links" if request.query_params.get("showing") == "links" else "graph")
        body = network.cached("overview", lambda: self._describe(network), _OVERVIEW_SHARE)
        tag = {"ETag": f'"{hash(body):x}"'}
        if request.headers.get("if-none-match") == tag["ETag"]:
            return Response(status_code=304, headers=_HEADERS | tag)
        return Response(body, headers=_HEADERS | tag, media_type="application/json")

    def _describe(self, network: LiveNetwork) -> Document:
        facts = {"watched_since": network.watched_since, "ended": self._console.has_ended}
        return facts | network.documents.overview()

    async def _history(self, request: Request) -> Response:
        network = self._network(request)
        return _json(network.cached("history", network.documents.history, _OVERVIEW_SHARE / 2))

    async def _sensor(self, request: Request) -> Response:
        network, node = self._network(request), request.query_params.get("node", "")
        return _json(network.cached(("sensor", node), lambda: network.documents.sensor(node), _DETAIL_SHARE))

    async def _edges(self, request: Request) -> Response:
        try:
            sample = float(request.query_params.get("sample", math.inf))
        except ValueError:
            raise InputError("sample must be a number") from None
        network, kind = self._network(request), request.url.path.rpartition("/")[2]
        if sample == math.inf:
            network.look(kind)
        return _json(network.documents.edges(kind, sample))

    async def _act(self, request: Request) -> Response:
        network, (action, target) = self._network(request), await _action(request)
        if network.recording.status.sensitivity is None:
            raise InputError("this network is learned without a monitor, so it has no alarms")
        future = network.pipeline.submit(lambda monitor: monitor.act(action, target))
        outcome = asyncio.wrap_future(future)
        await asyncio.wait([outcome], timeout=ACTION_SECONDS)
        if future.cancel():
            raise HTTPException(503, "learning is held up, so nothing was done; try again")
        try:
            await outcome
        except InputError:
            raise
        except Exception as failure:  # whatever kept the checkpoint from being written
            raise HTTPException(503, f"that could not be saved: {failure}") from None
        network.forget_cached()
        return _json({"status": "done"})

    def _network(self, request: Request) -> LiveNetwork:
        return self._console.network(request.query_params.get("network"))


async def _action(request: Request) -> tuple[str, str | int | None]:
    # Another site's form can post text, but not JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "send the action as application/json")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BODY_BYTES:
            raise HTTPException(413, f"an action has at most {MAX_BODY_BYTES:,} bytes")
    try:
        asked = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise InputError(f"the action is not JSON: {error}") from None
    match asked:
        case {"action": str(action), "target": str() | int() | None as target} if not isinstance(
            target, bool
        ):
            return action, target
    raise InputError('an action looks like {"action": "mute", "target": "roof"}')


def _json(document: Any, status: int = 200) -> Response:
    body = document if isinstance(document, bytes) else to_json(document)
    return Response(body, status, _HEADERS, "application/json")


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": text(error.detail)}, error.status_code)
    return _json({"error": text(error)}, 404 if isinstance(error, UnknownError) else 400)
