# SPDX-License-Identifier: MIT
"""Topics, and read-only members."""

import asyncio
import os
from queue import Empty, Full

import numpy
import pytest

import ralloc
from helpers import (
    TIMEOUT,
    get_address,
    get_live_bytes,
    interrupt_after,
    overwrite_free_memory,
    resume_child,
    start_child,
    stop_self,
)

SIZE = 1 << 19


def subscribe_readonly(heap, name):
    fd = heap.export_fd(readonly=True)
    subscriber = ralloc.Topic(ralloc.Heap.from_fd(fd), name).subscribe()
    os.close(fd)
    return subscriber


def test_subscribers_share_one_readonly_copy(heap):
    topic = ralloc.Topic(heap, "frames")
    subscribers = [topic.subscribe(), subscribe_readonly(heap, "frames")]
    topic.send(("frame", numpy.full(SIZE, 7, "u1")))
    first, second = (subscriber.receive(False)[1] for subscriber in subscribers)
    assert get_address(first) == get_address(second)
    for array in (first, second):
        assert (array == 7).all() and memoryview(array.base).readonly
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True
        with pytest.raises(BufferError, match="read-only"):
            array.base.__dlpack__()


@pytest.mark.parametrize("readonly", [False, True])
def test_message_outlives_its_subscriber_and_a_fork(heap, readonly):
    topic = ralloc.Topic(heap, "frames")
    with subscribe_readonly(heap, "frames") if readonly else topic.subscribe() as subscriber:
        topic.send(numpy.full(SIZE, 7, "u1"))
        arrays = [subscriber.receive(False)]
    assert topic.stats().subscriber_count == 0
    overwrite_free_memory(heap, SIZE)

    def verify_later():
        stop_self()
        assert (arrays[0] == 7).all()

    pid = start_child(verify_later)
    arrays.clear()
    assert get_live_bytes(heap) >= SIZE
    overwrite_free_memory(heap, SIZE)
    resume_child(pid)
    assert get_live_bytes(heap) < SIZE


def test_readonly_subscriber_keeps_more_messages_than_it_has_pins(heap):
    topic = ralloc.Topic(heap, "frames")
    subscriber = subscribe_readonly(heap, "frames")
    arrays = []
    for number in range(520):
        topic.send(numpy.array([number]))
        arrays.append(subscriber.receive(False))
    overwrite_free_memory(heap, 8)
    assert [array[0] for array in arrays] == list(range(520))
    assert not arrays[-1].flags.writeable


def test_full_subscriber_blocks_the_publisher_until_it_closes(heap):
    topic = ralloc.Topic(heap, "numbers", capacity=2)
    subscriber = topic.subscribe()
    with pytest.raises(Empty):
        subscriber.receive(timeout=0.01)
    with pytest.raises(KeyboardInterrupt), interrupt_after(0.05):
        subscriber.receive()
    topic.send(1)
    topic.send(2)
    with pytest.raises(Full):
        topic.send(3, timeout=0.01)
    subscriber.close()
    topic.send(3, False)


def test_history_drop_oldest_and_shutdown(heap):
    topic = ralloc.Topic(heap, "numbers", capacity=3, history=2, drop_oldest=True)
    early = topic.subscribe()
    for number in range(5):
        topic.send(number, False)
    late = topic.subscribe()
    topic.shutdown()
    assert (list(early), early.stats().lost_count, list(late)) == ([2, 3, 4], 2, [3, 4])
    with pytest.raises(BrokenPipeError):
        topic.send(5)
    with pytest.raises(ralloc.ExistsError):
        ralloc.WorkQueue(heap, "numbers")
    ralloc.Topic.remove(heap, "numbers")
    assert not ralloc.Topic(heap, "numbers").stats().shut_down


def test_asyncio(heap):
    topic = ralloc.Topic(heap, "numbers", capacity=1)
    subscriber = topic.subscribe()

    async def publish_numbers():
        for number in range(5):
            await topic.send_async(number)
        topic.shutdown()

    async def receive_numbers():
        publisher = asyncio.create_task(publish_numbers())
        numbers = [number async for number in subscriber]
        await publisher
        return numbers

    assert asyncio.run(asyncio.wait_for(receive_numbers(), TIMEOUT)) == list(range(5))
