# SPDX-License-Identifier: MIT
"""Heaps, and the buffers and arrays in them."""

from __future__ import annotations

import copyreg
import math
import operator
import os
from collections.abc import Iterable
from multiprocessing import reduction
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsIndex, TypeAlias

from . import _native

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

Shape: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


class HeapStats(NamedTuple):
    """A heap's use of memory in bytes, as in struct ralloc_stats, and its member count."""

    limit: int
    held: int
    live: int
    cached: int
    idle: int
    metadata: int
    released: int
    members: int


def _normalize_shape(shape: Shape) -> tuple[int, ...]:
    try:
        dimensions: tuple[int, ...] = (operator.index(shape),)  # type: ignore[arg-type]
    except TypeError:
        dimensions = tuple(map(operator.index, shape))  # type: ignore[arg-type]
    if min(dimensions, default=0) < 0:
        raise ValueError(f"shape must have no negative dimension, got {dimensions}")
    return dimensions


def _rebuild_handle(duplicate: Any) -> _native.HeapHandle:
    fd = duplicate.detach()
    try:
        return _native.import_heap(fd)
    finally:
        os.close(fd)


def _reduce_handle(handle: _native.HeapHandle) -> Any:
    return _rebuild_handle, (reduction.DupFd(handle.get_spawn_fd()),)


copyreg.pickle(_native.HeapHandle, _reduce_handle)


class HeapUser:
    """The base of the classes that keep a heap open until they are closed or collected."""

    _handle: _native.HeapHandle | None = None

    def _get_handle(self) -> _native.HeapHandle:
        if self._handle is None:
            raise ValueError(f"{type(self).__name__} is closed")
        return self._handle

    def close(self) -> None:
        """End this object's use of the heap. Arrays and other objects stay valid."""
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()


class Heap(HeapUser):
    """Shared memory that has the same address in every process.

    Heap() creates an unnamed heap, and Heap(name) opens or creates a named one. The options
    apply to a new heap: limit is in bytes (0 is 16 GiB), a persistent heap lasts until it
    is unlinked, and mode says who may open it.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        limit: int = 0,
        persistent: bool = False,
        mode: int = 0o600,
    ) -> None:
        self._handle = _native.open_heap(name, os.O_CREAT, limit, persistent, mode)

    @classmethod
    def _from_handle(cls, handle: _native.HeapHandle) -> Self:
        heap = cls.__new__(cls)
        heap._handle = handle
        return heap

    @classmethod
    def create(
        cls, name: str | None = None, *, limit: int = 0, persistent: bool = False, mode: int = 0o600
    ) -> Self:
        """Create a heap. Raise ExistsError if name is in use."""
        oflags = os.O_CREAT | os.O_EXCL
        return cls._from_handle(_native.open_heap(name, oflags, limit, persistent, mode))

    @classmethod
    def open(cls, name: str, *, readonly: bool = False) -> Self:
        """Open a heap. Raise NotFoundError if name is not in use."""
        if not isinstance(name, str):
            raise TypeError(f"name must be str, not {type(name).__name__}")
        oflags = os.O_RDONLY if readonly else os.O_RDWR
        return cls._from_handle(_native.open_heap(name, oflags, 0, False, 0))

    @classmethod
    def from_fd(cls, fd: int) -> Self:
        """Open the heap of a descriptor from export_fd(), which the caller still has to close."""
        return cls._from_handle(_native.import_heap(fd))

    @staticmethod
    def unlink(name: str) -> None:
        """Remove a heap's name. Processes that have it open go on using it."""
        _native.unlink_heap(name)

    @property
    def name(self) -> str | None:
        """The name, or None if the heap is unnamed or unlinked."""
        return self._get_handle().get_name()

    @property
    def readonly(self) -> bool:
        """Whether the heap is open for reading only."""
        return self._get_handle().is_readonly()

    def export_fd(self, *, readonly: bool = False) -> int:
        """Return a new descriptor with which another process can open the heap."""
        return self._get_handle().export(readonly)

    def buffer(self, shape: Shape, format: str = "B") -> _native.Buffer:
        """Allocate an uninitialized buffer. format is one character of the struct module's."""
        return self._get_handle().allocate(_normalize_shape(shape), format)

    def empty(self, shape: Shape, dtype: DTypeLike = float) -> NDArray[Any]:
        """Allocate an uninitialized NumPy array, which messages pass without copying."""
        import numpy

        dtype = numpy.dtype(dtype)
        if dtype.hasobject:
            raise TypeError(f"dtype {dtype} has object references, which processes cannot share")
        if not dtype.itemsize:
            raise ValueError(f"dtype {dtype} must have a nonzero item size")
        dimensions = _normalize_shape(shape)
        size = math.prod(dimensions) * dtype.itemsize
        buffer: Any = self._get_handle().allocate((size,), "B")
        return numpy.ndarray(dimensions, dtype, buffer)

    def stats(self) -> HeapStats:
        """Return the heap's statistics, which are exact while it is idle."""
        return HeapStats(*self._get_handle().get_stats())

    def trim(self) -> None:
        """Free what ended processes held, and return unused memory to the system now."""
        self._get_handle().trim()

    def check(self) -> None:
        """Run the module's validators. Raise Error if the heap is damaged."""
        self._get_handle().check()


class NamedHeapUser(HeapUser):
    """The base of the classes that have a name in a heap."""

    def __init__(self, heap: Heap, name: str) -> None:
        self._handle = get_heap_handle(heap)
        self.name = name

    @property
    def heap(self) -> Heap:
        """The heap that this object is in."""
        return Heap._from_handle(self._get_handle())


def get_heap_handle(heap: Heap) -> _native.HeapHandle:
    if not isinstance(heap, Heap):
        raise TypeError(f"heap must be a ralloc.Heap, not {type(heap).__name__}")
    return heap._get_handle()
