# SPDX-License-Identifier: MIT
"""Objects to message contents and back, with pickle protocol 5. message.c has the layout.

A stream is a pickle, except for values that would spend most of their time in pickle: a small
value of built-in types, a lone array, and a small dict, tuple or list of both. Those are
marshalled, with a header for each array.
"""

from __future__ import annotations

import copyreg
import functools
import marshal
import sys
from multiprocessing.reduction import ForkingPickler
from pickle import PickleBuffer, Pickler, loads
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ._native import Buffer, is_plain

if TYPE_CHECKING:
    from ._native import _Incoming, _Outgoing

_PROTOCOL = 5
# Every supported Python reads this version.
_MARSHAL_VERSION = 4
# The first byte of a pickle, and of no marshalled value.
_PICKLE_OPCODE = 0x80
_MAX_BATCH_LENGTH = 16
# ForkingPickler.register() adds to this, for connections, sockets and tensors, for example.
_MULTIPROCESSING_REDUCERS = ForkingPickler._extra_reducers  # type: ignore[attr-defined]


@functools.cache
def _import_array_type() -> Any:
    import numpy

    return numpy.ndarray


def _unwrap_buffer(data: Any) -> Any:
    """Undo pickle's read-only wrapper, so that a copy is writable even if its source was not."""
    return data.obj if type(data) is memoryview else data


def _rebuild_array(data: Any, dtype: Any, shape: tuple[int, ...], order: str) -> Any:
    return _import_array_type()(shape, dtype, _unwrap_buffer(data), 0, None, order)


def _is_simple_array(array: Any) -> bool:
    """Tell whether array is contiguous, and one character describes its dtype."""
    dtype = array.dtype
    return bool(dtype.isbuiltin == 1 and dtype.kind in "biufc" and array.flags.forc)


def _reduce_array(array: Any) -> Any:
    """Unlike NumPy's own reducer, pass every array without object references out of band."""
    dtype = array.dtype
    if _is_simple_array(array):
        return _rebuild_array, (PickleBuffer(array), *_describe_array(array))
    if dtype.hasobject or not dtype.itemsize:
        return array.__reduce_ex__(_PROTOCOL)
    order = "F" if array.flags.fnc else "C"
    # Some dtypes, such as datetime64, do not support the buffer protocol.
    data = array.ravel(order).view("u1")
    return _rebuild_array, (PickleBuffer(data), dtype, array.shape, order)


def _rebuild_buffer(data: Any, shape: tuple[int, ...], format: str) -> Any:
    data = _unwrap_buffer(data)
    return data._reshape(shape, format) if type(data) is Buffer else data


def _reduce_buffer(buffer: Buffer) -> Any:
    view = memoryview(buffer)
    return _rebuild_buffer, (PickleBuffer(buffer), view.shape, view.format)


def _describe_array(array: Any) -> tuple[str, tuple[int, ...], str]:
    return array.dtype.char, array.shape, "F" if array.flags.fnc else "C"


def _encode_batch(batch: Any, array_type: Any) -> _Outgoing | None:
    """Encode a dict, tuple or list that has only distinct simple arrays and plain items."""
    is_dict = type(batch) is dict
    skeleton = batch.copy() if is_dict else list(batch)
    headers = []
    arrays = {}
    for key, item in batch.items() if is_dict else enumerate(batch):
        if type(item) is array_type:
            if type(key) not in (str, int) or id(item) in arrays or not _is_simple_array(item):
                return None
            skeleton[key] = None
            headers.append((key, _describe_array(item)))
            arrays[id(item)] = item
    if not arrays or not is_plain(skeleton):
        return None
    stream = marshal.dumps((skeleton, headers, type(batch) is tuple), _MARSHAL_VERSION)
    return (stream,), tuple(arrays.values())


def encode(value: Any) -> _Outgoing:
    """Return the contents of a message for value, without copying its large buffers."""
    if type(value) is bytes:
        return value
    if is_plain(value):
        return (marshal.dumps(value, _MARSHAL_VERSION),), ()
    array_type = getattr(sys.modules.get("numpy"), "ndarray", None)
    if type(value) is array_type and _is_simple_array(value):
        return (marshal.dumps(_describe_array(value), _MARSHAL_VERSION),), (value,)
    is_batch = type(value) in (dict, tuple, list) and len(value) <= _MAX_BATCH_LENGTH
    if is_batch and (contents := _encode_batch(value, array_type)):
        return contents

    chunks: list[bytes] = []
    buffers: list[PickleBuffer] = []
    pickler = Pickler(
        SimpleNamespace(write=chunks.append), _PROTOCOL, buffer_callback=buffers.append
    )
    pickler.dispatch_table = {
        array_type: _reduce_array,  # type: ignore[dict-item]
        Buffer: _reduce_buffer,
        **copyreg.dispatch_table,
        **_MULTIPROCESSING_REDUCERS,
    }
    pickler.dump(value)
    return tuple(chunks), tuple(buffers)


def decode(contents: _Incoming) -> Any:
    """Return the value of a message. Its arrays view the buffers in contents."""
    if isinstance(contents, bytes):
        return contents
    stream = contents[0]
    if (stream if type(stream) is bytes else memoryview(stream))[0] == _PICKLE_OPCODE:
        return loads(stream, buffers=contents[1:])
    value = marshal.loads(stream)
    if len(contents) == 1:
        return value
    if type(value[0]) is str:
        return _rebuild_array(contents[1], *value)
    batch, headers, is_tuple = value
    for index, (key, header) in enumerate(headers, 1):
        batch[key] = _rebuild_array(contents[index], *header)
    return tuple(batch) if is_tuple else batch
