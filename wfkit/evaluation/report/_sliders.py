"""All that the sliders show, worked out beforehand for each of their positions."""

from collections import Counter
from typing import Any

import numpy as np

from wfkit.display._quantities import error_text
from wfkit.display._text import shorten
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.metrics._table import MetricTable
from wfkit.evaluation.recommend._mistakes import errors_of
from wfkit.evaluation.report._figures import wrong_words
from wfkit.evaluation.report._positions import Positions
from wfkit.evaluation.runner._coverage import Coverage
from wfkit.evaluation.suite._candidate_result import CandidateResult


def slider_view(candidate: CandidateResult, positions: Positions) -> dict[str, Any]:
    scored, advice, coverage = candidate.result._scored, candidate.advice, positions.coverage
    table, size = scored.metric_table(), len(candidate.shown._rows)
    errors = errors_of(scored, advice.error)
    auto, judged, wrong = (
        coverage.tally(flags).astype(int).tolist()
        for flags in (table.auto, errors.judged & table.labelled, errors.wrong & table.labelled)
    )
    error = [bad / among if among else None for bad, among in zip(wrong, judged, strict=True)]
    shares = {"auto_rate": table.auto, "loop_rate": table.looped}
    shares["human_rate"] = table.completed & ~table.auto
    figures = {
        name: [f"{count / size:.1%}" for count in coverage.tally(flags)]
        for name, flags in shares.items()
    }
    is_labelled = bool(table.labelled[coverage.outcome].any())
    graph, edges = _traffic(scored, coverage)
    mark = "recommended" if advice.threshold is not None else "looks best, not certified"
    data = {
        "name": shorten(positions.name, 30),
        "values": positions.values,
        "texts": positions.texts,
        "start": positions.start,
        "advised": positions.advised,
        "mark": "best in this simulation" if scored.simulated else mark,
        "limit": advice.max_error,
        "figures": figures | {"auto_error": list(map(error_text, error, auto))},
        "curves": {"auto_rate": [count / size for count in auto], "auto_error": error},
        "costs": _cost_parts(table, coverage),
        "labelled": is_labelled,
        "edges": edges,
    }
    human = scored.scoring.human_cost
    costs = [("human_cost", "cost of a review", human, 5 * human or 5)]
    if is_labelled:
        costs.append(_error_slider(scored.scoring.error_costs.flat))
    is_priced = not np.isnan(table.llm_cost[coverage.outcome]).any()
    left_out = [what for what, has in (("errors", is_labelled), ("model", is_priced)) if not has]
    names = {
        "auto_rate": "automated",
        "auto_error": f"of those are {wrong_words(advice.error)}",
        "total_cost": ", without ".join(["cost per ticket", " or ".join(left_out)])
        if left_out
        else "cost per ticket",
    }
    return {"data": data, "graph": graph, "costs": costs, "names": names}


def _error_slider(flat: float | None) -> tuple[str, str, float, float]:
    """Costs that differ by label move together, by a factor."""
    if flat is None:
        return "error_cost", "your error costs, times", 1, 10
    return "error_cost", "cost of an error", flat, 10 * flat or 50


def _cost_parts(table: MetricTable, coverage: Coverage) -> dict[str, list[float]]:
    """Per ticket at each position: the model's cost, and what each cost slider multiplies.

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


def _traffic(scored: ScoredRuns, coverage: Coverage) -> tuple[str, list[list[int]]]:
    """The graph at each edge's busiest, and each drawn edge's count at each position."""
    numbers: dict[tuple[tuple[str, str], ...], int] = {}
    ways = scored.metric_table().each(lambda o: numbers.setdefault(o.edges, len(numbers)))
    diagram = scored.runner.flow._diagram({}, narrow=True)
    # Many ways differ only in branches that are drawn as one.
    drawn: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for way, number in numbers.items():
        edges = tuple(diagram._drawn_as[edge] for edge in way if edge in diagram._drawn_as)
        drawn.setdefault(edges, []).append(number)
    counts = {edge: np.zeros(coverage.stop.max(), int) for edge in diagram._edges}
    for edges, alike in drawn.items():
        tickets = coverage.tally(np.isin(ways, alike)).astype(int)
        for edge, times in Counter(edges).items():
            counts[edge] += times * tickets
    diagram._edges.update({edge: int(at.max()) for edge, at in counts.items()})
    return diagram.svg, [at.tolist() for at in counts.values()]
