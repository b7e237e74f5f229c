"""Where wfkit keeps things on disk."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wfkit._errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel carries these inside the package. In a checkout they lie beside it.
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

BUNDLED_TICKETS = _ROOT / "datasets" / "tickets.jsonl"
BUNDLED_RECORDINGS = _ROOT / "datasets" / "recordings"
BUNDLED_NOTEBOOKS = _ROOT / "notebooks"
_CASE_SUITES = ("intake", "assistant", "orders", "research")
_SUITES = ("triage", *_CASE_SUITES, *(f"{name}-smollm" for name in _CASE_SUITES))


def suite_path(source: str | os.PathLike[str]) -> Path:
    """The bundled suite of this name, or else the path as it is."""
    is_bundled = source in _SUITES and not Path(source).is_file()
    return _ROOT / "evals" / f"{source}.yaml" if is_bundled else Path(source).expanduser()


def cache_folder(purpose: str) -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("WFKIT_CACHE_DIR") or user_cache_dir("wfkit"), purpose)


@contextmanager
def writable(path: str | os.PathLike[str], what: str) -> Iterator[Path]:
    """A draft that replaces `path` once it is written whole, so a full disk spoils nothing.

    The file keeps its permissions. With nothing written it only tries the place. Do that early,
    before any money is spent.
    """
    target = Path(path).expanduser().resolve()
    draft = target.parent / f".wfkit-{os.urandom(8).hex()}.draft"
    try:
        if target.is_dir():
            raise InputError(f"Cannot write {what} to {path}: it is a folder.")
        if target.exists() and not target.is_file():  # A device or a pipe is not ours to replace.
            yield target
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        # The earlier file may be private, and then so is the draft from its first byte.
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        if draft.stat().st_size:
            _put_in_place(draft, target)
    except OSError as error:
        raise InputError(f"Cannot write {what} to {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _put_in_place(draft: Path, target: Path) -> None:
    with draft.open("r+b") as file:
        os.fsync(file.fileno())  # Some file systems report a full disk only now.
    if target.exists():
        earlier = target.stat()
        # Only root may give a file away, while any member of a group may set that.
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(draft, -1, earlier.st_gid)
                os.chown(draft, earlier.st_uid, -1)
        with suppress(PermissionError):  # A file system such as FAT has no permissions to keep.
            shutil.copystat(target, draft)
            os.utime(draft)
    draft.replace(target)
