"""Routes requests, and gives every failure one JSON shape.

It sits on aiohttp's low-level server, which spares each vote the application router and middleware.
"""

import logging
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from tallyroom_kit.errors import Invalid, Problem, TallyroomError

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
Routes = dict[tuple[str, str], Handler]  # By method and path. A path may end in one `{parameter}`.
ANY_OTHER_PATH = "*"  # Stands for every path that has no route of its own.

log = logging.getLogger(__name__)
# Any other word means that a field is wrong: 422.
HTTP_STATUS = {
    "invalid_json": 400,
    "incomplete_body": 400,
    "bad_credential": 401,
    "not_open": 403,
    "closed": 403,
    "state_not_allowed": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_large": 413,
    "unavailable": 503,
}
_JSON = {"Content-Type": "application/json", "Cache-Control": "no-store"}
_EXTRA_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_encode = msgspec.json.Encoder().encode


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(body), status=status, headers=_JSON)


def problem_response(word: str, detail: str) -> web.Response:
    response = json_response(Problem(word, detail), HTTP_STATUS.get(word, 422))
    response.headers.update(_EXTRA_HEADERS.get(response.status, {}))
    return response


def failure_response(error: Exception) -> web.Response:
    if isinstance(error, Invalid):
        return problem_response(error.status, str(error))
    if isinstance(error, TallyroomError):
        # The store's own words are for the operator, not for the public.
        log.warning("request failed", extra={"cause": str(error)})
    else:
        log.error("request failed", exc_info=error)
    return problem_response("unavailable", "the store cannot be reached just now: send it again")


def path_parameter(request: web.BaseRequest) -> str:
    return request.path.rpartition("/")[2]


def bearer(request: web.BaseRequest) -> str:
    """The credential in `Authorization: Bearer`, or an empty string."""
    scheme, _, credential = request.headers.get("Authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def no_such_route() -> web.Response:
    return problem_response("not_found", "there is no such route: see /openapi.json")


class Router:
    def __init__(self, routes: Routes) -> None:
        # A path with a parameter is filed under its parent and a slash.
        self._paths: dict[str, dict[str, Handler]] = {}
        for (method, path), handler in routes.items():
            methods = self._paths.setdefault(path.partition("{")[0], {})
            methods[method] = handler
            if method == "GET":
                methods["HEAD"] = handler
        self._other_paths = self._paths.pop(ANY_OTHER_PATH, {})

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        methods = self._paths.get(request.path)
        if methods is None and (parent := request.path.rpartition("/")[0]):
            methods = self._paths.get(f"{parent}/")
        if methods is None:
            methods = self._other_paths
            if request.method not in methods:
                return no_such_route()
        if (handler := methods.get(request.method)) is None:
            response = problem_response("method_not_allowed", f"this route takes {' or '.join(methods)}")
            response.headers["Allow"] = ", ".join(methods)
            return response
        try:
            return await handler(request)
        except Exception as error:
            return failure_response(error)
