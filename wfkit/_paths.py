"""Where wfkit keeps things on disk."""

import os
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
_SUITES = ("triage", "intake", "assistant", "orders", "research")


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

    With nothing written it only tries the place. Do that early, before any money is spent.
    """
    target = Path(path).expanduser().resolve()
    draft = target.parent / f".{target.name}.{os.getpid()}.draft"
    try:
        if target.is_dir():
            raise InputError(f"Cannot write {what} to {path}: it is a folder.")
        if target.exists() and not target.is_file():  # A device or a pipe is not ours to replace.
            yield target
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        yield draft
        if draft.stat().st_size:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {what} to {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
