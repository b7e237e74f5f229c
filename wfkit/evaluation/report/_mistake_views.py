"""Where a model's labels go wrong, and whether its confidence can be trusted."""

from contextlib import suppress
from typing import Any

from wfkit._errors import InputError
from wfkit.display._confusion_matrix import confusion_matrix
from wfkit.display._text import metric_text
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation.analysis._classes import NO_LABEL
from wfkit.evaluation.metrics._rows import frame_rows

_MOST_PAIRS = 8
_MOST_GROUPS = 8
_MOST_SLICES = 3
_MOST_COLUMNS = 50
_LABEL_COLUMNS = {
    "recall": "found",
    "precision": "right when given",
    "auto_rate": "automated",
    "auto_error": "wrong when automatic",
}


def mistakes_view(evaluation: Evaluation) -> dict[str, Any]:
    """The evaluation must have labelled tickets."""
    tickets = evaluation._labelled_tickets("The report")
    predicted = [label if isinstance(label, str) else None for label in tickets["predicted"]]
    pairs, labels = evaluation.confusions(None), evaluation.by_label()
    missed = (labels["n"] * (1 - labels["recall"])).round()
    labels = labels.loc[missed.sort_values(ascending=False, kind="stable").index]
    rates = labels[list(_LABEL_COLUMNS)].to_numpy().tolist()
    return {
        "wrong": int((~tickets["correct"]).sum()),
        "total": len(tickets),
        "pairs": [
            {"truth": truth, "said": "" if said == NO_LABEL else said, "n": n, "auto": auto}
            for truth, said, n, _, auto, _ in pairs.head(_MOST_PAIRS).itertuples(index=False)
        ],
        "pair_count": len(pairs),
        "matrix": confusion_matrix(tickets["label"].tolist(), predicted),
        "labels": [
            ["label", "tickets", *_LABEL_COLUMNS.values()],
            *(
                [str(label), f"{n:,}", *(metric_text(rate, "rate") for rate in row)]
                for label, n, row in zip(labels.index, labels["n"], rates, strict=True)
            ),
        ],
        "slices": _slices(evaluation),
        "trust": _trust(evaluation),
    }


def _slices(evaluation: Evaluation) -> list[tuple[str, list[list[str]]]]:
    """The first few columns that sort the tickets into a handful of groups."""
    others = evaluation._finished.drop(columns=["id", "text", "label"]).iloc[:, :_MOST_COLUMNS]
    few = [
        name
        for name, cells in others.items()
        if isinstance(name, str) and 1 < cells.astype(str).nunique() <= _MOST_GROUPS
    ]
    shown = {"n": "tickets", "accuracy": "accuracy", "auto_rate": "automated"}
    shown |= {"auto_error": "wrong", "total_cost": "cost per ticket"}
    return [
        (name, [[name, *shown.values()], *frame_rows(evaluation.by(name)[list(shown)])[1:]])
        for name in few[:_MOST_SLICES]
    ]


def _trust(evaluation: Evaluation) -> dict[str, Any] | None:
    with suppress(InputError):  # No ticket has a confidence.
        found = evaluation.calibration()
        bins = found.bins.loc[found.table.index[:1]]
        rows = [
            [f"{confidence:.2f}", f"{n:,}", f"{accuracy:.0%}"]
            for confidence, n, accuracy in bins[["confidence", "n", "accuracy"]].itertuples(False)
        ]
        return {
            "bins": [["mean confidence", "tickets", "right"], *rows],
            "statistics": found._summary(),
            "notes": found.notes,
        }
    return None
