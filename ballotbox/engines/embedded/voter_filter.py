"""A Bloom filter in front of the voters, which spares RocksDB the look-up of nearly every new voter.

If it wrongly said "new", a voter could vote twice. It cannot, for these reasons. It lives only in the memory
of the one process that writes the database, and is never stored. A voter is added before the commit that
stores it. The voters that were stored earlier are read in, a few with each commit, and until the last of them
is in, every voter is looked up in RocksDB as if there were no filter.
"""

import numpy as np
import numpy.typing as npt
import rocksdict

# A filter cannot grow, so a larger layer is begun when one is full. These take 8, 64 and 256 MiB.
_LAYER_WORDS = 1 << 20, 1 << 23, 1 << 25
_KEYS_A_WORD = 5  # A full layer then passes about one new voter in a hundred on to RocksDB.
_BITS_A_KEY = 5
_READ_IN_A_VOTE = 4
_READ_IN_MIN = 500

_Words = npt.NDArray[np.uint64]
_ONE, _SIX_BITS = np.uint64(1), np.uint64(63)
_BIT_SHIFTS = np.arange(64 - 6 * _BITS_A_KEY, 64, 6, dtype=np.uint64)[:, np.newaxis]


class Probe:
    """Where some keys lie in a layer. All the bits of a key are in one word, which is one read of memory."""

    def __init__(self, keys: list[bytes]) -> None:
        self._hashes = np.fromiter(map(hash, keys), np.int64, len(keys))
        self.bits: _Words = np.bitwise_or.reduce(
            _ONE << ((self._hashes.view(np.uint64) >> _BIT_SHIFTS) & _SIX_BITS)
        )

    def words(self, layer: _Words) -> npt.NDArray[np.int64]:
        return self._hashes & (layer.size - 1)


class VoterFilter:
    def __init__(self, voters: rocksdict.Rdict, layer_words: tuple[int, ...] = _LAYER_WORDS) -> None:
        self._voters = voters
        self._layer_words = layer_words
        self._layers: list[_Words] = []
        self._room = 0
        self._read_up_to: bytes | None = b""  # None once every stored voter is in.

    def maybe_stored(self, probe: Probe) -> list[int] | None:
        """The positions of the keys that RocksDB must be asked about. None means all."""
        if self._read_up_to is not None:
            self._read_in(max(_READ_IN_MIN, _READ_IN_A_VOTE * probe.bits.size))
            return None
        found = np.zeros(probe.bits.size, np.bool_)
        for layer in self._layers:
            found |= layer[probe.words(layer)] & probe.bits == probe.bits
        positions: list[int] = np.flatnonzero(found).tolist()
        return positions

    def add(self, probe: Probe) -> None:
        if self._room <= 0:
            words = self._layer_words[min(len(self._layers), len(self._layer_words) - 1)]
            self._layers.append(np.zeros(words, np.uint64))
            self._room = words * _KEYS_A_WORD
        # Two keys may share a word, and a plain `|=` on chosen words would then lose one of them.
        np.bitwise_or.at(self._layers[-1], probe.words(self._layers[-1]), probe.bits)
        self._room -= probe.bits.size

    def _read_in(self, count: int) -> None:
        items, keys = self._voters.iter(), list[bytes]()
        items.seek(self._read_up_to or b"")
        while items.valid() and len(keys) < count:
            keys.append(items.key())
            items.next()
        items.status()  # A read error also ends an iterator, and must not pass for the end.
        self.add(Probe(keys))
        self._read_up_to = items.key() if items.valid() else None
