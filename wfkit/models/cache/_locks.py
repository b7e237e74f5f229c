"""Letting one process ask while the others that share its cache wait for the reply.

A claim is a lock on one byte of a file, so the system frees the claims of a process that dies.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from zlib import crc32

from wfkit.models._clock import Clock

_POLL_SECONDS, _MOST_POLLS = 0.05, 6000


@cache
def _lock_file(folder: Path) -> int:
    """Never closed, because closing any handle on a file frees all the process's locks on it."""
    return os.open(folder / "claims", os.O_RDWR | os.O_CREAT, 0o666)


@contextmanager
def claim(folder: Path, name: str, clock: Clock) -> Iterator[None]:
    """It only saves money. After five minutes, or where files cannot be locked, go on without."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    byte = crc32(name.encode())
    for _ in range(_MOST_POLLS):
        try:
            fcntl.lockf(_lock_file(folder), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except BlockingIOError:
            clock.sleep(_POLL_SECONDS)
            continue
        except OSError:
            pass
        break
    try:
        yield
    finally:
        with suppress(OSError):
            fcntl.lockf(_lock_file(folder), fcntl.LOCK_UN, 1, byte)
