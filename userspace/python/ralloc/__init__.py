# SPDX-License-Identifier: MIT
"""Queues, topics, hash maps and arrays in shared memory that survive killed processes."""

from ._errors import (
    AccessError,
    Error,
    ExistsError,
    ModuleNotLoadedError,
    NotFoundError,
    OutOfMemoryError,
    ShutDownError,
)
from ._hashmap import HashMap, HashMapStats
from ._heap import Heap, HeapStats
from ._native import Buffer
from ._queue import Queue
from ._topic import Subscriber, Topic, TopicStats
from ._work_queue import UNLIMITED, Job, WorkQueue, WorkQueueStats

__all__ = [
    "UNLIMITED",
    "AccessError",
    "Buffer",
    "Error",
    "ExistsError",
    "HashMap",
    "HashMapStats",
    "Heap",
    "HeapStats",
    "Job",
    "ModuleNotLoadedError",
    "NotFoundError",
    "OutOfMemoryError",
    "Queue",
    "ShutDownError",
    "Subscriber",
    "Topic",
    "TopicStats",
    "WorkQueue",
    "WorkQueueStats",
]
