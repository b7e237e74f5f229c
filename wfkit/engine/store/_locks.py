"""Who is working on a run.

A claim is a lock on one byte of a file. The system frees it the moment that its process dies, so
a crashed run can be resumed at once, with no lease to wait out.
"""

import os
import sys
from threading import Lock

if sys.platform == "win32":
    import msvcrt

    def _take(file: int) -> None:
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

    def _free(file: int) -> None:
        msvcrt.locking(file, msvcrt.LK_UNLCK, 1)

    def _test(file: int) -> None:
        _take(file)
        _free(file)
else:

    def _take(file: int) -> None:
        os.lockf(file, os.F_TLOCK, 1)

    def _free(file: int) -> None:
        os.lockf(file, os.F_ULOCK, 1)

    def _test(file: int) -> None:
        os.lockf(file, os.F_TEST, 1)


class RunLocks:
    """The claims on a store's runs. A process has one, since closing any handle frees them all."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self.forget()

    def forget(self) -> None:
        """A forked child holds none of its parent's locks."""
        self._mine: set[int] = set()
        self._seeking = Lock()

    def take(self, byte: int) -> bool:
        return self._is_free(byte, take=True)

    def is_taken(self, byte: int) -> bool:
        return not self._is_free(byte, take=False)

    def _is_free(self, byte: int, take: bool) -> bool:
        with self._seeking:
            if byte in self._mine:
                return False
            os.lseek(self._file, byte, os.SEEK_SET)
            try:
                (_take if take else _test)(self._file)
            except (BlockingIOError, PermissionError):
                return False
            if take:
                self._mine.add(byte)
            return True

    def free(self, byte: int) -> None:
        with self._seeking:
            os.lseek(self._file, byte, os.SEEK_SET)
            _free(self._file)
            self._mine.discard(byte)

    def close(self) -> None:
        os.close(self._file)
