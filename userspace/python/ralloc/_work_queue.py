# SPDX-License-Identifier: MIT
"""Work queues, with at-least-once delivery."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any, Final, Generic, NamedTuple, Self, TypeVar

from ._async_transfer import AsyncTransfer
from ._codec import decode, encode
from ._errors import ShutDownError
from ._heap import Heap, NamedHeapUser, get_heap_handle

if TYPE_CHECKING:
    from ._native import Claim, Endpoint, _Incoming

_Value = TypeVar("_Value")

UNLIMITED: Final = 0xFFFFFFFF


class WorkQueueStats(NamedTuple):
    """The state of a work queue, as in struct ralloc_queue_stats."""

    depth: int
    claimed_count: int
    dead_letter_count: int
    producer_count: int
    consumer_count: int
    capacity: int
    max_attempts: int
    shut_down: bool


class Job(Generic[_Value]):
    """A claimed job. A with block acknowledges it on success, and rejects it on an exception.

    It is also rejected if it is collected first, or if its process ends. attempts is 1 at
    the first claim.
    """

    def __init__(self, claim: Claim, contents: _Incoming, attempts: int) -> None:
        self._claim = claim
        self._contents: _Incoming | None = contents
        self._value: _Value
        self.attempts = attempts

    @property
    def value(self) -> _Value:
        """The object that was put. Its arrays are read-only, and stay valid after the job ends."""
        contents = self._contents
        if contents is not None:
            self._value = decode(contents)
            self._contents = None
        return self._value

    def ack(self) -> None:
        """Acknowledge the job, which removes it from the queue."""
        self._claim.ack()

    def nack(self) -> None:
        """Reject the job, for another attempt or for the dead-letter queue."""
        self._claim.nack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *details: object) -> None:
        if not self._claim.is_claimed():
            return
        if exception_type is None:
            self.ack()
        else:
            self.nack()


class WorkQueue(NamedHeapUser, Generic[_Value]):
    """The work queue of a name in a heap, which is created if necessary.

    put() blocks while capacity jobs are waiting. A job that has been claimed max_attempts
    times moves to the dead-letter queue. Either may be UNLIMITED. 0 accepts the value of an
    existing queue, and otherwise means 4,096 and 5.
    """

    def __init__(self, heap: Heap, name: str, *, capacity: int = 0, max_attempts: int = 0) -> None:
        super().__init__(heap, name)
        self._producer: Endpoint | None = self._get_handle().open_queue(
            name, True, capacity, max_attempts, False
        )
        # By whether they claim dead letters.
        self._consumers: dict[bool, Endpoint] = {}
        self._async_put = AsyncTransfer(is_sender=True)
        self._async_claim = AsyncTransfer(is_sender=False)

    def __reduce__(self) -> Any:
        stats = self.stats()
        return _rebuild, (type(self), self.heap, self.name, stats.capacity, stats.max_attempts)

    @staticmethod
    def remove(heap: Heap, name: str) -> None:
        """Shut a work queue down, and free its name, jobs and dead letters."""
        get_heap_handle(heap).remove_queue(name)

    def _get_producer(self) -> Endpoint:
        if self._producer is None:
            raise ValueError("WorkQueue is closed")
        return self._producer

    def _get_consumer(self, *, dead_letters: bool = False) -> Endpoint:
        return self._consumers.get(dead_letters) or self._consumers.setdefault(
            dead_letters, self._get_handle().open_queue(self.name, False, 0, 0, dead_letters)
        )

    def put(self, value: _Value, block: bool = True, timeout: float | None = None) -> None:
        """Add a job. Raise queue.Full if there is no room within timeout seconds."""
        self._get_producer().send(block, timeout, encode(value))

    def claim(self, block: bool = True, timeout: float | None = None) -> Job[_Value]:
        """Claim the oldest job. Raise queue.Empty if there is none within timeout seconds."""
        return Job(*self._get_consumer().claim(block, timeout))

    def claim_dead_letter(self, block: bool = True, timeout: float | None = None) -> Job[_Value]:
        """Like claim(), for the jobs that have had max_attempts."""
        return Job(*self._get_consumer(dead_letters=True).claim(block, timeout))

    async def put_async(self, value: _Value) -> None:
        """Add a job, and wait for room in the event loop."""
        contents = encode(value)
        await self._async_put.run(
            self._get_producer, lambda: self._get_producer().send(False, None, contents)
        )

    async def claim_async(self) -> Job[_Value]:
        """Claim the oldest job, and wait for one in the event loop."""
        return await self._async_claim.run(self._get_consumer, lambda: self.claim(False))

    def __iter__(self) -> Iterator[Job[_Value]]:
        """Claim jobs until the queue is shut down and empty."""
        try:
            while True:
                yield self.claim()
        except ShutDownError:
            return

    async def __aiter__(self) -> AsyncIterator[Job[_Value]]:
        try:
            while True:
                yield await self.claim_async()
        except ShutDownError:
            return

    def fileno(self) -> int:
        """Return a descriptor that polls readable while claim() would not block."""
        return self._get_consumer().get_fd()

    def put_fileno(self) -> int:
        """Return a descriptor that polls writable while put() would not block."""
        return self._get_producer().get_fd()

    def stats(self) -> WorkQueueStats:
        """Return the queue's statistics, which are exact while it is idle."""
        return WorkQueueStats(*self._get_producer().get_stats())

    def shutdown(self) -> None:
        """Make puts raise ShutDownError in every process, and claims once the queue is empty."""
        self._get_producer().shutdown()

    def close(self) -> None:
        """End this process's use of the queue. Jobs that it has claimed can still be ended."""
        super().close()
        self._producer = None
        self._consumers = {}


def _rebuild(
    cls: type[WorkQueue[Any]], heap: Heap, name: str, capacity: int, max_attempts: int
) -> WorkQueue[Any]:
    return cls(heap, name, capacity=capacity, max_attempts=max_attempts)
