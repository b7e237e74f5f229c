"""The tickets to learn from, and the tickets to certify on."""

from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfkit._errors import InputError, check_number, counted, listing, suggestion
from wfkit.evaluation.recommend._threshold_tests import fewest_automated
from wfkit.models.classifiers._past_tickets import in_label_order
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._labels import spelt_as
from wfkit.tickets._load import as_tickets
from wfkit.tickets._mask import masked_value
from wfkit.tickets._split import split
from wfkit.tuning._options import TuningOptions

_ERRORS_TO_SEE = 50
"""With this many errors at the limit, the test gives up little to chance."""
_FEWEST_TO_LEARN = 20
_RARE = 5
_MOST_UNLABELLED = 5000
"""Each is a call to a language model."""


class Parts(NamedTuple):
    """No text is in both parts, or twice in the learning part."""

    learning: pd.DataFrame
    certifying: pd.DataFrame
    unlabelled: pd.DataFrame
    notes: list[str]


def split_tickets(tickets: pd.DataFrame, options: TuningOptions) -> Parts:
    check_number("seed", options.seed, whole=True, zero=True)
    test, notes, is_labelled = options.test, [], tickets["label"] != ""
    tickets, unlabelled = tickets[is_labelled], tickets[~is_labelled]
    if tickets.empty:
        raise InputError("No ticket has a label, so nothing can be certified. See `wfkit label`.")
    if test is None or isinstance(test, int | float):
        distinct = in_label_order(tickets)
        learning, certifying = _split(tickets, distinct, test, options)
        if repeats := len(tickets) - len(distinct):
            notes.append(f"{counted(repeats, 'repeated text')} counted only once.")
        if len(unlabelled):
            notes.append(
                "The promise holds only if the labelled tickets are a random sample of all. If "
                "they were picked, as by wk.label or by reviewers, give a random sample as test."
            )
    elif options.by_time is not None:
        raise InputError("by_time splits the tickets, and test is a split already. Give one.")
    else:
        learning, certifying = tickets, _like(as_tickets(test), tickets)
        seen = certifying["text"].map(normalise).isin(learning["text"].map(normalise))
        certifying = certifying[~seen].reset_index(drop=True)
        if seen.any():
            notes.append(
                f"Left out {counted(seen.sum(), 'test ticket')} whose text it learnt from."
            )
    learning = in_label_order(learning)
    _check_sizes(learning, certifying, options)
    known, outside = sorted({*learning["label"], *certifying["label"]}), options.out_of_scope
    # A label that no ticket has yet is fine, unless it looks like a misspelling.
    if outside not in (None, *known) and get_close_matches(str(outside).lower(), known):
        raise InputError(f'out_of_scope: no ticket has "{outside}". {suggestion(outside, known)}')
    notes += _rare_labels(learning, certifying, options)
    taken = pd.concat([learning["text"], certifying["text"]]).map(normalise)
    unlabelled = in_label_order(unlabelled[~unlabelled["text"].map(normalise).isin(taken)])
    unlabelled = unlabelled.sample(
        min(len(unlabelled), _MOST_UNLABELLED), random_state=options.seed
    )
    return Parts(learning, certifying, unlabelled.assign(asked=unlabelled["text"]), notes)


def _split(
    tickets: pd.DataFrame, distinct: pd.DataFrame, share: float | None, options: TuningOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if share is None:
        # Half, until the test has enough. From there on, learning gains more from each ticket.
        share = min(0.5, max(0.25, _ERRORS_TO_SEE / options.max_error / len(distinct)))
    elif not 0 < share < 1:
        raise InputError(f"test is a table of tickets or a share such as 0.3, not {share!r}.")
    if options.by_time is not None:
        return split(tickets, share, by_time=options.by_time, day_first=options.day_first)
    # Systematic sampling: each label is split in proportion, yet every ticket has the same chance
    # to be tested. Rounding by label would keep all the rarest, hardest tickets out of the test.
    random = np.random.default_rng(options.seed)
    shuffled = distinct.iloc[random.permutation(len(distinct))].sort_values("label", kind="stable")
    tested = np.diff(np.floor(np.arange(len(distinct) + 1) * share + random.random())) > 0
    return shuffled[~tested], shuffled[tested].reset_index(drop=True)


def _like(test: pd.DataFrame, tickets: pd.DataFrame) -> pd.DataFrame:
    """With the learning tickets' spelling of labels, and masked if those are."""
    spelling = spelt_as(tickets["label"].unique(), test["label"].unique())
    masked = [column for column in tickets.attrs.get("masked", ()) if column in test]
    test = test.assign(label=test["label"].map(spelling))
    test = test.assign(**{column: test[column].map(masked_value) for column in masked})
    test.attrs["masked"] = masked
    return test


def _check_sizes(learning: pd.DataFrame, certifying: pd.DataFrame, options: TuningOptions) -> None:
    size = certifying["text"].map(normalise).nunique()
    fewest = fewest_automated(options.max_error, options.delta)
    if learning["label"].nunique() < 2 <= len(learning):
        raise InputError(
            f"The tickets to learn from have only one label, {listing(learning['label'][:1])}, so "
            "there is nothing to route. Add tickets of other kinds, or name another label column."
        )
    if size < fewest or len(learning) < _FEWEST_TO_LEARN:
        raise InputError(
            f"There are too few tickets to tune: {len(learning):,} different ones to learn from "
            f"and {size:,} to certify on. Learning takes {_FEWEST_TO_LEARN} or more, and "
            f"certifying {100 * options.max_error:g}% error takes {fewest:,} even if none is "
            "wrong. Label more tickets, or allow more error."
        )


def _rare_labels(
    learning: pd.DataFrame, certifying: pd.DataFrame, options: TuningOptions
) -> list[str]:
    counts, notes = learning["label"].value_counts(), []
    if rare := sorted(counts.index[counts < _RARE]):
        notes.append(
            f"{listing(rare)}: under {_RARE} tickets to learn from, so such rare labels will "
            "mostly go to a person. Label more of them, or merge them into others."
        )
    if unseen := sorted(set(certifying["label"]) - set(counts.index) - {options.out_of_scope}):
        notes.append(
            f"{listing(unseen)}: no ticket to learn from, so the model never gives these labels, "
            "and automating such a ticket counts as an error."
        )
    return notes
