"""How much the SQL and HTTP tools may give a model, and how long they may take."""

import json
from dataclasses import dataclass

from wfkit._errors import check_number


@dataclass(frozen=True)
class ResultLimits:
    """The limits of one call."""

    rows: int
    size: int
    """In bytes of UTF-8."""
    seconds: float

    def __post_init__(self) -> None:
        check_number("max_rows", self.rows, whole=True)
        check_number("max_bytes", self.size, whole=True)
        check_number("timeout", self.seconds)


def json_size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
