# SPDX-License-Identifier: MIT
"""The exceptions for libralloc's errno values."""

import errno


class Error(OSError):
    """libralloc has failed. strerror is its message."""


class ModuleNotLoadedError(Error):
    """The kernel module is not loaded."""


class NotFoundError(Error, FileNotFoundError):
    """Nothing has that name."""


class ExistsError(Error, FileExistsError):
    """The name is in use, or was created with other options."""


class AccessError(Error, PermissionError):
    """The caller lacks permission, or the heap is open for reading only."""


class OutOfMemoryError(Error):
    """The heap, the hash map, the cgroup or the system is full."""


class ShutDownError(Error, BrokenPipeError):
    """The topic or work queue has been shut down, and has nothing left to receive."""


_ERROR_CLASSES: dict[int, type[Error]] = {
    errno.ENODEV: ModuleNotLoadedError,
    errno.ENOENT: NotFoundError,
    errno.EEXIST: ExistsError,
    errno.EPROTOTYPE: ExistsError,
    errno.EACCES: AccessError,
    errno.EPERM: AccessError,
    errno.EROFS: AccessError,
    errno.ENOMEM: OutOfMemoryError,
    errno.EPIPE: ShutDownError,
}


def create_error(number: int, message: str, name: str | None) -> Error:
    """Return the exception for the errno value number. The extension calls this."""
    error_class = _ERROR_CLASSES.get(number, Error)
    return error_class(number, message) if name is None else error_class(number, message, name)
