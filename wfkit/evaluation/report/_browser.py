"""The data of the ticket browser: the tickets, and what each model did with them."""

from collections.abc import Sequence
from itertools import permutations
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wfkit._errors import counted
from wfkit.evaluation.recommend._mistakes import errors_of
from wfkit.evaluation.report._model_rows import model_names, pair_verdict
from wfkit.evaluation.report._positions import Positions
from wfkit.evaluation.report._traces import PackedTraces
from wfkit.evaluation.suite._candidate_result import CandidateResult

_Rows = NDArray[np.intp]
_FATES = ("wrong", "auto", "human", "failed")
_PER_TICKET = 80
"""About the characters that a ticket takes in the page for each model, besides its text."""


class PageLimits(NamedTuple):
    """How much a page holds. Characters bound its size, and traces the time to write it."""

    ticket_characters: int
    traces: int
    """For each model."""
    trace_characters: int


IN_REPORT = PageLimits(20_000_000, 4000, 10_000_000)
IN_NOTEBOOK = PageLimits(500_000, 0, 0)


def browser_view(
    candidates: Sequence[CandidateResult],
    positions: Sequence[Positions],
    first: int,
    limits: PageLimits,
) -> dict[str, Any]:
    """The candidates have the same tickets. The browser opens on number `first`."""
    scored = candidates[first].result._scored
    texts, ids = (scored.tickets[name].tolist() for name in ("text", "id"))
    ranked = _by_interest(candidates, first)
    sizes = np.array([len(texts[row]) for row in ranked]) + _PER_TICKET * len(candidates)
    rows = ranked[: max(1, int((sizes.cumsum() <= limits.ticket_characters).sum()))]
    labels, traces, names = {"": 0}, PackedTraces(), model_names(candidates)
    models = []
    for number, (candidate, own) in enumerate(zip(candidates, positions, strict=True)):
        allowed = traces.characters + limits.trace_characters // len(candidates)
        model = _model(candidate, own, rows, labels)
        model["traces"] = _traces(candidate, rows[: limits.traces], texts, traces, allowed)
        models.append(model | {"name": names[number]})
    pairs = permutations(range(len(candidates)), 2)
    data = {
        "ids": [ids[row] for row in rows],
        "texts": [texts[row] for row in rows],
        "truths": [labels.setdefault(scored.truths[row], len(labels)) for row in rows],
        "labels": list(labels),
        "fates": _FATES,
        "models": models,
        "verdicts": {f"{a},{b}": pair_verdict(candidates, a, b).sentence for a, b in pairs},
        **traces.as_json(),
    }
    traced = min(len(model["traces"]) for model in models)
    return {
        "data": data,
        "first": first,
        "labels": sorted((label, number) for label, number in labels.items() if label),
        "labelled": bool(scored.labelled),
        "cuts": _cuts(len(ranked), len(rows), traced if limits.traces else len(rows)),
    }


def _by_interest(candidates: Sequence[CandidateResult], first: int) -> _Rows:
    """The rows of the tickets that were run: wrong automatic ones, other mistakes, the rest."""
    unrun = 4
    rank = np.full(len(candidates[0].result._scored.truths), unrun)
    for number, candidate in enumerate(candidates):
        scored, runs = candidate.result._scored, candidate.shown._rows
        table, wrong = scored.metric_table(), errors_of(scored, candidate.advice.error).wrong
        missed = ~table.completed | (table.labelled & ~table.right)
        own = np.select([wrong, missed], [0, 1] if number == first else [2, 2], 3)[runs]
        rank[table.row[runs]] = np.minimum(rank[table.row[runs]], own)
    return np.argsort(rank, kind="stable")[: (rank < unrun).sum()]


def _runs_of(candidate: CandidateResult, rows: _Rows) -> _Rows:
    """Each ticket's outcome at the setting that is shown, or -1 if it was not run."""
    scored, runs = candidate.result._scored, candidate.shown._rows
    by_row = np.full(len(scored.truths), -1)
    by_row[scored.metric_table().row[runs]] = runs
    return by_row[rows]


def _model(
    candidate: CandidateResult, positions: Positions, rows: _Rows, labels: dict[str, int]
) -> dict[str, Any]:
    """Columns with an entry for each of `rows`. New labels are numbered in `labels`."""
    scored, runs = candidate.result._scored, _runs_of(candidate, rows)
    table, paths = scored.metric_table(), dict[str, int]()
    predicted = _numbered(table.each(lambda o: o.predicted or "")[runs], labels)
    ways: dict[tuple[str, ...], int] = {}
    way = table.each(lambda o: ways.setdefault(o.path, len(ways)))[runs]
    path = _numbered(np.array([" → ".join(nodes) for nodes in ways], object)[way], paths)
    confidence = scored.runner.outcomes.column("confidence")[runs]
    wrong = errors_of(scored, candidate.advice.error).wrong & table.labelled
    fate = np.select([wrong, table.auto, table.completed], [0, 1, 2], 3)
    places = np.full(len(scored.truths), -1)
    places[rows] = np.arange(len(rows))
    outcome, start, _ = positions.coverage
    spans = np.column_stack([places[table.row[outcome]], start, fate[outcome]])
    return {
        "predicted": predicted,
        "confidence": [
            value if isfinite(value) else None for value in confidence.round(6).tolist()
        ],
        "path": path,
        "paths": list(paths),
        # In threes: a ticket, a position of the slider, and its fate from there on.
        "spans": spans[spans[:, 0] >= 0].ravel().tolist(),
        "start": positions.start,
        "setting": candidate.setting(),
        "fields": _fields(candidate, rows),
    }


def _numbered(values: NDArray[Any], numbers: dict[str, int]) -> list[int]:
    return [numbers.setdefault(value, len(numbers)) for value in values.tolist()]


def _fields(candidate: CandidateResult, rows: _Rows) -> dict[str, list[list[str]]]:
    """For each field, each ticket's true value and the model's."""

    def text(value: object) -> str:
        if isinstance(value, list):
            return ", ".join(value)
        return value if isinstance(value, str) else ""

    index, found = candidate.result._scored.tickets.index[rows], {}
    for name, answers in candidate.shown._fields._answers.items():
        pairs = answers[["label", "predicted"]].reindex(index).itertuples(index=False)
        found[name] = [[text(true), text(given)] for true, given in pairs]
    return found


def _traces(
    candidate: CandidateResult, rows: _Rows, texts: list[str], packed: PackedTraces, allowed: int
) -> list[list[int]]:
    """Those of the first of these tickets, until `packed` has the `allowed` characters."""
    outcomes, found = candidate.result._scored.runner.outcomes, []
    for row, number in zip(rows.tolist(), _runs_of(candidate, rows).tolist(), strict=True):
        if packed.characters > allowed:
            break
        run = None if number < 0 else candidate.shown._restated(outcomes[number].run)
        found.append([] if run is None else packed.add(run, texts[row]))
    return found


def _cuts(total: int, listed: int, traced: int) -> list[str]:
    cuts = []
    if listed < total:
        cuts.append(
            f"This page lists {listed:,} of the {total:,} tickets, mistakes first, and its counts "
            "are of those. `--export FILE` or `result.tickets` has them all."
        )
    if traced < listed:
        cuts.append(
            f"Full traces are kept for {counted(traced, 'ticket')}, mistakes first. The others "
            "show their path, and `result.run(id)` has the rest."
        )
    return cuts
