# SPDX-License-Identifier: MIT
"""Child processes and heap statistics, for the tests."""

import contextlib
import os
import signal
import sys
import traceback

TIMEOUT = 60


def start_child(function):
    """Call function in a forked child, whose exit status is 1 after an exception."""
    pid = os.fork()
    if pid:
        return pid
    status = 1
    try:
        function()
        status = 0
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(status)


def wait_for_child(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def run_in_child(function):
    assert wait_for_child(start_child(function)) == 0


def kill_child(pid):
    os.kill(pid, signal.SIGKILL)
    assert wait_for_child(pid) == -signal.SIGKILL


def stop_self():
    os.kill(os.getpid(), signal.SIGSTOP)


def wait_until_stopped(pid):
    assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])


def resume_child(pid):
    """Let a child go on from stop_self(), and require that it succeeds."""
    wait_until_stopped(pid)
    os.kill(pid, signal.SIGCONT)
    assert wait_for_child(pid) == 0


def get_live_bytes(heap):
    heap.trim()
    return heap.stats().live


def get_address(array):
    return array.__array_interface__["data"][0]


def overwrite_free_memory(heap, size):
    """Fill what the next allocations of size get, which exposes a view of freed memory."""
    heap.trim()
    arrays = [heap.empty(size, "u1") for _ in range(8)]
    for array in arrays:
        array[:] = 0xEE


@contextlib.contextmanager
def interrupt_after(seconds):
    """Raise KeyboardInterrupt from a signal handler, as Ctrl-C does."""
    old_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, old_handler)
