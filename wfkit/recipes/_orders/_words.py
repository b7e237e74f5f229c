"""The words and product codes of a text, in a form that can be compared."""

import re
import unicodedata

_CODE = re.compile(r"[a-z0-9]+(?:[-_./][a-z0-9]+)*")
_SHORT_NUMBER = re.compile(r"\d{1,4}(\.\d+)?")
_CHINESE = re.compile(r"[\u4e00-\u9fff]+")
_WORD = re.compile(r"[^\W\u4e00-\u9fff]+")
_PLURAL = re.compile(r"(?<=\w{3})(?:ies|es|s)$")


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def codes_in(text: str) -> list[str]:
    """What could be an SKU. A bare word or a short number is more likely something else."""
    codes = dict.fromkeys(_CODE.findall(folded(text)))
    return [code for code in codes if not (code.isalpha() or _SHORT_NUMBER.fullmatch(code))]


def stems_in(text: str) -> list[str]:
    """Without the endings of plurals. Chinese has no spaces, so it gives pairs of characters."""
    text = folded(text)
    pairs = [run[n : n + 2] for run in _CHINESE.findall(text) for n in range(max(1, len(run) - 1))]
    return [*(_PLURAL.sub("", word) for word in _WORD.findall(text)), *pairs]


def share_found(stems: list[str], text: str) -> float:
    """The share of the stems that the text has too."""
    own = stems_in(text)
    return sum(any(_alike(stem, other) for other in own) for stem in stems) / max(1, len(stems))


def _alike(stem: str, other: str) -> bool:
    """A stem may have lost a letter with its ending, as those of "cases" and "batteries" do."""
    return other in (stem, f"{stem}e", f"{stem}y") or stem in (f"{other}e", f"{other}y")
