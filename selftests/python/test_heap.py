# SPDX-License-Identifier: MIT
"""Heaps, buffers, DLPack and errors."""

import errno
import gc
import os
import subprocess
import sys

import numpy
import pytest

import ralloc
from helpers import get_address, get_live_bytes, run_in_child
from ralloc import _native

MIB = 1 << 20


def test_create_open_and_unlink():
    with ralloc.Heap.create("named", limit=4 * MIB, persistent=True) as heap:
        assert (heap.name, heap.readonly, heap.stats().limit) == ("named", False, 4 * MIB)
    with pytest.raises(FileExistsError):
        ralloc.Heap.create("named")
    assert ralloc.Heap("named").stats().limit == 4 * MIB
    assert ralloc.Heap.open("named", readonly=True).readonly
    ralloc.Heap.unlink("named")
    with pytest.raises(ralloc.NotFoundError, match="no such heap") as caught:
        ralloc.Heap.open("named")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, "named")


def test_missing_module_error_says_how_to_load_it():
    os.rename("/dev/ralloc", "/dev/ralloc.renamed")
    try:
        with pytest.raises(ralloc.ModuleNotLoadedError, match="modprobe ralloc"):
            ralloc.Queue()
    finally:
        os.rename("/dev/ralloc.renamed", "/dev/ralloc")


def test_descriptor_keeps_its_access(heap):
    fd = heap.export_fd(readonly=True)
    reader = ralloc.Heap.from_fd(fd)
    os.close(fd)
    assert reader.readonly
    for call in (lambda: reader.buffer(8), lambda: reader.export_fd()):
        with pytest.raises(PermissionError):
            call()


def test_full_heap_raises_and_recovers():
    heap = ralloc.Heap(limit=4 * MIB)
    buffer = heap.buffer(3 * MIB)
    with pytest.raises(ralloc.OutOfMemoryError):
        heap.buffer(3 * MIB)
    del buffer
    assert heap.buffer(3 * MIB).nbytes == 3 * MIB


def test_arrays_have_the_requested_layout(heap):
    for shape, dtype in [((3, 5), "f4"), (7, "M8[s]"), ((), "i2"), ((0, 4), "u1,f8")]:
        array, expected = heap.empty(shape, dtype), numpy.empty(shape, dtype)
        assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
        assert array.flags.writeable and get_address(array) % 64 == 0


def test_buffer_protocol_and_dlpack_share_memory(heap):
    buffer = heap.buffer((2, 3), "f")
    view = memoryview(buffer)
    assert (view.shape, view.strides, view.format, view.nbytes) == ((2, 3), (12, 4), "f", 24)
    view[1, 2] = 2.5
    array = numpy.from_dlpack(buffer)
    assert (array.dtype, array.shape, array[1, 2]) == (numpy.float32, (2, 3), 2.5)
    assert get_address(array) == buffer.address
    with pytest.raises(BufferError):
        buffer.__dlpack__(dl_device=(2, 0))

    buffer.__dlpack__(max_version=(1, 0))
    del buffer, view
    assert get_live_bytes(heap) == 64
    del array
    assert get_live_bytes(heap) == 0


def test_view_keeps_its_heap_open():
    with ralloc.Heap("viewed") as heap:
        view = heap.empty(MIB, "u1")[5:]
    with pytest.raises(ValueError, match="closed"):
        heap.stats()
    del heap
    view[:] = 1
    assert ralloc.Heap.open("viewed").stats().live == MIB
    del view
    with pytest.raises(FileNotFoundError):
        ralloc.Heap.open("viewed")


@pytest.mark.parametrize(
    ("expected", "call"),
    [
        (ValueError, lambda heap: heap.buffer(-1)),
        (ValueError, lambda heap: heap.buffer(4, "O")),
        (ValueError, lambda heap: heap.buffer((1,) * 65)),
        (OverflowError, lambda heap: heap.buffer((1 << 40, 1 << 40))),
        (ralloc.Error, lambda heap: heap.buffer(sys.maxsize)),
        (TypeError, lambda heap: heap.empty(4, object)),
        (TypeError, lambda heap: heap.empty(1.5)),
        (ValueError, lambda heap: ralloc.Heap(limit=-1)),
        (ValueError, lambda heap: ralloc.Heap("a\0b")),
        (ralloc.Error, lambda heap: ralloc.Heap("a/b")),
        (ralloc.Error, lambda heap: ralloc.Heap.from_fd(0)),
        (OverflowError, lambda heap: ralloc.Topic(heap, "t", capacity=1 << 32)),
        (TypeError, lambda heap: ralloc.Queue(heap="heap")),
        (TypeError, lambda heap: ralloc.Buffer()),
        (TypeError, lambda heap: object.__new__(_native.Endpoint)),
    ],
)
def test_bad_arguments_are_refused(heap, expected, call):
    with pytest.raises(expected):
        call(heap)


def test_no_native_method_crashes_on_wrong_arguments():
    def call_every_method():
        handle = ralloc.Heap(limit=16 * MIB)._handle
        targets = [handle, handle.allocate((8,), "B"), handle.open_hashmap("map", 0, False)]
        for is_sender in (True, False):
            targets.append(handle.open_queue("queue", is_sender, 0, 0, False))
            targets.append(handle.open_topic("topic", is_sender, 0, 0, True))
        values = [None, -1, 1 << 70, "queue", b"key", (), ((1,), (2,)), ((b"",), (b"",))]
        argument_lists = [(), (False, None)]
        for value in values:
            argument_lists += [(value,), (value, 0), (False, None, value), (value, value, 0)]
        raised_count = 0
        for target in targets:
            for name in set(dir(target)) - set(dir(object)) - {"shutdown", "remove_queue"}:
                for arguments in argument_lists:
                    # Nothing would end a wait.
                    if name in ("receive", "claim", "take") and arguments[:1] != (False,):
                        continue
                    try:
                        getattr(target, name)(*arguments)
                    except SystemError:
                        raise
                    except Exception:
                        raised_count += 1
        assert raised_count > 1000

    gc.freeze()
    run_in_child(call_every_method)


def test_works_without_numpy_and_exits_with_live_objects():
    program = """if True:
        import sys, threading
        sys.modules["numpy"] = None
        import ralloc
        queue = ralloc.Queue(heap=ralloc.Heap())
        queue.put([queue.heap.buffer((2, 2), "d")])
        view = memoryview(queue.get()[0])
        capsule = view.obj.__dlpack__()
        threading.Thread(target=queue.get, daemon=True).start()
        print(view.shape)
    """
    result = subprocess.run([sys.executable, "-Sc", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "(2, 2)\n", "")
