"""Lets one item for each key go ahead, and holds the others with that key until it is done."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Turns(Generic[T]):
    def __init__(self) -> None:
        self._taken: set[Hashable] = set()
        self._waiting: dict[Hashable, list[T]] = {}

    def is_any_taken(self, keys: Sequence[Hashable]) -> bool:
        return not self._taken.isdisjoint(keys)

    def enter(self, keys: Sequence[Hashable], waiter: Callable[[int], T]) -> range | list[int]:
        """Returns the positions whose turn it is. For each other position, what `waiter` gives is held."""
        if len(distinct := set(keys)) == len(keys) and self._taken.isdisjoint(distinct):
            self._taken |= distinct
            return range(len(keys))
        ready = []
        for position, key in enumerate(keys):
            if key in self._taken:
                self._waiting.setdefault(key, []).append(waiter(position))
            else:
                self._taken.add(key)
                ready.append(position)
        return ready

    def leave(self, keys: Sequence[Hashable]) -> dict[int, list[T]]:
        """Frees these keys. Returns, by the position of its key, what was held, in order of arrival."""
        self._taken.difference_update(keys)
        if not self._waiting:
            return {}
        return {position: self._waiting.pop(key) for position, key in enumerate(keys) if key in self._waiting}
