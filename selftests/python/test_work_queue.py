# SPDX-License-Identifier: MIT
"""Work queues and their jobs."""

import asyncio
from queue import Empty, Full

import numpy
import pytest

import ralloc
from helpers import (
    TIMEOUT,
    get_live_bytes,
    kill_child,
    overwrite_free_memory,
    run_in_child,
    start_child,
    stop_self,
    wait_until_stopped,
)

SIZE = 1 << 19


def test_with_block_acknowledges_only_on_success(heap):
    jobs = ralloc.WorkQueue(heap, "jobs", capacity=1)
    jobs.put("job")
    with pytest.raises(Full):
        jobs.put("another", False)
    with pytest.raises(ZeroDivisionError), jobs.claim() as job:
        raise ZeroDivisionError
    with jobs.claim(False) as job:
        assert (job.value, job.attempts) == ("job", 2)
    with pytest.raises(ValueError, match="already"):
        job.ack()
    with pytest.raises(Empty):
        jobs.claim(timeout=0.01)


def test_job_of_a_killed_worker_is_retried_and_then_dead(heap):
    jobs = ralloc.WorkQueue(heap, "jobs", max_attempts=2)
    jobs.put("job")
    pid = start_child(lambda: (jobs.claim(), stop_self()))
    wait_until_stopped(pid)
    kill_child(pid)
    # Dropping the job rejects it.
    assert jobs.claim(timeout=TIMEOUT).attempts == 2
    assert (jobs.stats().depth, jobs.stats().dead_letter_count) == (0, 1)
    with jobs.claim_dead_letter(False) as job:
        assert job.value == "job"
    assert jobs.stats().dead_letter_count == 0


def test_array_outlives_a_rejection_and_another_acknowledgement(heap):
    jobs = ralloc.WorkQueue(heap, "jobs")
    jobs.put(numpy.full(SIZE, 7, "u1"))
    job = jobs.claim()
    array = job.value
    job.nack()
    run_in_child(lambda: jobs.claim(False).ack())
    overwrite_free_memory(heap, SIZE)
    assert (array == 7).all() and not array.flags.writeable
    del job, array
    assert get_live_bytes(heap) < SIZE


def test_child_cannot_end_the_job_of_its_parent(heap):
    jobs = ralloc.WorkQueue(heap, "jobs")
    jobs.put("job")
    claimed = [jobs.claim()]

    def try_to_end_job():
        with pytest.raises(ValueError, match="parent"):
            claimed.pop().ack()

    run_in_child(try_to_end_job)
    assert (jobs.stats().claimed_count, jobs.stats().depth) == (1, 0)
    jobs.close()
    claimed[0].ack()


def test_remove_frees_the_arrays_of_jobs(heap):
    jobs = ralloc.WorkQueue(heap, "jobs")
    jobs.put([heap.empty(SIZE, "u1"), numpy.zeros(SIZE, "u1")])
    with pytest.raises(TypeError, match="pickle"):
        jobs.put(memoryview(b""))
    ralloc.WorkQueue.remove(heap, "jobs")
    assert get_live_bytes(heap) < SIZE


def test_iteration_ends_after_shutdown(heap):
    jobs = ralloc.WorkQueue(heap, "jobs", capacity=1)

    async def put_jobs():
        for number in range(5):
            await jobs.put_async(number)
        jobs.shutdown()

    async def process_jobs():
        producer = asyncio.create_task(put_jobs())
        values = []
        async for job in jobs:
            with job:
                values.append(job.value)
        await producer
        return values

    assert asyncio.run(asyncio.wait_for(process_jobs(), TIMEOUT)) == list(range(5))
    assert list(jobs) == []
