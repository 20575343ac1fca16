# SPDX-License-Identifier: MIT
"""Topics, whose subscribers each get every message."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from ._async_transfer import AsyncTransfer
from ._codec import decode, encode
from ._errors import ShutDownError
from ._heap import Heap, NamedHeapUser, get_heap_handle

if TYPE_CHECKING:
    from ._native import Endpoint

_Message = TypeVar("_Message")


class TopicStats(NamedTuple):
    """The state of a topic as one endpoint sees it, as in struct ralloc_topic_stats."""

    backlog: int
    lost_count: int
    publisher_count: int
    subscriber_count: int
    capacity: int
    history: int
    drop_oldest: bool
    shut_down: bool


class Subscriber(Generic[_Message]):
    """A subscription, from Topic.subscribe(). It lasts until it is closed or collected."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint: Endpoint | None = endpoint
        self._async_receive = AsyncTransfer(is_sender=False)

    def _get_endpoint(self) -> Endpoint:
        if self._endpoint is None:
            raise ValueError("Subscriber is closed")
        return self._endpoint

    def receive(self, block: bool = True, timeout: float | None = None) -> _Message:
        """Return the next message, whose arrays are read-only.

        Raise queue.Empty if there is none within timeout seconds.
        """
        message: _Message = decode(self._get_endpoint().receive(block, timeout))
        return message

    async def receive_async(self) -> _Message:
        """Return the next message, and wait for one in the event loop."""
        message: _Message = decode(
            await self._async_receive.run(
                self._get_endpoint, lambda: self._get_endpoint().receive(False, None)
            )
        )
        return message

    def __iter__(self) -> Iterator[_Message]:
        """Receive messages until the topic is shut down."""
        try:
            while True:
                yield self.receive()
        except ShutDownError:
            return

    async def __aiter__(self) -> AsyncIterator[_Message]:
        try:
            while True:
                yield await self.receive_async()
        except ShutDownError:
            return

    def fileno(self) -> int:
        """Return a descriptor that polls readable while receive() would not block."""
        return self._get_endpoint().get_fd()

    def stats(self) -> TopicStats:
        """Return the topic's statistics, with this subscriber's backlog and losses."""
        return TopicStats(*self._get_endpoint().get_stats())

    def close(self) -> None:
        """Unsubscribe. Messages that have been received stay valid."""
        self._endpoint = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()


class Topic(NamedHeapUser, Generic[_Message]):
    """The topic of a name in a heap, which is created if the heap is writable.

    A subscriber with capacity unreceived messages blocks send(), or with drop_oldest loses
    the oldest. A new subscriber first gets the latest history messages. 0 accepts the value
    of an existing topic, and otherwise means 256 and no history.
    """

    def __init__(
        self,
        heap: Heap,
        name: str,
        *,
        capacity: int = 0,
        history: int = 0,
        drop_oldest: bool = False,
    ) -> None:
        super().__init__(heap, name)
        self._options = capacity, history, drop_oldest
        self._publisher: Endpoint | None = None
        self._async_send = AsyncTransfer(is_sender=True)
        if not heap.readonly:
            stats = self.stats()
            self._options = stats.capacity, stats.history, stats.drop_oldest

    def __reduce__(self) -> Any:
        return _rebuild, (type(self), self.heap, self.name, *self._options)

    @staticmethod
    def remove(heap: Heap, name: str) -> None:
        """Shut a topic down, and free its name and its history."""
        get_heap_handle(heap).remove_topic(name)

    def _get_publisher(self) -> Endpoint:
        if self._publisher is None:
            self._publisher = self._get_handle().open_topic(self.name, True, *self._options)
        return self._publisher

    def subscribe(self) -> Subscriber[_Message]:
        """Return a subscriber, which gets the history and every later message."""
        return Subscriber(self._get_handle().open_topic(self.name, False, *self._options))

    def send(self, message: _Message, block: bool = True, timeout: float | None = None) -> None:
        """Publish message. Raise queue.Full if a subscriber stays full for timeout seconds."""
        self._get_publisher().send(block, timeout, encode(message))

    async def send_async(self, message: _Message) -> None:
        """Publish message, and wait for full subscribers in the event loop."""
        contents = encode(message)
        await self._async_send.run(
            self._get_publisher, lambda: self._get_publisher().send(False, None, contents)
        )

    def fileno(self) -> int:
        """Return a descriptor that polls writable while send() would not block."""
        return self._get_publisher().get_fd()

    def stats(self) -> TopicStats:
        """Return the topic's statistics. A read-only member uses Subscriber.stats()."""
        return TopicStats(*self._get_publisher().get_stats())

    def shutdown(self) -> None:
        """Make sends raise ShutDownError in every process, and receives after the last message."""
        self._get_publisher().shutdown()

    def close(self) -> None:
        """Stop publishing from this object. Its subscribers stay subscribed."""
        super().close()
        self._publisher = None


def _rebuild(
    cls: type[Topic[Any]], heap: Heap, name: str, capacity: int, history: int, drop_oldest: bool
) -> Topic[Any]:
    return cls(heap, name, capacity=capacity, history=history, drop_oldest=drop_oldest)
