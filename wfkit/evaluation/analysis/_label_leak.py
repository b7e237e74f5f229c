"""Whether the texts give their own labels away, as a tag or a reply of the staff does."""

import re
from functools import cache

import pandas as pd

from wfkit._errors import listing
from wfkit.tickets._duplicates import normalise

_FEWEST, _SAMPLE = 5, 2000
_MOST_MENTIONS = 0.8
"""Customers often use the label's word, as in "refund", but not nearly all of them."""
_MOST_MARKED = 0.1
_FIELD = "category|label|queue|group|type|intent|tags?|team|类别|分类|类型|标签"
_MOVED = "(?:moved|moving|routed|assigned|escalated|forwarded|transferred)[a-z ]{0,20} to(?: the)?"


def label_leak(labelled: pd.DataFrame) -> str:
    """A warning, or else nothing."""
    sample = labelled.sample(min(len(labelled), _SAMPLE), random_state=0).sort_index()
    labels = list(map(normalise, sample["label"]))
    different = sorted(set(labels))
    if len(sample) < _FEWEST or len(different) < 2:
        return ""
    # A form that lists every label in every text gives nothing away.
    others = dict(zip(different, [*different[1:], different[0]], strict=True))
    texts = list(map(normalise, sample["text"]))
    for pattern, most in ((cache(_mention), _MOST_MENTIONS), (cache(_marked), _MOST_MARKED)):
        leaks = [
            label in text and bool(pattern(label).search(text))
            and not pattern(others[label]).search(text)
            for text, label in zip(texts, labels, strict=True)
        ]  # fmt: skip
        if sum(leaks) >= max(_FEWEST, most * len(sample)):
            return (
                f"The text seems to hold its own label in {sum(leaks) / len(sample):.0%} of "
                f"tickets, such as {listing(sample['id'][leaks][:3])}. If a tag or a reply of the "
                "staff put it there, new tickets will score lower. Leave that out with --text, "
                "--messages or --strip-quotes."
            )
    return ""


def _mention(label: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9]){re.escape(label)}(?![a-z0-9])")


def _marked(label: str) -> re.Pattern[str]:
    """The label as a system or a colleague writes it."""
    name = re.escape(label)
    before = rf"(?:{_FIELD}) ?[:=]|{_MOVED}|转[给至到交]|#"
    return re.compile(rf"[\[【]{name}[]】]|(?:{before}) ?{name}(?![a-z0-9])")
