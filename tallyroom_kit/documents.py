"""Bodies that many readers ask for."""

import gzip
import hashlib

from aiohttp import web


class Document:
    """A body that is encoded, compressed and tagged once, and sent to any number of readers."""

    def __init__(self, body: bytes, headers: dict[str, str]) -> None:
        self.body = body
        self._compressed = gzip.compress(body, 6, mtime=0)
        self._tag = f'"{hashlib.blake2s(body, digest_size=12).hexdigest()}"'
        # Weak, since both encodings carry it.
        self._headers = headers | {"ETag": f"W/{self._tag}", "Vary": "Accept-Encoding"}
        self._compressed_headers = self._headers | {"Content-Encoding": "gzip"}

    def response(self, request: web.BaseRequest) -> web.Response:
        headers = request.headers
        if self._tag in headers.get("If-None-Match", ""):
            return web.Response(status=304, headers=self._headers)
        if "gzip" in headers.get("Accept-Encoding", ""):
            return web.Response(body=self._compressed, headers=self._compressed_headers)
        return web.Response(body=self.body, headers=self._headers)
