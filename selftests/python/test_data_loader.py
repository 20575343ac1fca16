# SPDX-License-Identifier: MIT
"""A data loader whose workers are killed at random. RALLOC_KILLS sets how many."""

import os
import random
import time
from queue import Empty

import numpy

import ralloc
from helpers import TIMEOUT, get_live_bytes, kill_child, start_child

WORKER_COUNT = 3
KILL_COUNT = int(os.getenv("RALLOC_KILLS", "15"))
BATCHES_PER_KILL = 4


def load_batches(indexes, batches):
    """Even batches are built in the heap, and odd ones are copied there."""
    for job in indexes:
        with job:
            allocate = numpy.empty if job.value % 2 else batches.heap.empty
            images = allocate((8, 100 + job.value % 7 * 1000), "i4")
            images[:] = job.value
            batches.put({"index": job.value, "images": images, "labels": numpy.full(8, job.value)})


def verify_batch(batch):
    assert (batch["images"] == batch["index"]).all() and (batch["labels"] == batch["index"]).all()
    return batch["index"]


def run_loader(indexes, batches, kill_count):
    generator = random.Random(kill_count)
    workers = [start_child(lambda: load_batches(indexes, batches)) for _ in range(WORKER_COUNT)]
    missing = set()
    for round_index in range(kill_count):
        for index in range(round_index * BATCHES_PER_KILL, (round_index + 1) * BATCHES_PER_KILL):
            indexes.put(index)
            missing.add(index)
        missing.discard(verify_batch(batches.get(timeout=TIMEOUT)))
        time.sleep(generator.random() / 500)
        kill_child(workers.pop(generator.randrange(WORKER_COUNT)))
        workers.append(start_child(lambda: load_batches(indexes, batches)))
        while len(missing) > BATCHES_PER_KILL:
            missing.discard(verify_batch(batches.get(timeout=TIMEOUT)))

    # A worker that is killed between its put and its acknowledgement causes a duplicate.
    deadline = time.monotonic() + TIMEOUT
    while indexes.stats().depth or indexes.stats().claimed_count or not batches.empty():
        assert time.monotonic() < deadline
        try:
            missing.discard(verify_batch(batches.get(timeout=0.05)))
        except Empty:
            continue
    for pid in workers:
        kill_child(pid)
    while not batches.empty():
        missing.discard(verify_batch(batches.get()))
    assert not missing


def test_usage_returns_to_its_baseline():
    batches = ralloc.Queue(2)
    indexes = ralloc.WorkQueue(batches.heap, "indexes", max_attempts=ralloc.UNLIMITED)
    batches.put(batches.heap.empty(1))
    batches.get()
    baseline = get_live_bytes(batches.heap)
    run_loader(indexes, batches, KILL_COUNT)
    assert get_live_bytes(batches.heap) == baseline
    assert batches.heap.stats().members == 1
    batches.heap.check()
