"""Where an evaluation stores its traces and replies: packed, and past a size in a scratch file.

The file has no name and ends with its process. Only plain values are packed. Any other object stays
in memory as it is, so nothing that a node puts into the state can fail to be kept.
"""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO, Any, NamedTuple

import pyarrow as pa

from wfkit._errors import ModelUnavailable

_PAGE_BYTES = 64_000
_MOST_IN_MEMORY = 16_000_000
_MOST_TRACEBACKS = 200
"""A traceback holds on to all the objects of its run."""
_PLACES_ON_A_PAGE = 2**32
_Objects = dict[int, list[Any]]
"""By where a value starts on its page, the objects in it that are not plain."""


class SealedPage(NamedTuple):
    """A full page, as it goes from one store to another."""

    packed: bytes
    size: int
    objects: _Objects


@dataclass(slots=True)
class _Page:
    """Values that are compressed together."""

    content: bytearray | bytes | range = field(default_factory=bytearray)
    """Open, or compressed, or where it is in the file."""
    size: int = 0
    objects: _Objects = field(default_factory=dict)


def _object(number: int) -> Any:
    """Stands in a packed value for an object that is not plain."""


class _TracePickler(pickle.Pickler):
    """Packs plain values, and sets all other objects aside."""

    objects: list[Any]

    def reducer_override(self, value: Any) -> Any:
        if value is _object:
            return NotImplemented
        self.objects.append(value)
        return _object, (len(self.objects) - 1,)


class _TraceUnpickler(pickle.Unpickler):
    """Puts back the objects that were set aside. It imports nothing."""

    objects: list[Any]

    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        return self.objects.__getitem__


def without_traceback(error: BaseException) -> None:
    error.__traceback__ = error.__context__ = error.__cause__ = None


class TraceStore:
    """Values by their place. Threads may share it, and Ctrl-C at any line loses no earlier one."""

    def __init__(self) -> None:
        self._pages, self._lock = [_Page()], Lock()
        self._file: IO[bytes] | None = None
        self._in_memory = self._errors = 0
        self._last_read: tuple[_Page | None, bytes] = None, b""

    def put(self, value: object) -> int:
        packed = BytesIO()
        packer = _TracePickler(packed, 5)
        objects = packer.objects = []
        packer.dump(value)
        with self._lock:
            page = self._pages[-1]
            if not isinstance(page.content, bytearray) or len(page.content) >= _PAGE_BYTES:
                page = self._turn_page()
            assert isinstance(page.content, bytearray)
            start = len(page.content)
            page.content += packed.getvalue()
            if objects:
                page.objects[start] = self._lightened(objects)
            return (len(self._pages) - 1) * _PLACES_ON_A_PAGE + start

    def get(self, place: int) -> Any:
        number, start = divmod(place, _PLACES_ON_A_PAGE)
        with self._lock:
            page = self._pages[number]
            if isinstance(page.content, bytearray):
                content = bytes(page.content)
            elif self._last_read[0] is page:
                content = self._last_read[1]
            else:
                content = pa.decompress(self._packed(page), page.size, "zstd", asbytes=True)
                self._last_read = page, content
        source = BytesIO(content)
        source.seek(start)
        unpacker = _TraceUnpickler(source)
        unpacker.objects = page.objects.get(start, [])
        return unpacker.load()

    def sealed(self) -> Iterator[SealedPage]:
        """All that it holds, for `adopt`."""
        self._turn_page()
        return (
            SealedPage(self._packed(page), page.size, page.objects) for page in self._pages[:-1]
        )

    def adopt(self, pages: Iterable[SealedPage]) -> int:
        """Take over another store's values, and return what to add to their places."""
        with self._lock:
            self._seal(self._pages[-1])
            shift = len(self._pages) * _PLACES_ON_A_PAGE
            self._pages += [_Page(self._stored(p.packed), p.size, p.objects) for p in pages]
            return shift

    def _lightened(self, objects: list[Any]) -> list[Any]:
        for error in objects:
            if isinstance(error, BaseException):
                self._errors += 1
                if self._errors > _MOST_TRACEBACKS:
                    without_traceback(error)
        return objects

    def _turn_page(self) -> _Page:
        self._seal(self._pages[-1])
        self._pages.append(_Page())
        return self._pages[-1]

    def _seal(self, page: _Page) -> None:
        if isinstance(page.content, bytearray):
            page.size = len(page.content)
            page.content = self._stored(pa.compress(page.content, "zstd", asbytes=True))

    def _stored(self, packed: bytes) -> bytes | range:
        if self._in_memory < _MOST_IN_MEMORY:
            self._in_memory += len(packed)
            return packed
        try:
            if self._file is None:
                self._file = TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start, rest = self._file.seek(0, 2), packed
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._in_memory = 0  # Room for the tickets that are under way.
            raise ModelUnavailable(
                f"The traces cannot be kept in {gettempdir()} ({error.strerror}). Free some space, "
                "or name another folder in TMPDIR."
            ) from None
        return range(start, start + len(packed))

    def _packed(self, page: _Page) -> bytes:
        if not isinstance(page.content, range):
            return bytes(page.content)
        assert self._file
        self._file.seek(page.content.start)
        return self._file.read(len(page.content))
