"""The hash behind the keys of caches and recordings."""

import hashlib
import json


def digest(value: object) -> str:
    """The SHA-256 of canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
