"""The same runs under other costs, prices, routes, labels or scorers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from wfkit._errors import InputError, listing, suggestion
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.metrics._scoring import Scorer
from wfkit.tickets._labels import spelt_as
from wfkit.tickets._load import as_tickets, keeps_unlabelled

_GivenPrices = Sequence[float] | Mapping[str, Sequence[float]] | None


def rescored(
    scored: ScoredRuns,
    changes: Mapping[str, Any],
    price: _GivenPrices,
    labels: Mapping[str, str] | pd.DataFrame | None,
    scorers: Mapping[str, Scorer],
) -> ScoredRuns:
    """Of the `changes`, those count that are options of an evaluation."""
    old = scored.scoring
    prices = {**old.prices, **_prices(scored, price)}
    scoring = scored.options.updated(changes).scoring()
    scoring = replace(scoring, scorers={**old.scorers, **scorers}, prices=prices)
    tickets = scored.tickets if labels is None else _relabelled(scored.tickets, labels)
    # A scorer sees the label, so it is run again if that may have changed and it is at hand.
    stale = {*scorers, *(() if labels is None else old.scorers.keys() - old.judged)}
    kept = {name: scores for name, scores in scored.scores.items() if name not in stale}
    fresh = ScoredRuns(scored.runner, scoring, tickets, kept)
    fresh.stale = [name for name in kept if name in scored.stale or fresh.truths != scored.truths]
    return fresh


def _prices(scored: ScoredRuns, price: _GivenPrices) -> dict[str, Sequence[float]]:
    models = scored.runner.models
    if not isinstance(price, Mapping):
        return {} if price is None else {model.name: price for model in models.values()}
    names = {model.name: model.name for model in models.values()}
    names |= {role: model.name for role, model in models.items()}
    for key in price.keys() - names.keys():
        raise InputError(f'price: no model or role is called "{key}". {suggestion(key, names)}')
    return {names[key]: value for key, value in price.items()}


def _relabelled(tickets: pd.DataFrame, labels: Mapping[str, str] | pd.DataFrame) -> pd.DataFrame:
    if isinstance(labels, Mapping):
        spelling = spelt_as(tickets["label"].unique(), (str(v).strip() for v in labels.values()))
        by_id = {str(id_): spelling[str(label).strip()] for id_, label in labels.items()}
        if unknown := by_id.keys() - set(tickets["id"]):
            raise InputError(f"labels: no ticket has the id {listing(sorted(unknown))}.")
        return tickets.assign(label=tickets["id"].map(by_id).fillna(tickets["label"]))
    tables = as_tickets(labels, unlabelled=keeps_unlabelled(labels)), tickets
    new, old = (t["label"].set_axis(k) for t, k in zip(tables, ticket_keys(tables), strict=True))
    if not old.index.isin(new.index).any():
        raise InputError("labels has none of these tickets. They are matched by their text.")
    return tickets.assign(label=new[new != ""].reindex(old.index).fillna(old).to_numpy())


def ticket_keys(tables: Sequence[pd.DataFrame]) -> list[pd.MultiIndex]:
    """What tells a ticket in the other tables: its id, its text, and which copy of those it is.

    The id is left out if more tickets match without it, as when ids are only row numbers.
    """

    def keys(table: pd.DataFrame, names: list[str]) -> pd.MultiIndex:
        copy = table.groupby(names).cumcount()
        return pd.MultiIndex.from_arrays([*(table[name] for name in names), copy])

    ways = ([keys(table, names) for table in tables] for names in (["id", "text"], ["text"]))
    return max(ways, key=lambda found: len(set(found[0]).intersection(*found[1:])))
