"""The counts of a confusion matrix, for the most confused labels if there are many."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_MOST_LABELS = 20


class ConfusionMatrix(NamedTuple):
    """True labels down, and predicted ones across."""

    columns: list[str]
    """The labels that are shown, then "(other)" and "(no label)" if any ticket got those."""
    rows: list[int]
    """The places in `columns` of the labels that some ticket has."""
    counts: list[list[int]]
    shown: int
    total: int
    """These two count labels."""


def confusion_matrix(truths: Sequence[str], predictions: Sequence[str | None]) -> ConfusionMatrix:
    pairs = Counter(zip(truths, predictions, strict=True))
    ranked = _most_confused(pairs)
    labels = sorted(ranked[:_MOST_LABELS])
    place = {label: number for number, label in enumerate(labels)}
    counts = [[0] * (len(labels) + 2) for _ in labels]
    for (truth, predicted), count in pairs.items():
        if truth in place:
            counts[place[truth]][-1 if predicted is None else place.get(predicted, -2)] += count
    names = [*labels, "(other)", "(no label)"]
    across = [i for i in range(len(names)) if i < len(labels) or any(row[i] for row in counts)]
    down = [number for number, row in enumerate(counts) if any(row)]
    kept = [[counts[row][column] for column in across] for row in down]
    return ConfusionMatrix([names[i] for i in across], down, kept, len(labels), len(ranked))


def _most_confused(pairs: Counter[tuple[str, str | None]]) -> list[str]:
    """In turn, the label with the next lowest F1 and the one with the next most mistakes."""
    true, given = Counter[str](), Counter[str | None]()
    for (truth, predicted), count in pairs.items():
        true[truth] += count
        given[predicted] += count
    labels = sorted(filter(None, {*true, *given}))
    by_f1 = sorted(labels, key=lambda x: pairs[x, x] / (true[x] + given[x]))
    by_mistakes = sorted(labels, key=lambda x: pairs[x, x] - true[x])
    return list(dict.fromkeys(x for both in zip(by_f1, by_mistakes, strict=True) for x in both))
