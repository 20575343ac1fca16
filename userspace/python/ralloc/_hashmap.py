# SPDX-License-Identifier: MIT
"""Hash maps. Keys and values are stored with a type tag, unless the map is opened raw."""

from __future__ import annotations

import math
import pickle
import sys
from collections.abc import ItemsView, Iterator, MutableMapping, ValuesView
from typing import TYPE_CHECKING, Any, NamedTuple

from ._heap import Heap, NamedHeapUser

if TYPE_CHECKING:
    from ._native import MapHandle

# libralloc increments any value of this size, so only integers may have it.
_COUNTER_SIZE = 8
_BYTES_TAG, _STRING_TAG, _INTEGER_TAG, _PICKLE_TAG, _PADDING_TAG = b"b", b"s", b"i", b"p", b"_"
_MISSING: Any = object()


class HashMapStats(NamedTuple):
    """The state of a hash map, as in struct ralloc_hashmap_stats."""

    entries: int
    bytes: int
    index_bytes: int
    limit: int
    evictions: int
    expirations: int
    evict: bool


def _encode_key(key: object) -> bytes:
    if isinstance(key, str):
        return _STRING_TAG + key.encode(errors="surrogatepass")
    if isinstance(key, bytes):
        return _BYTES_TAG + key
    if isinstance(key, int):
        return b"%b%x" % (_INTEGER_TAG, key)
    raise TypeError(f"a key must be str, bytes or int, not {type(key).__name__}")


def _encode_value(value: object) -> bytes:
    if type(value) is int and -(1 << 63) <= value < 1 << 63:
        return value.to_bytes(_COUNTER_SIZE, sys.byteorder, signed=True)
    if type(value) is bytes or type(value) is str:
        data = _encode_key(value)
    else:
        data = _PICKLE_TAG + pickle.dumps(value, 5)
    return _PADDING_TAG + data if len(data) == _COUNTER_SIZE else data


def _decode_tagged(data: bytes) -> Any:
    tag = data[:1]
    if tag == _STRING_TAG:
        return data[1:].decode(errors="surrogatepass")
    if tag == _BYTES_TAG:
        return data[1:]
    if tag == _INTEGER_TAG:
        return int(data[1:], 16)
    if tag == _PICKLE_TAG:
        return pickle.loads(memoryview(data)[1:])
    if tag == _PADDING_TAG:
        return _decode_tagged(data[1:])
    raise ValueError(f"an entry has the unknown type tag {tag!r}; open the map with raw=True")


def _decode_value(data: bytes) -> Any:
    if len(data) == _COUNTER_SIZE:
        return int.from_bytes(data, sys.byteorder, signed=True)
    return _decode_tagged(data)


def _convert_to_bytes(data: Any) -> bytes:
    return data if type(data) is bytes else memoryview(data).tobytes()


def _convert_ttl(ttl: float | None) -> int:
    """Convert seconds or None to libralloc's milliseconds."""
    if ttl is None:
        return 0
    if not 0 < ttl < math.inf:
        raise ValueError(f"ttl must be a positive, finite number of seconds or None, got {ttl}")
    return math.ceil(ttl * 1000)


