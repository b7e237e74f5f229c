"""When two tickets count as the same."""

import hashlib
import unicodedata
from collections.abc import Sequence

HAN = "\u3400-\u9fff"
"""Chinese characters, as a range for a regular expression."""


def normalise(text: str) -> str:
    """The text without differences of case, spacing or character width."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def one_of_each(ids: Sequence[str], texts: Sequence[str]) -> list[int]:
    """One row from each group of duplicates.

    It is picked by a hash of the id, since the first row of a file sorted by label is no fair pick.
    """
    rows = sorted(range(len(ids)), key=lambda r: hashlib.sha256(ascii(ids[r]).encode()).digest())
    return sorted({normalise(texts[row]): row for row in rows}.values())
