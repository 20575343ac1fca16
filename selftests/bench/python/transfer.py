# SPDX-License-Identifier: MIT
"""transfer.py METRIC PATTERN: the cost of one message from a producer process to a consumer.

It prints the lines that selftests/bench/run reads. The clock runs through both processes and
the kernel, so on one CPU under --count it gives all of their instructions.
"""

import functools
import multiprocessing
import re
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from multiprocessing.shared_memory import SharedMemory
from typing import Any, NamedTuple

import numpy

import ralloc

KIB, MIB = 1 << 10, 1 << 20
SIZES = {
    "1K": KIB,
    "16K": 16 * KIB,
    "100K": 100 * KIB,
    "1M": MIB,
    "10M": 10 * MIB,
    "100M": 100 * MIB,
}
CONTEXT = multiprocessing.get_context("fork")


class Workload(NamedTuple):
    name: str
    size: int
    create_message: Callable[[ralloc.Heap], Any]
    # Whether the message is one buffer, as the shared_memory peers need.
    is_flat: bool = False


class SegmentPerMessage:
    """A new SharedMemory for each message, whose name goes through a multiprocessing.Queue."""

    def __init__(self, maxsize: int, message: Any) -> None:
        self._names: Any = CONTEXT.Queue(maxsize)
        self._message = message

    def put(self, message: Any) -> None:
        segment = SharedMemory(create=True, size=memoryview(message).nbytes)
        write_segment(segment, message)
        self._names.put(segment.name)
        segment.close()

    def get(self) -> None:
        segment = SharedMemory(self._names.get())
        read_segment(segment, self._message)
        segment.close()
        segment.unlink()


class SegmentPool:
    """Segments that are mapped once and reused in turn. Their indexes go through a queue."""

    def __init__(self, maxsize: int, message: Any, segment_count: int) -> None:
        self._indexes: Any = CONTEXT.Queue(maxsize)
        self._message = message
        self._next_index = 0
        size = memoryview(message).nbytes
        self._segments = [SharedMemory(create=True, size=size) for _ in range(segment_count)]
        for segment in self._segments:
            segment.unlink()

    def put(self, message: Any) -> None:
        write_segment(self._segments[self._next_index], message)
        self._indexes.put(self._next_index)
        self._next_index = (self._next_index + 1) % len(self._segments)

    def get(self) -> None:
        read_segment(self._segments[self._indexes.get()], self._message)


def write_segment(segment: SharedMemory, message: Any) -> None:
    assert segment.buf is not None
    segment.buf[:] = memoryview(message).cast("B")


def read_segment(segment: SharedMemory, template: Any) -> Any:
    """Return the same type as a queue would: a copy for bytes, and a view for an array."""
    assert segment.buf is not None
    if isinstance(template, bytes):
        return bytes(segment.buf)
    return numpy.ndarray(template.shape, template.dtype, segment.buf)


def create_bytes(size: int, heap: ralloc.Heap) -> bytes:
    return b"x" * size


def create_array(size: int, heap: ralloc.Heap) -> Any:
    return numpy.ones((size // KIB, KIB // 4), "f4")


def create_heap_array(size: int, heap: ralloc.Heap) -> Any:
    array = heap.empty((size // KIB, KIB // 4), "f4")
    array[:] = 1
    return array


def create_batch(size: int, heap: ralloc.Heap) -> Any:
    return {"index": 7, "images": create_array(size, heap), "labels": numpy.arange(32)}


def list_workloads() -> Iterator[Workload]:
    yield Workload("tuple of 3", 0, lambda heap: (17, "resize", 0.5))
    yield Workload("tuple of 20", 0, lambda heap: tuple(f"field {i}" for i in range(20)))
    for kind, create, is_flat, labels in [
        ("bytes", create_bytes, True, list(SIZES)),
        ("array", create_array, True, list(SIZES)),
        ("batch", create_batch, False, ["1K", "100K", "10M"]),
        ("heap array", create_heap_array, False, ["1K", "1M", "10M"]),
    ]:
        for label in labels:
            size = SIZES[label]
            yield Workload(f"{kind} {label}", size, functools.partial(create, size), is_flat)


def produce_messages(queue: Any, message: Any, count: int, start_semaphore: Any) -> None:
    while start_semaphore.acquire():
        for _ in range(count):
            queue.put(message)


def measure_transfer(queue: Any, message: Any, count: int) -> float:
    """Return the cost per message of the second pass. A pass starts and ends with no item."""
    start_semaphore = CONTEXT.Semaphore(0)
    arguments = queue, message, count, start_semaphore
    producer = CONTEXT.Process(target=produce_messages, args=arguments)
    producer.start()
    for _ in range(2):
        start = time.monotonic_ns()
        start_semaphore.release()
        for _ in range(count):
            queue.get()
        elapsed = time.monotonic_ns() - start
    producer.kill()
    producer.join()
    return elapsed / count


def measure_workload(workload: Workload) -> Iterator[tuple[str, float]]:
    size = max(workload.size, 1)
    maxsize = max(1, min(64, 16 * MIB // size))
    count = max(1, min(256, 32 * MIB // size))
    queue: ralloc.Queue[Any] = ralloc.Queue(maxsize)
    message = workload.create_message(queue.heap)
    yield "ralloc", measure_transfer(queue, message, count)
    queue.heap.trim()
    yield "mp_queue", measure_transfer(CONTEXT.Queue(maxsize), message, count)
    if workload.is_flat:
        yield "shm_segment", measure_transfer(SegmentPerMessage(maxsize, message), message, count)
        # The producer and the consumer each use one segment besides those that are queued.
        pool = SegmentPool(maxsize, message, min(maxsize + 2, count))
        yield "shm_pool", measure_transfer(pool, message, count)


def main() -> None:
    metric, pattern = sys.argv[1:]
    # Let the guest settle after its boot, and after the start of SharedMemory's helper process.
    resource_tracker.ensure_running()
    time.sleep(5)
    for workload in list_workloads():
        if re.search(pattern, workload.name):
            for peer, cost in measure_workload(workload):
                print(workload.name, metric, peer, round(cost), sep="\t", flush=True)


if __name__ == "__main__":
    main()
