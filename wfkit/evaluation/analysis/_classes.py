"""Where the labels go wrong, from an evaluation's table of tickets."""

import numpy as np
import pandas as pd

from wfkit.display._readable_table import ReadableTable
from wfkit.tickets._duplicates import normalise

NO_LABEL = "(no label)"
_NEIGHBOURS = 5
_MOST_SUSPECTS = 500
_MOST_COMPARED = 20_000
_NOT_EVIDENCE = (
    "These are the model's suggestions, and no evidence about the model. Correcting only the "
    "labels that it disputes hides its errors, so a threshold that is then certified promises "
    "nothing. Correct them to learn from. To certify, give the tickets a blind second look with "
    "wk.label or `wfkit label`."
)


class LabelSuggestions(ReadableTable):
    """A table of likely label errors, which says when it is shown that they are no evidence."""

    def __repr__(self) -> str:
        return f"{pd.DataFrame(self)!r}\n{_NOT_EVIDENCE}"

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_() or ''}<p>{_NOT_EVIDENCE}</p>"


def by_label(tickets: pd.DataFrame) -> pd.DataFrame:
    """A share of nothing is NaN. F1 is 0 for a label with no right prediction."""
    auto = tickets[tickets["handled"] == "auto"]
    counts = pd.DataFrame(
        {
            "n": tickets["label"].value_counts(),
            "predicted": tickets["predicted"].value_counts(),
            "right": tickets["label"][tickets["correct"]].value_counts(),
            "auto": auto["label"].value_counts(),
            "given": auto["outcome"].value_counts(),
            "wrong": auto["outcome"][auto["outcome"] != auto["label"]].value_counts(),
        }
    ).fillna(0)
    table = counts[["n", "predicted"]].astype(int)
    table = table.assign(
        precision=counts["right"] / counts["predicted"],
        recall=counts["right"] / counts["n"],
        f1=2 * counts["right"] / (counts["n"] + counts["predicted"]),
        auto_rate=counts["auto"] / counts["n"],
        auto_error=counts["wrong"] / counts["given"],
    )
    return ReadableTable(table.rename_axis("label").sort_values(["f1", "label"]))


def confusions(tickets: pd.DataFrame) -> pd.DataFrame:
    wrong = tickets[~tickets["correct"]].sort_values("confidence", ascending=False, kind="stable")
    wrong = wrong.assign(
        predicted=wrong["predicted"].astype(object).fillna(NO_LABEL),
        auto=wrong["handled"] == "auto",
    )
    pairs = wrong.groupby(["label", "predicted"], as_index=False).agg(
        n=("id", "size"), auto=("auto", "sum"), example=("id", "first")
    )
    sizes = tickets["label"].value_counts().reindex(pairs["label"]).to_numpy()
    pairs.insert(3, "share", pairs["n"] / sizes)
    return ReadableTable(pairs.sort_values("n", ascending=False, kind="stable", ignore_index=True))


def mistakes(tickets: pd.DataFrame) -> pd.DataFrame:
    wrong = tickets[~tickets["correct"] & tickets["predicted"].notna()]
    columns = ["id", "text", "label", "predicted", "confidence", "handled"]
    return ReadableTable(wrong.sort_values("confidence", ascending=False, kind="stable")[columns])


def label_errors(tickets: pd.DataFrame) -> pd.DataFrame:
    """Mistakes where the labels of the most similar tickets side with the model.

    A model that is sure and wrong is common. Two sources that agree against a label are not.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    suspects = mistakes(tickets).head(_MOST_SUSPECTS).drop(columns="handled")
    pool = tickets.sample(min(len(tickets), _MOST_COMPARED), random_state=0).sort_index()
    support = np.zeros(len(suspects))
    if len(suspects) and len(pool) > 1:
        words = TfidfVectorizer(
            analyzer="char_wb",
            ngram_range=(2, 4),
            sublinear_tf=True,
            preprocessor=lambda text: normalise(text[:1000]),
        )
        others, labels = words.fit_transform(pool["text"]), pool["label"].to_numpy(dtype=object)
        likeness = (words.transform(suspects["text"]) @ others.T).toarray()
        likeness[suspects.index.to_numpy()[:, None] == pool.index.to_numpy()] = 0
        nearest = np.argsort(-likeness, kind="stable")[:, :_NEIGHBOURS]
        # Squared, so that a duplicate outweighs tickets that only share some words.
        weights = np.take_along_axis(likeness, nearest, 1) ** 2
        agree = labels[nearest] == suspects["predicted"].to_numpy(dtype=object)[:, None]
        support = (weights * agree).sum(axis=1) / weights.sum(axis=1).clip(1e-12)
    found = suspects.assign(neighbours=support)[support > 0.5]
    rank = tickets["confidence"].rank(pct=True).fillna(0.5)[found.index]
    order = (rank * found["neighbours"]).sort_values(ascending=False, kind="stable").index
    return LabelSuggestions(found.loc[order])
