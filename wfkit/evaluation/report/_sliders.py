"""All that the sliders show, worked out beforehand for every threshold of a sweep."""

from collections import Counter
from collections.abc import Mapping
from math import isnan
from typing import Any

import numpy as np

from wfkit.display._text import shorten
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.metrics._table import MetricTable
from wfkit.evaluation.report._reported_sweep import ReportedSweep
from wfkit.evaluation.runner._coverage import Coverage
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._ticket_runs import GridLines

_MOST_TICKETS = 2000
_LONGEST_TEXT = 120


def explorer_view(sweep: ReportedSweep, name: str, setting: Mapping[str, Any]) -> dict[str, Any]:
    """The slider for `name` starts at the grid's point nearest to `setting`, and holds the rest."""
    scored, grid = sweep._scored, sweep._grid
    point, values = sweep._defaults() | grid.nearest(setting), sorted(set(grid.axes[name]))
    coverage, _ = scored.runner.cover(GridLines([point], name, values), sweep._completion)
    metric_table, scoring = scored.metric_table(), scored.scoring
    flags = {"auto": metric_table.auto, "wrong": metric_table.wrong, "looped": metric_table.looped}
    flags["human"] = metric_table.completed & ~metric_table.auto
    flags["auto_labelled"] = metric_table.auto & metric_table.labelled
    graph, edges = _traffic(scored, coverage)
    tickets = _tickets(scored, coverage)
    data = {key: coverage.tally(flag).astype(int).tolist() for key, flag in flags.items()} | {
        "name": shorten(name, 30),
        "values": values,
        "start": values.index(point[name]),
        "n": len(sweep._completion.rows),
        "labelled": bool(metric_table.labelled[coverage.outcome].any()),
        "costs": _cost_parts(metric_table, coverage),
        "priced": not np.isnan(metric_table.llm_cost[coverage.outcome]).any(),
        "edges": edges,
        "tickets": tickets[:_MOST_TICKETS],
        "cut": len(tickets) > _MOST_TICKETS,
    }
    costs = [("human_cost", "cost of a person", scoring.human_cost, 5 * scoring.human_cost or 5)]
    if data["labelled"]:
        costs.append(_error_slider(scoring.error_costs.flat))
    return {"data": data, "graph": graph, "costs": costs, "cost_name": _cost_name(data)}


def _error_slider(flat: float | None) -> tuple[str, str, float, float]:
    """Costs that differ by label move together, by a factor."""
    if flat is None:
        return "error_cost", "your error costs, times", 1, 10
    return "error_cost", "cost of an error", flat, 10 * flat or 50


def _cost_parts(table: MetricTable, coverage: Coverage) -> dict[str, list[float]]:
    """Per ticket at each threshold: the model's cost, and what each cost slider multiplies.

    As for `total_cost`, the labelled tickets count. If there are none, all do, without errors.
    """
    counts = table.labelled if table.labelled[coverage.outcome].any() else ~table.labelled
    parts = {
        "llm": np.nan_to_num(table.llm_cost),
        "people": ~table.auto,
        "errors": table.error_cost if table.scoring.error_costs.flat is None else table.wrong,
    }
    size = coverage.tally(counts)
    return {
        name: (coverage.tally(values * counts) / size).round(15).tolist()
        for name, values in parts.items()
    }


def _cost_name(data: Mapping[str, Any]) -> str:
    if data["labelled"]:
        return "cost per ticket" if data["priced"] else "cost, without the model's"
    return "cost, without errors" if data["priced"] else "cost of people"


def _traffic(scored: ScoredRuns, coverage: Coverage) -> tuple[str, list[list[int]]]:
    """The graph at each edge's busiest, and each drawn edge's count at each threshold."""
    numbers: dict[tuple[tuple[str, str], ...], int] = {}
    ways = np.array([numbers.setdefault(o.edges, len(numbers)) for o in scored.runner.outcomes])
    points = int(coverage.stop.max())
    counts: dict[tuple[str, str], Any] = {}
    for way, number in numbers.items():
        tickets = coverage.tally(ways == number).astype(int)
        for edge, times in Counter(way).items():
            counts[edge] = counts.get(edge, 0) + times * tickets
    flow = scored.runner.flow
    drawn = [
        flow._diagram({edge: int(at[point]) for edge, at in counts.items()})._edges.values()
        for point in range(points)
    ]
    busiest = flow._diagram({edge: int(at.max()) for edge, at in counts.items()})
    return busiest.svg, [list(edge) for edge in zip(*drawn, strict=True)]


def _tickets(scored: ScoredRuns, coverage: Coverage) -> list[dict[str, Any]]:
    """Each ticket's fate from each threshold on: those that go wrong first, then the surest."""
    metric_table, outcomes = scored.metric_table(), scored.runner.outcomes
    fate = np.select(
        [metric_table.wrong, metric_table.auto, metric_table.completed],
        ["wrong", "auto", "human"],
        "failed",
    )
    fates: dict[int, list[tuple[int, str]]] = {}
    first: dict[int, Outcome] = {}
    for number, start in zip(coverage.outcome.tolist(), coverage.start.tolist(), strict=True):
        outcome = first.setdefault(outcomes[number].row, outcomes[number])
        fates.setdefault(outcome.row, []).append((start, str(fate[number])))

    def rank(row: int) -> tuple[bool, float]:
        return all(f != "wrong" for _, f in fates[row]), -np.nan_to_num(first[row].confidence)

    # The others are neither moved nor wrong at any threshold, so they are never listed.
    listed = [
        row
        for row, own in fates.items()
        if len({f for _, f in own} - {"wrong"}) > 1 or not rank(row)[0]
    ]
    ids, texts, found = scored.tickets["id"].tolist(), scored.tickets["text"].tolist(), []
    for row in sorted(listed, key=rank)[: _MOST_TICKETS + 1]:
        outcome, truth = first[row], scored.truths[row]
        said = shorten(truth, 40) or "?"
        said += "" if outcome.predicted == truth else f" → {shorten(str(outcome.predicted), 40)}"
        said += "" if isnan(outcome.confidence) else f" ({outcome.confidence:.3g})"
        text = shorten(f"{ids[row]}: {texts[row][: 4 * _LONGEST_TEXT]}", _LONGEST_TEXT)
        # A zero-width space lets a long label wrap between its words.
        found.append({"text": text, "said": said.replace("_", "_\u200b"), "fates": fates[row]})
    return found
