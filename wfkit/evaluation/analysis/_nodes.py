"""Where time, money and loops go, from the traces."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from wfkit.engine._run import Run
from wfkit.evaluation.metrics._scoring import Scoring
from wfkit.evaluation.runner._outcome import Outcome


def by_node(outcomes: Sequence[Outcome], nodes: Sequence[str], scoring: Scoring) -> pd.DataFrame:
    """Latency is the models' recorded time, so it is the same with and without the cache."""
    sums = ["llm_calls", "input_tokens", "output_tokens", "llm_cost"]
    visits: list[list[Any]] = []
    for outcome in outcomes:
        current: dict[str, list[Any]] = {}
        for kind, node, _, data in outcome.run.events:
            if kind == "enter":
                current[node] = [0, 0, 0, 0.0, 0.0, node, outcome.row]
                visits.append(current[node])
            elif kind == "llm":
                tokens = (data.get(f"{side}_tokens") or 0 for side in ("input", "output"))
                call = 1, *tokens, scoring.call_cost(data), data.get("seconds", 0)
                for place, value in enumerate(call):
                    current[node][place] += value
    groups = pd.DataFrame(visits, columns=[*sums, "seconds", "node", "row"]).groupby("node")
    result = pd.DataFrame({"tickets": groups["row"].nunique(), "visits": groups.size()})
    for name in sums:
        result[name] = groups[name].sum().where(groups[name].count() == groups.size())
    result["cost_share"] = result["llm_cost"] / result["llm_cost"].sum(skipna=False)
    result["mean_seconds"] = groups["seconds"].mean()
    result["p95_seconds"] = groups["seconds"].quantile(0.95)
    whole = dict.fromkeys(["tickets", "visits", *sums[:3]], int)
    return result.reindex(list(nodes), fill_value=0).astype(whole)


def cycles(run: Run, order: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each turn of a loop, beginning at its node that comes first in `order`.

    It follows the edges, since neighbours in a path may have run side by side. At a join, the
    branch that arrived last stands for all.
    """
    ways: dict[str, list[str]] = {}
    way: list[str] = []
    for kind, node, _, data in run.events:
        if kind == "exit":
            ways[data["to"]] = way
        elif kind == "note" and data["name"] == "loop":
            yield (node,)
        elif kind == "enter":
            way = ways.get(node, [])
            if node in way:
                start = way.index(node)
                cycle, way = way[start:], way[:start]
                first = cycle.index(min(cycle, key=order.index))
                yield (*cycle[first:], *cycle[:first])
            way = [*way, node]


def spelt(cycle: Sequence[str]) -> str:
    return " → ".join([*cycle, cycle[0]])


def loops(outcomes: Sequence[Outcome], nodes: Sequence[str]) -> pd.DataFrame:
    rows = [
        (spelt(cycle), turns, outcome.status == "max_steps", outcome.run.id)
        for outcome in outcomes
        for cycle, turns in Counter(cycles(outcome.run, nodes)).items()
    ]
    table = pd.DataFrame(rows, columns=["cycle", "turns", "limited", "id"])
    found = (
        table.sort_values("turns", ascending=False, kind="stable")
        .groupby("cycle")
        .agg(
            tickets=("id", "size"),
            turns=("turns", "sum"),
            most_turns=("turns", "max"),
            at_limit=("limited", "sum"),
            example=("id", "first"),
        )
    )
    return found.sort_values("turns", ascending=False, kind="stable")
