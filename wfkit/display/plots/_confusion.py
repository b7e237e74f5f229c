"""The confusion matrix."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wfkit.display._text import shorten
from wfkit.display.plots._figure import Picture, style

_MOST_LABELS = 20


def confusion_plot(
    truths: Sequence[str], predictions: Sequence[str | None], title: str, ax: Axes | None = None
) -> Figure:
    """Counts of true against predicted labels. Of many labels, the most confused are shown."""
    pairs = Counter(zip(truths, predictions, strict=True))
    mistakes = [pair for pair, _ in pairs.most_common() if pair[0] != pair[1]]
    ranked = dict.fromkeys([x for pair in mistakes for x in pair if x is not None] + list(truths))
    labels = sorted(list(ranked)[:_MOST_LABELS])
    place = {label: number for number, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels) + 2), dtype=int)
    for (truth, predicted), count in pairs.items():
        if truth in place:
            counts[place[truth], -1 if predicted is None else place.get(predicted, -2)] += count
    names = np.array([*(shorten(label, 30) for label in labels), "(other)", "(no label)"])
    rows = counts.any(axis=1)
    columns = np.r_[np.ones(len(labels), dtype=bool), counts[:, -2:].any(axis=0)]
    counts = counts[rows][:, columns]
    shares = counts / counts.sum(axis=1, keepdims=True)

    right = sum(count for (truth, predicted), count in pairs.items() if truth == predicted)
    headline = f"{right / len(truths):.1%} of predictions are right"
    if len(ranked) > _MOST_LABELS:
        headline += f"; the {_MOST_LABELS} most confused of {len(ranked)} labels"
    with style():
        heading = f"{headline}\n{shorten(title, 70)}"
        if ax is None:
            side = max(4.6, 1.6 + 0.07 * max(map(len, names)) + 0.3 * len(names))
            figure = Picture(figsize=(side + 1, side), layout="constrained")
            figure.suptitle(heading, fontsize=10.5)
            ax = figure.subplots()
        else:
            ax.set_title(heading)
        ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else "#1f2933"
            ax.text(
                column + 0.5, row + 0.5, counts[row, column], ha="center", va="center", color=colour
            )
        across, down = names[columns], names[:-2][rows]
        ax.set_xticks(
            np.arange(len(across)) + 0.5, across, rotation=40, ha="right", rotation_mode="anchor"
        )
        ax.set_yticks(np.arange(len(down)) + 0.5, down)
        ax.set(xlabel="predicted label", ylabel="true label", ylim=(len(down), 0), frame_on=False)
        ax.tick_params(length=0)
        return cast(Figure, ax.figure)
