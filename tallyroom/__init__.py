"""The public `Client`, the command line, and the wiring of a server process."""

from typing import TYPE_CHECKING

__all__ = ["Client", "Result", "TallyroomError", "Unanswered"]

if TYPE_CHECKING:
    from ballotbox.api.client import Client, Unanswered
    from ballotbox.api.messages import Result
    from tallyroom_kit.errors import TallyroomError
else:

    def __getattr__(name: str) -> object:
        """On first use, since every command imports this package and most need no HTTP client."""
        if name not in __all__:
            raise AttributeError(f"module 'tallyroom' has no attribute {name!r}")
        from ballotbox.api import client

        return getattr(client, name)
