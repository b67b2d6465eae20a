"""Failures that a user can act on. Each message is one line that names the cause."""


class TallyroomError(Exception):
    """Printed without a traceback."""


class Invalid(TallyroomError):
    """Bad input. `status` is the stable word that clients match on."""

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Unavailable(TallyroomError):
    """The store did not answer. Worth retrying; a write may or may not have happened, or may yet."""


class Damaged(TallyroomError):
    """The store has lost something, or may have. Only `recover` may change it."""


class WrongStore(TallyroomError):
    """The store that this process opened is no longer at its place."""


class Replaced(WrongStore):
    """Another copy of the same election has taken the store's place, so a new process could serve it."""
