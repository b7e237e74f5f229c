"""All that the sliders show, worked out beforehand for every threshold of a sweep."""

from collections import Counter
from collections.abc import Mapping
from math import isnan
from typing import Any

import numpy as np

from wfkit.display._text import shorten
from wfkit.evaluation._scored_runs import ScoredRuns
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
    graph, edges = _traffic(scored, coverage)
    tickets = _tickets(scored, coverage)
    data = {key: coverage.tally(flag).astype(int).tolist() for key, flag in flags.items()} | {
        "name": shorten(name, 30),
        "values": values,
        "start": values.index(point[name]),
        "n": len(sweep._completion.rows),
        "llm": coverage.tally(np.nan_to_num(metric_table.llm_cost)).round(12).tolist(),
        "priced": not np.isnan(metric_table.llm_cost[coverage.outcome]).any(),
        "edges": edges,
        "tickets": tickets[:_MOST_TICKETS],
        "cut": len(tickets) > _MOST_TICKETS,
    }
    flat = scoring.error_costs.flat
    costs = [
        ("human_cost", "cost of a person", scoring.human_cost, 5 * scoring.human_cost or 5),
        ("error_cost", "cost of an error", flat or 0, 10 * (flat or 0) or 50),
    ]
    return {"data": data, "graph": graph, "costs": costs}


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
        said = shorten(truth, 40)
        said += "" if outcome.predicted == truth else f" → {shorten(str(outcome.predicted), 40)}"
        said += "" if isnan(outcome.confidence) else f" ({outcome.confidence:.3g})"
        text = shorten(f"{ids[row]}: {texts[row][: 4 * _LONGEST_TEXT]}", _LONGEST_TEXT)
        # A zero-width space lets a long label wrap between its words.
        found.append({"text": text, "said": said.replace("_", "_\u200b"), "fates": fates[row]})
    return found
