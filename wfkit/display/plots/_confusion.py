"""The confusion matrix."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wfkit.display._confusion_matrix import confusion_matrix
from wfkit.display._text import shorten, shorten_apart
from wfkit.display.plots._figure import Picture, style


def confusion_plot(
    truths: Sequence[str], predictions: Sequence[str | None], title: str, ax: Axes | None = None
) -> Figure:
    """Counts of true against predicted labels. Of many labels, the most confused are shown."""
    matrix = confusion_matrix(truths, predictions)
    names = shorten_apart(matrix.columns, 30)
    down = [names[place] for place in matrix.rows]
    counts = np.array(matrix.counts)
    shares = counts / counts.sum(axis=1, keepdims=True)
    right = sum(truth == predicted for truth, predicted in zip(truths, predictions, strict=True))
    headline = f"{right / len(truths):.1%} of predictions are right"
    if matrix.shown < matrix.total:
        headline += f"; the {matrix.shown} most confused of {matrix.total} labels"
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
        ax.set_xticks(
            np.arange(len(names)) + 0.5, names, rotation=40, ha="right", rotation_mode="anchor"
        )
        ax.set_yticks(np.arange(len(down)) + 0.5, down)
        ax.set(xlabel="predicted label", ylabel="true label", ylim=(len(down), 0), frame_on=False)
        ax.tick_params(length=0)
        return cast(Figure, ax.figure)
