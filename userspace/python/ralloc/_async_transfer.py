# SPDX-License-Identifier: MIT
"""Waiting for an endpoint in an asyncio event loop."""

from __future__ import annotations

import os
import select
from collections.abc import Callable
from queue import Empty, Full
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import asyncio

    from ._native import Endpoint

_Result = TypeVar("_Result")


class AsyncTransfer:
    """Retries one direction's non-blocking calls. A cancelled one has transferred nothing."""

    def __init__(self, *, is_sender: bool) -> None:
        self._is_sender = is_sender
        self._loop_and_lock: tuple[asyncio.AbstractEventLoop, asyncio.Lock] | None = None

    async def run(
        self, get_endpoint: Callable[[], Endpoint], attempt: Callable[[], _Result]
    ) -> _Result:
        """Return the result of the first call of attempt that raises neither Empty nor Full.

        No variable holds the endpoint, since a traceback would then keep a closed one open.
        """
        import asyncio

        loop = asyncio.get_running_loop()
        loop_and_lock = self._loop_and_lock
        if loop_and_lock is None or loop_and_lock[0] is not loop:
            loop_and_lock = self._loop_and_lock = loop, asyncio.Lock()
        # Tasks take turns, so a message wakes one of them and they are served in order.
        async with loop_and_lock[1]:
            # A send that fails has copied its message in vain.
            if self._is_sender and not _is_writable(get_endpoint().get_fd()):
                await self._wait_until_ready(loop, get_endpoint().get_fd())
            while True:
                try:
                    return attempt()
                except (Empty, Full):
                    pass
                await self._wait_until_ready(loop, get_endpoint().get_fd())

    async def _wait_until_ready(self, loop: asyncio.AbstractEventLoop, endpoint_fd: int) -> None:
        ready = loop.create_future()

        def set_ready() -> None:
            if not ready.done():
                ready.set_result(None)

        # A loop has one callback for a descriptor, and the program may have registered fileno().
        fd = os.dup(endpoint_fd)
        try:
            (loop.add_writer if self._is_sender else loop.add_reader)(fd, set_ready)
            await ready
        finally:
            (loop.remove_writer if self._is_sender else loop.remove_reader)(fd)
            os.close(fd)


def _is_writable(fd: int) -> bool:
    poller = select.poll()
    poller.register(fd, select.POLLOUT)
    return bool(poller.poll(0))
