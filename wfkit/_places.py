"""Where wfkit keeps things on disk."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries these inside the package. In a checkout they lie beside it.
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

BUNDLED_TICKETS = _ROOT / "datasets" / "tickets.jsonl"
BUNDLED_SUITE = _ROOT / "evals" / "triage.yaml"


def cache_folder(purpose: str) -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("WFKIT_CACHE_DIR") or user_cache_dir("wfkit"), purpose)
