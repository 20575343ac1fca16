# SPDX-License-Identifier: MIT
"""ralloc.Queue, beyond CPython's own cases."""

import asyncio
import collections
import multiprocessing
import os
import pickle
import select
import subprocess
import sys
import threading
from pathlib import Path
from queue import Empty, Full

import numpy
import pytest

import ralloc
from helpers import TIMEOUT, get_live_bytes, interrupt_after, run_in_child


def send_through_queue(value):
    queue = ralloc.Queue()
    queue.put(value)
    return queue.get_nowait()


def test_values_arrive_equal():
    queue = ralloc.Queue()
    large = os.urandom(200_000)
    for value in [
        *(None, 1 << 100, "é", b"", b"A", large, bytearray(large), (1, large, large.hex())),
        *(
            {"a": [1.5, {2}]},
            ("é\udc80" * 2000, -0.0, True),
            list(range(5000)),
            collections.OrderedDict(a=1),
            len,
        ),
    ]:
        queue.put(value)
        received = queue.get_nowait()
        assert (type(received), received) == (type(value), value)
    cycle = []
    cycle.append(cycle)
    received = send_through_queue(cycle)
    assert received[0] is received
    first, second = send_through_queue([[1]] * 2)
    assert first is second


def test_arrays_arrive_equal_and_writable():
    queue = ralloc.Queue()
    matrix = numpy.arange(24.0).reshape(4, 6)
    for array in [
        *(matrix, matrix.T, matrix[::2, ::-3], matrix[:, 1], matrix[:0], numpy.array(3)),
        *(matrix.astype(dtype) for dtype in (">i4", "M8[s]", "U5", "u1,f8", "?", "c8", object)),
        numpy.asfortranarray(matrix.astype("m8[s]")),
        numpy.broadcast_to(matrix[0], (3, 6)),
        numpy.frombuffer(b"read-only", "u1"),
        matrix.view(numpy.recarray),
    ]:
        queue.put(array)
        queue.put([array, array])
        alone, (first, second) = queue.get_nowait(), queue.get_nowait()
        assert first is second
        for received in (alone, first):
            assert type(received) is type(array)
            assert (received.dtype, received.shape) == (array.dtype, array.shape)
            assert received.tolist() == array.tolist() and received.flags.writeable


def test_batches_keep_their_type_order_and_items():
    left, right = numpy.arange(3), numpy.ones((2, 2), "f4").T
    for batch in [
        *((left, "text", right), [right, [1], left], {"b": left, 1.5: None, 7: right}),
        *({(1, 2): left}, (left, [right]), (left, numpy.float32(1)), ["text" * 1000] * 2 + [left]),
    ]:
        assert repr(send_through_queue(batch)) == repr(batch)


def test_array_is_copied_on_put_and_not_on_get():
    queue = ralloc.Queue()
    array = numpy.ones(100_000)
    queue.put((0, array))
    array[:] = 0
    queued_bytes = get_live_bytes(queue.heap)
    received = queue.get()[1]
    assert received.all() and isinstance(received.base, ralloc.Buffer)
    assert array.nbytes < get_live_bytes(queue.heap) <= queued_bytes < 1.1 * array.nbytes


def test_reducers_of_multiprocessing_apply():
    left, right = multiprocessing.Pipe()
    send_through_queue(left).send("text")
    assert right.recv() == "text"


def test_queue_is_pickled_only_for_a_child():
    with pytest.raises(RuntimeError, match="through inheritance"):
        pickle.dumps(ralloc.Queue())


def test_unbounded_queue_outlives_its_producer():
    queue = ralloc.Queue()
    run_in_child(lambda: [queue.put_nowait(number) for number in range(5000)])
    assert (queue.qsize(), queue.full()) == (5000, False)
    assert [queue.get_nowait() for _ in range(5000)] == list(range(5000))


def test_failed_put_frees_its_message():
    queue = ralloc.Queue(1)
    queue.put(queue.heap.empty(1))
    baseline = get_live_bytes(queue.heap)
    with pytest.raises(Full):
        queue.put([queue.heap.empty(1000), numpy.ones(1000)], timeout=0.01)
    assert get_live_bytes(queue.heap) == baseline


def test_dropped_queue_leaves_nothing_in_a_given_heap(heap):
    queue = ralloc.Queue(heap=heap)
    queue.put(bytes(100_000))
    del queue
    assert get_live_bytes(heap) == 0


def test_timeout_values():
    queue = ralloc.Queue()
    with pytest.raises(Empty):
        queue.get(timeout=-1)
    with pytest.raises(ValueError, match="NaN"):
        queue.get(timeout=float("nan"))
    with pytest.raises(KeyboardInterrupt), interrupt_after(0.05):
        queue.get(timeout=1e300)


def test_blocking_calls_answer_signals():
    queue = ralloc.Queue(1)
    with pytest.raises(KeyboardInterrupt), interrupt_after(0.05):
        queue.get()
    queue.put(1)
    with pytest.raises(KeyboardInterrupt), interrupt_after(0.05):
        queue.put(2)
    assert (queue.get(), queue.empty()) == (1, True)


def test_threads_share_a_queue():
    queue = ralloc.Queue(2)
    received = []
    threads = [
        threading.Thread(target=lambda: received.extend(iter(queue.get, None))) for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for item in [*range(100), None, None, None]:
        queue.put(item, timeout=TIMEOUT)
    for thread in threads:
        thread.join()
    assert sorted(received) == list(range(100))


def test_close_leaves_a_blocked_thread_its_endpoint(heap):
    queue = ralloc.Queue(heap=heap)
    producer, consumer = queue._get_producer(), queue._get_consumer()
    received = []
    thread = threading.Thread(target=lambda take=consumer.take: received.append(take(True, None)))
    thread.start()
    del consumer
    queue.close()
    producer.send_inline(False, None, b"item")
    thread.join()
    assert received == [b"item"]


def test_descriptors_poll():
    queue = ralloc.Queue(1)
    assert select.select([queue], [queue.put_fileno()], [], 0)[:2] == ([], [queue.put_fileno()])
    run_in_child(lambda: queue.put(1))
    assert select.select([queue], [queue.put_fileno()], [], 0)[:2] == ([queue], [])


def test_asyncio_tasks_are_served_in_order_and_cancel_cleanly():
    queue = ralloc.Queue(1)

    async def transfer_items():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(queue.get_async(), 0.01)
        gets = [queue.get_async() for _ in range(10)]
        puts = [queue.put_async(number) for number in range(10)]
        return await asyncio.wait_for(asyncio.gather(*gets, *puts), TIMEOUT)

    assert asyncio.run(transfer_items())[:10] == list(range(10))


def test_every_start_method():
    program = Path(__file__).with_name("start_methods.py")
    result = subprocess.run([sys.executable, "-S", program], stdout=subprocess.PIPE, text=True)
    assert (result.returncode, result.stdout.split()) == (0, ["fork", "forkserver", "spawn"])
