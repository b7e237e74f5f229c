"""Why little is certified, what to run next, and whether a constant guess would do as well.

All of it reads a table with each tested ticket's `confidence` and whether it was `correct`. From a
sweep, that also has the `text`, the true `label` and the `predicted` one.
"""

import pandas as pd

from wfkit._errors import listing
from wfkit.evaluation.analysis._classes import label_errors
from wfkit.evaluation.recommend._threshold_tests import error_bound

_TIED_SHARE = 0.2
"""The test starts at a fifth of the tickets, so a larger tie at the top cannot be split."""
_FEWEST_MISTAKES = 5

_TUNE = "`wfkit tune FILE --model SPEC`, or wk.tune, which weighs its answer against past tickets"
_LOGPROBS = "If its server gives logprobs, try `--option confidence=logprobs`."


def likely_causes(opinions: pd.DataFrame, max_error: float, tuned: bool) -> list[str]:
    """For a result that certifies little. `tuned` is whether it comes from `tune` already."""
    rated = opinions.dropna(subset="confidence")
    if tuned:
        return _label_noise(rated, max_error)
    if len(rated) < len(opinions) / 2:
        return [f"The model gives most tickets no confidence. {_LOGPROBS} Or run {_TUNE}."]
    if saturation := _saturation(rated, max_error):
        return [f"{saturation} {_LOGPROBS} Or run {_TUNE}."]
    return [*_label_noise(rated, max_error), f"For a better confidence, run {_TUNE}."]


def _saturation(rated: pd.DataFrame, max_error: float) -> str | None:
    highest = rated["confidence"].max()
    top = rated["correct"][rated["confidence"].round(2) == round(highest, 2)]
    if len(top) < _TIED_SHARE * len(rated) or not (~top).sum() > max_error * len(top):
        return None
    return (
        f"The confidence is saturated: {len(top) / len(rated):.0%} of tickets get {highest:.2f}, "
        f"and {(~top).mean():.1%} of those are wrong."
    )


def _label_noise(rated: pd.DataFrame, max_error: float) -> list[str]:
    """Wrong labels strike sure and unsure tickets alike, and similar tickets contradict them."""
    if "text" not in rated:
        return []
    ranked = rated.sort_values("confidence", ascending=False, kind="stable")
    surest, quarter = ranked.iloc[: len(ranked) // 2], len(ranked) // 4
    mistakes, in_first_quarter = (~surest["correct"]).sum(), (~surest["correct"][:quarter]).sum()
    too_few = mistakes < max(_FEWEST_MISTAKES, max_error * len(surest) / 2)
    if too_few or in_first_quarter < mistakes / 3:
        return []
    suspects = label_errors(ranked.assign(id="", handled="")).index.intersection(surest.index)
    if len(suspects) < mistakes / 2:
        return []
    return [
        f"Label noise is likely: in {len(suspects):,} of its {mistakes:,} surest mistakes, similar "
        "tickets side with the model. `wfkit label FILE`, or wk.label, gives the tickets a blind "
        "second look."
    ]


def majority_warnings(opinions: pd.DataFrame, threshold: object, max_error: float) -> list[str]:
    """Whether always giving the commonest label would do as well as the model."""
    if "label" not in opinions or opinions.empty:
        return []
    label, error = _constant_guess(opinions)
    if error <= max(max_error, 1 - opinions["correct"].mean()):
        return [
            f"A majority-class guess would do as well: giving {label} to every ticket is wrong on "
            f"{error:.1%}, and the model on {1 - opinions['correct'].mean():.1%}."
        ]
    if not isinstance(threshold, float):
        return []
    automatic = opinions[opinions["confidence"] >= threshold]
    if automatic.empty:
        return []
    label, error = _constant_guess(automatic)
    # A constant guess counts as equal if these tickets cannot tell it from the model.
    if error > max(max_error, error_bound((~automatic["correct"]).sum(), len(automatic), 0.05)):
        return []
    return [
        f"{1 - error:.0%} of the automatic tickets are {label}, so on them a majority-class guess "
        "would do about as well. The other labels gain little."
    ]


def _constant_guess(opinions: pd.DataFrame) -> tuple[str, float]:
    """The commonest true label, quoted, and the error of always giving it."""
    shares = opinions["label"].value_counts(normalize=True)
    return listing(shares.index[:1]), 1 - float(shares.iloc[0])
