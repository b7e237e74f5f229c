"""One spelling for each label."""

import re
from collections.abc import Iterable

from wfkit._errors import InputError, listing
from wfkit.tickets._cells import Texts
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._limits import MOST_LABELS
from wfkit.tickets._remarks import Remarks


def merged(labels: Texts, column: str, remarks: Remarks) -> Texts:
    """Each label in its commonest spelling."""
    counts = (
        labels[labels != ""].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    )
    if len(counts) > MOST_LABELS:
        raise InputError(
            f"{remarks.source} has {len(counts):,} different labels in {listing([column])}, and "
            f"the limit is {MOST_LABELS:,}. Name the column of queues or categories with --label."
        )
    spelling = spelt_as((), counts.index)
    kept = list(dict.fromkeys(spelling.values()))
    alike: dict[str, list[str]] = {}
    for label in kept:
        alike.setdefault(re.sub(r"[\s_-]+|[.。,;]+$", "", normalise(label)), []).append(label)
    if twins := [label for group in alike.values() if len(group) > 1 for label in group]:
        remarks.warn(f"kept labels apart that differ only in punctuation: {listing(twins)}.")
    if others := [label for label in spelling if spelling[label] != label]:
        remarks.warn(f"merged labels that differ only in case or spacing: {listing(others)}.")
        return labels.map(spelling | {"": ""})
    return labels


def spelt_as(known: Iterable[str], labels: Iterable[str]) -> dict[str, str]:
    """For each label, the first that differs only in case, spacing or width, `known` ones first."""
    first = {normalise(label): label for label in known}
    return {label: first.setdefault(normalise(label), label) for label in labels}