class HashMap(NamedHeapUser, MutableMapping[Any, Any]):
    """The hash map of a name in a heap, which is created if the heap is writable.

    Keys are str, bytes or int, and values are anything that can be pickled. With raw, both
    are bytes and are stored as they are, as C programs expect. limit is in bytes; 0 is nearly
    all of the heap. With evict, a full map evicts entries instead of raising
    OutOfMemoryError. ttl is this object's default time to live, in seconds.
    """

    def __init__(
        self,
        heap: Heap,
        name: str,
        *,
        limit: int = 0,
        evict: bool = False,
        ttl: float | None = None,
        raw: bool = False,
    ) -> None:
        super().__init__(heap, name)
        self._default_ttl_ms = _convert_ttl(ttl)
        self._encode_key = _convert_to_bytes if raw else _encode_key
        self._encode_value = _convert_to_bytes if raw else _encode_value
        self._decode_key = _convert_to_bytes if raw else _decode_tagged
        self._decode_value = _convert_to_bytes if raw else _decode_value
        self._map: MapHandle | None = self._get_handle().open_hashmap(name, limit, evict)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handle": self._get_handle(), "_map": None}

    def _get_map(self) -> MapHandle:
        if self._map is None:
            self._map = self._get_handle().open_hashmap(self.name, 0, False)
        return self._map

    def _get_ttl_ms(self, ttl: float | None) -> int:
        return self._default_ttl_ms if ttl is _MISSING else _convert_ttl(ttl)

    def __getitem__(self, key: Any) -> Any:
        data = self._get_map().get(self._encode_key(key))
        if data is None:
            raise KeyError(key)
        return self._decode_value(data)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._get_map().set(self._encode_key(key), self._encode_value(value), self._default_ttl_ms)

    def __delitem__(self, key: Any) -> None:
        if not self._get_map().delete(self._encode_key(key)):
            raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return self._get_map().get_ttl(self._encode_key(key)) is not None

    def __len__(self) -> int:
        return self._get_map().count()

    def _iterate_entries(self, *, with_values: bool) -> Iterator[tuple[bytes, bytes]]:
        key = None
        while entry := self._get_map().get_next(key, with_values):
            key = entry[0]
            yield entry

    def __iter__(self) -> Iterator[Any]:
        """Yield no key twice, and every key that is present throughout the iteration."""
        return (self._decode_key(key) for key, _ in self._iterate_entries(with_values=False))

    def items(self) -> ItemsView[Any, Any]:
        """Return a view whose iteration is safe while entries are changed or expire."""
        return _Items(self)

    def values(self) -> ValuesView[Any]:
        """Return a view whose iteration is safe while entries are changed or expire."""
        return _Values(self)

    def get(self, key: Any, default: Any = None) -> Any:
        """Return the value of key, or default if it is absent."""
        data = self._get_map().get(self._encode_key(key))
        return default if data is None else self._decode_value(data)

    def set(self, key: Any, value: Any, ttl: float | None = _MISSING) -> None:
        """Set key to value, for ttl seconds or with None for ever."""
        self._get_map().set(self._encode_key(key), self._encode_value(value), self._get_ttl_ms(ttl))

    def add(self, key: Any, value: Any, ttl: float | None = _MISSING) -> bool:
        """Set key only if it is absent, and tell whether it was."""
        ttl_ms = self._get_ttl_ms(ttl)
        return self._get_map().add(self._encode_key(key), self._encode_value(value), ttl_ms)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        """Return the value of key, after atomically setting it to default if it is absent."""
        while (value := self.get(key, _MISSING)) is _MISSING:
            if self.add(key, default):
                return default
        return value

    def pop(self, key: Any, default: Any = _MISSING) -> Any:
        """Remove key and return its value. Of concurrent calls, one gets it."""
        data = self._get_map().take(self._encode_key(key))
        if data is not None:
            return self._decode_value(data)
        if default is _MISSING:
            raise KeyError(key)
        return default

    def popitem(self) -> tuple[Any, Any]:
        """Remove and return an arbitrary key and its value."""
        for key, _ in self._iterate_entries(with_values=False):
            if (data := self._get_map().take(key)) is not None:
                return self._decode_key(key), self._decode_value(data)
        raise KeyError("the hash map is empty")

    def compare_and_swap(
        self, key: Any, expected: Any, value: Any, ttl: float | None = _MISSING
    ) -> bool:
        """Set key to value only if its value equals expected, and tell whether it did."""
        encoded_key, encoded_value = self._encode_key(key), self._encode_value(value)
        ttl_ms = self._get_ttl_ms(ttl)
        # Equal objects can have different pickles, so compare the objects.
        while (data := self._get_map().get(encoded_key)) is not None:
            if self._decode_value(data) != expected:
                break
            if self._get_map().compare_and_swap(encoded_key, data, encoded_value, ttl_ms):
                return True
        return False

    def increment(self, key: Any, delta: int = 1, ttl: float | None = _MISSING) -> int:
        """Atomically add delta to a 64-bit integer and return it. ttl applies to a new key."""
        return self._get_map().increment(self._encode_key(key), delta, self._get_ttl_ms(ttl))

    def get_ttl(self, key: Any) -> float | None:
        """Return the seconds until key expires, or None if it never does."""
        ttl_ms = self._get_map().get_ttl(self._encode_key(key))
        if ttl_ms is None:
            raise KeyError(key)
        return ttl_ms / 1000 if ttl_ms else None

    def clear(self) -> None:
        """Atomically remove every key."""
        self._get_map().clear()

    def stats(self) -> HashMapStats:
        """Return the map's statistics."""
        return HashMapStats(*self._get_map().get_stats())

    def close(self) -> None:
        """End this object's use of the map. The entries stay."""
        super().close()
        self._map = None


class _Items(ItemsView[Any, Any]):
    _mapping: HashMap

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        mapping = self._mapping
        for key, value in mapping._iterate_entries(with_values=True):
            yield mapping._decode_key(key), mapping._decode_value(value)


class _Values(ValuesView[Any]):
    _mapping: HashMap

    def __iter__(self) -> Iterator[Any]:
        return (value for _, value in self._mapping.items())

    def __contains__(self, value: object) -> bool:
        return value in iter(self)
