# SPDX-License-Identifier: MIT
"""The PEP 517 backend, which packs what "make python" builds.

It needs only the standard library, so pip's isolated build downloads nothing. pip runs it at
the top of the source tree.
"""

import base64
import hashlib
import io
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import zipfile
from pathlib import Path

_SOURCE_DIRECTORY = Path("userspace/python/ralloc")
_BUILD_DIRECTORY = Path("build/python/ralloc")
_SDIST_PATHS = "LICENSES Makefile debian/changelog packaging pyproject.toml uapi userspace"


def _read_version() -> str:
    return Path("debian/changelog").read_text().partition("(")[2].partition(")")[0]


def _format_metadata() -> bytes:
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    return (
        "Metadata-Version: 2.1\n"
        f"Name: {project['name']}\n"
        f"Version: {_read_version()}\n"
        f"Summary: {project['description']}\n"
        f"Requires-Python: {project['requires-python']}\n"
        "License: MIT\n"
    ).encode()


def _format_record_line(path: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(data)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Write the wheel to wheel_directory, and return its file name."""
    # A parent make passes its job server as descriptors.
    command = ["make", "-s", "python", f"PYTHON={sys.executable}"]
    subprocess.run(command, check=True, close_fds=False)
    distribution = f"ralloc-{_read_version()}"
    tag = f"cp311-abi3-{sysconfig.get_platform().replace('-', '_')}"
    info = f"{distribution}.dist-info"

    names = [path.name for path in _SOURCE_DIRECTORY.iterdir() if path.is_file()]
    names += ["_native.abi3.so", "libralloc.so.1"]
    files = {f"ralloc/{name}": (_BUILD_DIRECTORY / name).read_bytes() for name in sorted(names)}
    files[f"{info}/LICENSE"] = Path("LICENSES/MIT").read_bytes()
    files[f"{info}/METADATA"] = _format_metadata()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: ralloc\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = "".join(_format_record_line(path, data) for path, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel_name = f"{distribution}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel_name), "w") as wheel:
        for path, data in files.items():
            wheel.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return wheel_name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Write the source distribution to sdist_directory, and return its file name."""
    distribution = f"ralloc-{_read_version()}"
    sdist_name = f"{distribution}.tar.gz"
    metadata = _format_metadata()
    metadata_entry = tarfile.TarInfo(f"{distribution}/PKG-INFO")
    metadata_entry.size = len(metadata)
    with tarfile.open(Path(sdist_directory, sdist_name), "w:gz") as sdist:
        sdist.addfile(metadata_entry, io.BytesIO(metadata))
        for path in _SDIST_PATHS.split():
            sdist.add(path, f"{distribution}/{path}")
    return sdist_name
