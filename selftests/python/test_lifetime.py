# SPDX-License-Identifier: MIT
"""A view stays valid whatever other processes do, and its memory is freed after the last."""

import os

import numpy
import pytest

import ralloc
from helpers import (
    get_address,
    get_live_bytes,
    kill_child,
    overwrite_free_memory,
    resume_child,
    run_in_child,
    start_child,
    stop_self,
    wait_for_child,
    wait_until_stopped,
)

SIZE = 1 << 19
# The table of references stays for the life of a heap.
MAX_TABLE_SIZE = 8192


def create_filled_array(heap, value):
    array = heap.empty(SIZE, "u1")
    array[:] = value
    return array


def receive_filled_array(heap, value):
    queue = ralloc.Queue(heap=heap)
    queue.put(numpy.full(SIZE, value, "u1"))
    return queue.get()


@pytest.mark.parametrize("create_array", [create_filled_array, receive_filled_array])
def test_child_does_not_free_the_array_of_its_parent(heap, create_array):
    arrays = [create_array(heap, 7)]
    run_in_child(arrays.clear)
    overwrite_free_memory(heap, SIZE + 128)
    overwrite_free_memory(heap, SIZE)
    assert (arrays[0] == 7).all()
    arrays.clear()
    assert get_live_bytes(heap) < MAX_TABLE_SIZE


@pytest.mark.parametrize("create_array", [create_filled_array, receive_filled_array])
def test_parent_does_not_free_the_array_of_its_child(heap, create_array):
    arrays = [create_array(heap, 7)]

    def verify_later():
        stop_self()
        assert (arrays[0] == 7).all()

    pid = start_child(verify_later)
    arrays.clear()
    assert get_live_bytes(heap) >= SIZE
    overwrite_free_memory(heap, SIZE)
    resume_child(pid)
    assert get_live_bytes(heap) < MAX_TABLE_SIZE


def test_inherited_array_outlives_the_parent(heap):
    results = ralloc.Queue()
    read_fd, write_fd = os.pipe()

    def fork_and_exit():
        array = create_filled_array(heap, 7)
        start_child(lambda: os.read(read_fd, 1) and results.put(bool((array == 7).all())))

    run_in_child(fork_and_exit)
    overwrite_free_memory(heap, SIZE)
    os.write(write_fd, b"x")
    assert results.get() is True


def test_array_in_the_heap_is_never_copied(heap):
    queue = ralloc.Queue(heap=heap)
    array = create_filled_array(heap, 1)
    queue.put(array)
    queue.put({"tail": array[100:], "same": array})
    assert get_live_bytes(heap) < SIZE + 4 * MAX_TABLE_SIZE

    def forward_twice():
        queue.put(queue.get())
        message = queue.get()
        assert get_address(message["tail"]) == get_address(message["same"]) + 100
        message["tail"][0] = 2

    run_in_child(forward_twice)
    assert array[100] == 2
    assert get_address(queue.get()) == get_address(array)


def test_shared_array_outlives_its_sender_and_a_killed_receiver(heap):
    queue = ralloc.Queue(heap=heap)

    def send_twice():
        array = create_filled_array(heap, 7)
        queue.put(array)
        queue.put(array)

    run_in_child(send_twice)
    pid = start_child(lambda: (queue.get(), stop_self()))
    wait_until_stopped(pid)
    array = queue.get()
    kill_child(pid)
    overwrite_free_memory(heap, SIZE)
    assert (array == 7).all()
    del array
    assert get_live_bytes(heap) < MAX_TABLE_SIZE


def test_allocation_frees_what_killed_processes_shared():
    heap = ralloc.Heap(limit=SIZE * 3 // 2)

    def share_and_stop():
        array = create_filled_array(heap, 1)
        assert wait_for_child(start_child(array.sum)) == 0
        stop_self()

    pid = start_child(share_and_stop)
    wait_until_stopped(pid)
    kill_child(pid)
    assert create_filled_array(heap, 2).sum() == 2 * SIZE


def test_forwarded_copy_does_not_alias_its_source(heap):
    queue = ralloc.Queue(heap=heap)
    array = receive_filled_array(heap, 7)
    queue.put(array)
    array[:] = 0
    assert (queue.get() == 7).all()


def test_fork_with_many_buffers(heap):
    views = [memoryview(heap.buffer(1, "q")) for _ in range(1000)]
    for index in range(1000):
        views[index][0] = index

    def verify_later():
        stop_self()
        assert [view[0] for view in views] == list(range(1000))

    pid = start_child(verify_later)
    views.clear()
    overwrite_free_memory(heap, 8)
    shared_bytes = get_live_bytes(heap)
    resume_child(pid)
    assert shared_bytes - get_live_bytes(heap) >= 1000 * 64
