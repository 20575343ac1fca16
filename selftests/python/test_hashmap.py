# SPDX-License-Identifier: MIT
"""Hash maps."""

import os
import sys
import time
from collections.abc import MutableMapping

import pytest

import ralloc
from helpers import start_child, wait_for_child


def test_behaves_as_a_dict(heap):
    hashmap = ralloc.HashMap(heap, "map")
    expected = {"1": 1, b"1": -(1 << 63), 1: 1 << 63, -255: None, "": "é\udc80", b"": [True, 1.5]}
    expected |= {f"length {length}": b"_" * length for length in range(10)}
    hashmap.update(expected)
    assert isinstance(hashmap, MutableMapping)
    assert hashmap == expected and len(hashmap) == len(expected) and set(hashmap) == set(expected)
    assert None in hashmap.values() and "absent" not in hashmap
    assert (hashmap.pop("1"), hashmap.pop("1", 2), hashmap.setdefault("1", 3)) == (1, 2, 3)
    del hashmap["1"]
    for call in (hashmap.__getitem__, hashmap.__delitem__, hashmap.pop, hashmap.get_ttl):
        with pytest.raises(KeyError):
            call("1")
    key, value = hashmap.popitem()
    assert expected[key] == value and key not in hashmap
    with pytest.raises(TypeError, match="float"):
        hashmap[1.5] = 0
    with pytest.raises(ralloc.Error):
        hashmap["k" * 70_000] = 0
    hashmap.clear()
    assert not hashmap


def test_entries_expire(heap):
    hashmap = ralloc.HashMap(heap, "map", ttl=0.01)
    hashmap["default"] = 1
    hashmap.set("hour", 2, ttl=3600)
    hashmap.set("never", 3, ttl=None)
    with pytest.raises(ValueError, match="ttl"):
        hashmap.set("zero", 4, ttl=0)
    time.sleep(0.05)
    assert dict(hashmap) == {"hour": 2, "never": 3}
    assert 3500 < hashmap.get_ttl("hour") <= 3601 and hashmap.get_ttl("never") is None


def test_full_map_evicts_or_raises(heap):
    cache = ralloc.HashMap(heap, "cache", limit=1 << 17, evict=True)
    cache.update((number, bytes(1000)) for number in range(300))
    assert 299 in cache and cache.stats().evictions > 0 and cache.stats().bytes <= 1 << 17
    store = ralloc.HashMap(heap, "store", limit=1 << 17)
    with pytest.raises(ralloc.OutOfMemoryError):
        store.update((number, bytes(1000)) for number in range(300))
    assert sorted(store) == list(range(len(store))) != []


def test_updates_are_atomic_across_processes(heap):
    hashmap = ralloc.HashMap(heap, "map")
    assert hashmap.add("list", []) and not hashmap.add("list", [0])

    def update_entries():
        for _ in range(50):
            hashmap.increment("count")
            while not hashmap.compare_and_swap("list", old := hashmap["list"], [*old, 0]):
                pass

    pids = [start_child(update_entries) for _ in range(2)]
    assert [wait_for_child(pid) for pid in pids] == [0, 0]
    assert (hashmap["count"], len(hashmap["list"])) == (100, 100)
    hashmap["text"] = "7 bytes"
    with pytest.raises(TypeError, match="integer"):
        hashmap.increment("text")


def test_raw_and_readonly(heap):
    ralloc.HashMap(heap, "map", raw=True).update({b"key": bytearray(b"value")})
    ralloc.HashMap(heap, "map", raw=True).increment(b"count", 5)
    fd = heap.export_fd(readonly=True)
    hashmap = ralloc.HashMap(ralloc.Heap.from_fd(fd), "map", raw=True)
    os.close(fd)
    assert hashmap == {b"key": b"value", b"count": (5).to_bytes(8, sys.byteorder)}
    with pytest.raises(ralloc.AccessError, match="reading only"):
        hashmap[b"key"] = b""
    hashmap.close()
    with pytest.raises(ValueError, match="closed"):
        hashmap[b"key"]
