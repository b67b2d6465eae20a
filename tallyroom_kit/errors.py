"""Failures that a user can act on. Each message is one line that names the cause."""

import msgspec


class TallyroomError(Exception):
    """Printed without a traceback."""


class Invalid(TallyroomError):
    """Bad input. `status` is the stable word that clients match on."""

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Unavailable(TallyroomError):
    """The store did not answer. Worth retrying; a write may or may not have happened, or may yet."""


class Problem(msgspec.Struct):
    """An error as HTTP carries it. `status` is a stable word; `detail` names the cause."""

    status: str
    detail: str
