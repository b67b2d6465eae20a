"""Addresses that people type."""

import contextlib
from urllib.parse import urlsplit

from tallyroom_kit.errors import TallyroomError


def checked_url(option: str, url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not set(url) & set("#? "):
            return url.rstrip("/")
    raise TallyroomError(f"{option} must be an address such as https://vote.example.org, not {url!r}")
