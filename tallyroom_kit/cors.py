"""Lets pages of other origins call some routes."""

from collections.abc import Collection
from functools import partial

from aiohttp import web

from tallyroom_kit.quick_json import QuickJson
from tallyroom_kit.routing import Handler, Routes, failure_response

_ADDED = web.RequestKey("cors", dict[str, str])
_ALLOW_ORIGIN = "Access-Control-Allow-Origin"
_EXPOSED = {"Access-Control-Expose-Headers": "ETag, Retry-After"}
_PREFLIGHT = {
    "Access-Control-Allow-Headers": "Authorization, Content-Type, If-None-Match, Last-Event-ID",
    "Access-Control-Max-Age": "7200",  # Without it a browser would ask again before nearly every vote.
}


def opened(routes: Routes, origins: Collection[str] | None) -> Routes:
    """The routes with their preflights, open to these origins or, with None, to all."""
    policy, methods = _Policy(origins), dict[str, list[str]]()
    for method, path in routes:
        methods.setdefault(path, []).append(method)
    return {route: partial(policy.handle, handler) for route, handler in routes.items()} | {
        ("OPTIONS", path): partial(policy.preflight, ", ".join(some)) for path, some in methods.items()
    }


def cross_origin_headers(request: web.BaseRequest) -> dict[str, str]:
    """For a handler that sends its headers before it returns, as a stream does."""
    return dict(request.get(_ADDED, {}))


class _Policy:
    def __init__(self, origins: Collection[str] | None) -> None:
        # A refusal varies by origin too. Otherwise a cache could give it to a listed origin.
        vary = {"Vary": "Origin"}
        self._others = {_ALLOW_ORIGIN: "*", **_EXPOSED} if origins is None else vary
        self._listed = {origin: {_ALLOW_ORIGIN: origin, **_EXPOSED, **vary} for origin in origins or ()}

    def _headers(self, request: web.BaseRequest) -> dict[str, str]:
        return self._listed.get(request.headers.get("Origin", ""), self._others)

    async def handle(self, handler: Handler, request: web.BaseRequest) -> web.StreamResponse:
        request[_ADDED] = added = self._headers(request)
        try:
            response = await handler(request)
        except Exception as error:  # A page must be able to read why it was refused.
            response = failure_response(error)
        if isinstance(response, QuickJson):
            response.more_headers = tuple(added.items())
        elif not response.prepared:
            own_vary = response.headers.get("Vary")
            response.headers.popall(_ALLOW_ORIGIN, None)
            response.headers.update(added)
            if own_vary and "Vary" in added:
                response.headers["Vary"] = f"{own_vary}, Origin"
        return response

    async def preflight(self, methods: str, request: web.BaseRequest) -> web.Response:
        headers = self._headers(request)
        if _ALLOW_ORIGIN in headers:
            headers = headers | _PREFLIGHT | {"Access-Control-Allow-Methods": methods}
        return web.Response(status=204, headers=headers)
