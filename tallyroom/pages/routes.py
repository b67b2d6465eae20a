"""The results page and the ballot page, served from the package."""

import re
from importlib.resources import files
from urllib.parse import quote, unquote

from aiohttp import web

from tallyroom_kit.documents import Document
from tallyroom_kit.routing import ANY_OTHER_PATH, Handler, Routes, no_such_route

_PAGES = {"results.html": "/", "ballot.html": "/vote"}
_MISSING_PAGE = "missing.html"
_NEAR_BALLOT_PATH = re.compile(r"/+vote\b", re.IGNORECASE)
_BALLOT_FRAGMENT = re.compile(r"vt\..*|receipt.*", re.DOTALL)
_DEPTH_MAX = 20  # Keeps the answer small, however many slashes a path has.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "public, max-age=60",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def _serving(document: Document) -> Handler:
    async def handler(request: web.BaseRequest) -> web.Response:
        return document.response(request)

    return handler


def _serving_strays(missing_page: str) -> Handler:
    """Leads a voting link that a mail program has changed to the ballot, and tells a browser of any other."""

    async def handler(request: web.BaseRequest) -> web.Response:
        # Relative, because a proxy may serve the pages under a prefix that the gateway never sees.
        depth = min(request.rel_url.raw_path.count("/") - 1, _DEPTH_MAX)
        root = "../" * depth or "./"
        headers = _HEADERS | {"Cache-Control": "no-store"}
        if _NEAR_BALLOT_PATH.match(request.path):
            # Without a fragment of its own, a redirect keeps the one that the browser has.
            found = _BALLOT_FRAGMENT.search(unquote(request.path))
            fragment = f"#{quote(found[0], safe='=')}" if found else ""
            return web.Response(status=302, headers=headers | {"Location": f"{root}vote{fragment}"})
        if "text/html" not in request.headers.get("Accept", ""):
            return no_such_route()
        page = missing_page.replace("{root}", root)
        return web.Response(status=404, text=page, content_type="text/html", headers=headers)

    return handler


def page_routes() -> Routes:
    routes: Routes = {}
    for file in (files("tallyroom.pages") / "static").iterdir():
        if file.name == _MISSING_PAGE:
            routes["GET", ANY_OTHER_PATH] = _serving_strays(file.read_text("utf-8"))
        elif kind := _TYPES.get(file.name.rpartition(".")[2]):
            document = Document(file.read_bytes(), _HEADERS | {"Content-Type": f"{kind}; charset=utf-8"})
            routes["GET", _PAGES.get(file.name, f"/static/{file.name}")] = _serving(document)
    return routes
