"""A folder of NumPy arrays that can be computed again, so any trouble with it is only a miss."""

import os
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from wfkit._errors import InputError
from wfkit._paths import writable
from wfkit.models.classifiers._terms import Floats

_MOST_BYTES = 200_000_000
"""Past this, the files that were used longest ago are deleted."""


def read_arrays(file: Path, names: Sequence[str]) -> list[Floats] | None:
    """None if the file is missing or damaged."""
    try:
        with ZipFile(file) as archive:
            # Only a member that is read to its end has its checksum checked.
            members = [archive.read(f"{name}.npy") for name in names]
        arrays = [np.load(BytesIO(member), allow_pickle=False) for member in members]
    except (OSError, BadZipFile, EOFError, KeyError, ValueError, RuntimeError, zlib.error):
        return None
    with suppress(OSError):
        os.utime(file)
    return arrays


def write_arrays(file: Path, arrays: Mapping[str, Any]) -> None:
    """The file appears whole or not at all, so processes may share the folder."""
    with suppress(InputError, OSError):
        with writable(file, "the scores") as draft, draft.open("wb") as stream:
            np.savez(stream, **arrays)
        _trim(kept=file)


def _trim(kept: Path) -> None:
    ours = kept.parent.glob(f"[0-9]*-{'[0-9a-f]' * 64}.npz")
    size = 0
    for file in sorted(ours, key=lambda file: file.stat().st_mtime, reverse=True):
        size += file.stat().st_size
        if size > _MOST_BYTES and file != kept:
            file.unlink()
