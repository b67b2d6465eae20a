"""The ways in which a store can be unfit for use."""

from tallyroom_kit.errors import TallyroomError


class Damaged(TallyroomError):
    """The store has lost something, or may have. Only `recover` may change it."""


class WrongStore(TallyroomError):
    """The store that this process opened is no longer at its place."""


class Replaced(WrongStore):
    """Another copy of the same election has taken the store's place, so a new process could serve it."""
