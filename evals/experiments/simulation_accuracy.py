"""The review queue against Erlang C, and a fitted mock against the model that it imitates.

Use `make simulation-accuracy`. BANKING77 is left out unless WFKIT_DATA_DIR is set.
"""

import os
from math import factorial

import pandas as pd

import wfkit as wk

REVIEWERS, MINUTES, LOADS, SEEDS = 3, 6, (0.5, 0.75, 0.9), 100
GRID = {"threshold": [step / 10 for step in range(10)]}
SPLITS = 20


def erlang_c_wait(load: float) -> float:
    offered = load * REVIEWERS
    full = offered**REVIEWERS / factorial(REVIEWERS) / (1 - load)
    chance = full / (full + sum(offered**k / factorial(k) for k in range(REVIEWERS)))
    return chance * MINUTES / (REVIEWERS - offered)


def queue() -> None:
    flow = wk.Workflow("review")

    @flow.node()
    def review(ctx: wk.Context) -> None:
        ctx.state["label"] = ctx.ask_human("Which queue?")

    evaluation = wk.evaluate(flow, pd.DataFrame({"text": ["A ticket"], "label": "bug"}))
    for load in LOADS:
        exact, per_hour = erlang_c_wait(load), 60 * load * REVIEWERS / MINUTES
        weeks = [
            wk.simulate(evaluation, per_hour, REVIEWERS, MINUTES, seed=seed)
            for seed in range(SEEDS)
        ]
        spans = [week.intervals["mean_wait_minutes"] or (0, 0) for week in weeks]
        print(
            f"Load {load}: Erlang C {exact:.2f}, seed 0 {weeks[0].metrics['mean_wait_minutes']:.2f}"
            f" ({spans[0][0]:.2f} to {spans[0][1]:.2f}), inside the interval for "
            f"{sum(low <= exact <= high for low, high in spans)} of {SEEDS} seeds."
        )


def agreement(real: wk.Sweep, other: wk.Sweep) -> pd.DataFrame:
    """A row for each point of the two curves."""
    curves = []
    for name in ("auto_rate", "auto_error"):
        low, high = f"{name}_low", f"{name}_high"
        ours, theirs = real.intervals, other.intervals
        points = {
            "inside": other.table[name].between(ours[low], ours[high]),
            "overlapping": (theirs[low] <= ours[high]) & (ours[low] <= theirs[high]),
            "gap": (other.table[name] - real.table[name]).abs(),
        }
        curves.append(pd.DataFrame(points))
    return pd.concat(curves)


def mock(name: str, flow: wk.Workflow, tickets: pd.DataFrame, llm: wk.Model) -> None:
    found: dict[str, list[pd.DataFrame]] = {}
    for seed in range(SPLITS):
        seen, unseen = wk.split(tickets, test=0.5, seed=seed)
        real, own = (wk.sweep(flow, half, GRID, llm=llm) for half in (unseen, seen))
        evaluation = own.at(threshold=0.0)
        plain = wk.MockLLM(unseen, accuracy=evaluation.metrics["accuracy"], seed=seed)
        plain.can_write = llm.can_write
        others = {
            "the fitted mock": wk.sweep(flow, unseen, GRID, llm=wk.MockLLM.fit(evaluation, seed)),
            "the model on the other half": own,
            "a plain mock as accurate": wk.sweep(flow, unseen, GRID, llm=plain),
        }
        for who, other in others.items():
            found.setdefault(who, []).append(agreement(real, other))
    for who, splits in found.items():
        mean = pd.concat(splits).mean()
        print(
            f"{name}, {who}: {mean['inside']:.1%} of points inside the model's interval, "
            f"{mean['overlapping']:.1%} overlapping it, {100 * mean['gap']:.1f} points apart."
        )


def main() -> None:
    queue()
    tickets = wk.load_tickets("bundled").query("language == 'en'")
    flow = wk.recipes.triage(tickets["label"], out_of_scope="out_of_scope")
    mock("flan-t5-base", flow, tickets, wk.model("replay:flan-t5-base"))
    if os.environ.get("WFKIT_DATA_DIR"):
        tickets = wk.load_tickets("banking77")
        llm = wk.model("baseline", train=wk.load_tickets("banking77:train"))
        mock("BANKING77", wk.recipes.triage(tickets["label"]), tickets, llm)


if __name__ == "__main__":
    main()
