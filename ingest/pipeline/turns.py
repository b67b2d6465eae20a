"""Lets one item for each key go ahead, and holds the others with that key until it is done."""

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Turns(Generic[T]):
    def __init__(self) -> None:
        self._leaders: dict[Hashable, T] = {}
        self._followers: dict[Hashable, list[T]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._leaders

    def enter(self, keys: Sequence[Hashable], items: list[T]) -> list[T]:
        """Returns the items whose turn it is, in order. No object may be in here twice."""
        leaders_before = len(self._leaders)
        leaders = list(map(self._leaders.setdefault, keys, items))
        if len(self._leaders) == leaders_before + len(items):
            return items
        ready: list[T] = []
        for key, item, leader in zip(keys, items, leaders, strict=True):
            (ready if item is leader else self._followers.setdefault(key, [])).append(item)
        return ready

    def leave(self, keys: Sequence[Hashable]) -> list[tuple[T, list[T]]]:
        """Frees these keys. Returns each leader that others waited for, with those in order of arrival."""
        leaders = list(map(self._leaders.pop, keys))
        if not self._followers:
            return []
        return [
            (leader, self._followers.pop(key))
            for key, leader in zip(keys, leaders, strict=True)
            if key in self._followers
        ]
