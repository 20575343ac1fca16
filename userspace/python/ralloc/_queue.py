# SPDX-License-Identifier: MIT
"""ralloc.Queue: the interface of multiprocessing.Queue, on a work queue."""

from __future__ import annotations

import operator
import os
import traceback
from multiprocessing import context, reduction
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._async_transfer import AsyncTransfer
from ._codec import decode, encode
from ._heap import Heap, get_heap_handle
from ._work_queue import UNLIMITED, WorkQueueStats

if TYPE_CHECKING:
    from ._native import Endpoint, HeapHandle

_Item = TypeVar("_Item")
_MAX_CAPACITY = 1 << 30


class _QueueRemover:
    """Removes a queue from a heap that outlives it, when the last process drops the queue.

    A child that has not used the queue yet has no endpoint, so a pipe counts the processes.
    """

    def __init__(self, handle: HeapHandle, name: str, read_fd: int, write_fd: int) -> None:
        self._handle = handle
        self._name = name
        self._fds = read_fd, write_fd

    def __reduce__(self) -> Any:
        return _rebuild_remover, (self._handle, self._name, *map(reduction.DupFd, self._fds))

    # The defaults keep the functions available while the interpreter shuts down.
    def __del__(self, close: Any = os.close, read: Any = os.read) -> None:
        read_fd, write_fd = self._fds
        close(write_fd)
        try:
            read(read_fd, 1)
            self._handle.remove_queue(self._name)
        except (BlockingIOError, FileNotFoundError):
            pass
        finally:
            close(read_fd)


def _rebuild_remover(handle: HeapHandle, name: str, *duplicates: Any) -> _QueueRemover:
    fds = [duplicate.detach() for duplicate in duplicates]
    for fd in fds:
        os.set_inheritable(fd, False)
    return _QueueRemover(handle, name, *fds)


class Queue(Generic[_Item]):
    """A replacement for multiprocessing.Queue that a killed process cannot block or corrupt.

    The queue has an unnamed heap of its own unless heap is given. It works with every start
    method, so ctx is not needed.
    """

    def __init__(
        self, maxsize: int = 0, *, heap: Heap | None = None, ctx: context.BaseContext | None = None
    ) -> None:
        maxsize = operator.index(maxsize)
        handle = get_heap_handle(Heap() if heap is None else heap)
        name = f"python.Queue.{os.urandom(16).hex()}"
        remover = None
        if heap is not None:
            remover = _QueueRemover(handle, name, *os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK))
        self.__setstate__(
            (handle, name, maxsize if 0 < maxsize < _MAX_CAPACITY else _MAX_CAPACITY, remover)
        )

    def __getstate__(self) -> Any:
        context.assert_spawning(self)
        return self._handle, self._name, self._maxsize, self._remover

    def __setstate__(self, state: tuple[HeapHandle, str, int, _QueueRemover | None]) -> None:
        self._handle, self._name, self._maxsize, self._remover = state
        self._closed = False
        self._producer: Endpoint | None = None
        self._consumer: Endpoint | None = None
        self._async_put = AsyncTransfer(is_sender=True)
        self._async_get = AsyncTransfer(is_sender=False)

    def _open_endpoint(self, *, is_sender: bool) -> Endpoint:
        return self._handle.open_queue(self._name, is_sender, self._maxsize, UNLIMITED, False)

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError(f"Queue {self!r} is closed")

    def _get_producer(self) -> Endpoint:
        self._check_open()
        producer = self._producer = self._producer or self._open_endpoint(is_sender=True)
        return producer

    def _get_consumer(self) -> Endpoint:
        self._check_open()
        consumer = self._consumer = self._consumer or self._open_endpoint(is_sender=False)
        return consumer

    @property
    def heap(self) -> Heap:
        """The queue's heap. put() does not copy the arrays from its empty()."""
        return Heap._from_handle(self._handle)

    def put(self, obj: _Item, block: bool = True, timeout: float | None = None) -> None:
        """Append obj. Raise queue.Full if there is no room within timeout seconds."""
        producer = self._producer or self._get_producer()
        try:
            contents = encode(obj)
        except Exception as error:
            self._on_queue_feeder_error(error, obj)
        else:
            producer.send_inline(block, timeout, contents)

    def get(self, block: bool = True, timeout: float | None = None) -> _Item:
        """Remove the oldest item. Raise queue.Empty if there is none within timeout seconds."""
        item: _Item = decode((self._consumer or self._get_consumer()).take(block, timeout))
        return item

    def put_nowait(self, obj: _Item) -> None:
        """Append obj, or raise queue.Full."""
        self.put(obj, False)

    def get_nowait(self) -> _Item:
        """Remove the oldest item, or raise queue.Empty."""
        return self.get(False)

    async def put_async(self, obj: _Item) -> None:
        """Append obj, and wait for room in the event loop. Pickling errors are raised."""
        contents = encode(obj)
        await self._async_put.run(
            self._get_producer, lambda: self._get_producer().send_inline(False, None, contents)
        )

    async def get_async(self) -> _Item:
        """Remove the oldest item, and wait for one in the event loop."""
        item: _Item = decode(
            await self._async_get.run(
                self._get_consumer, lambda: self._get_consumer().take(False, None)
            )
        )
        return item

    def qsize(self) -> int:
        """Return the number of items."""
        if self._closed:
            endpoint = self._open_endpoint(is_sender=True)
        else:
            endpoint = self._consumer or self._get_producer()
        return WorkQueueStats(*endpoint.get_stats()).depth

    def empty(self) -> bool:
        """Tell whether get() would block."""
        return not self.qsize()

    def full(self) -> bool:
        """Tell whether put() would block."""
        return self.qsize() >= self._maxsize

    def fileno(self) -> int:
        """Return a descriptor that polls readable while get() would not block."""
        return self._get_consumer().get_fd()

    def put_fileno(self) -> int:
        """Return a descriptor that polls writable while put() would not block."""
        return self._get_producer().get_fd()

    def close(self) -> None:
        """End this process's puts and gets. The items stay for other processes."""
        self._closed = True
        self._producer = self._consumer = None

    def join_thread(self) -> None:
        """Return at once: there is no feeder thread, and put() has delivered every item."""
        assert self._closed, f"Queue {self!r} not closed"

    def cancel_join_thread(self) -> None:
        """Do nothing: there is no feeder thread."""

    @staticmethod
    def _on_queue_feeder_error(error: Exception, obj: object) -> None:
        """Report that obj cannot be pickled. This is multiprocessing.Queue's hook and default."""
        traceback.print_exception(error)
