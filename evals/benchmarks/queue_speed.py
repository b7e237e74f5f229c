"""One replication of the review queue with 100,000 tickets, against evaluating those tickets.

This is the hardest case for the queue: the evaluation is of one node with a model that answers at
once, and every ticket goes to a person. It compares CPU time, so that neither a busy machine nor
an evaluation's waiting threads flatter the queue. Use `make queue-speed`.
"""

from time import process_time
from typing import Any

import pandas as pd

import wfkit as wk

TICKETS, PER_HOUR = 100_000, 100
TARGET = 1.0
QUEUES: dict[str, dict[str, Any]] = {
    "Poisson arrivals": {
        "arrivals_per_hour": PER_HOUR,
        "hours": TICKETS / PER_HOUR,
        "reviewers": 10,
    },
    "Timestamps, shifts and priorities": {
        "timestamps": "created",
        "reviewers": {"Mon-Fri 8-20": 18, "Sat,Sun 10-16": 6, "20-8": 3},
        "priority": "priority",
        "target_minutes": {"P0": 15, "P1": 60, "P2": 480},
    },
}


def main() -> int:
    flow = wk.Workflow("classify", {"threshold": 0.6})

    @flow.node()
    def classify(ctx: wk.Context) -> None:
        guess = ctx.classify(ctx.state["text"], ["bug", "billing"])
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        if not ctx.passes(guess.confidence):
            ctx.state["label"] = ctx.ask_human("Which queue?")

    created = pd.date_range("2026-03-02", periods=TICKETS, freq=f"{3600 // PER_HOUR}s")
    tickets = pd.DataFrame(
        {
            "text": [f"Ticket {n}" for n in range(TICKETS)],
            "label": "bug",
            "priority": [f"P{n % 3}" for n in range(TICKETS)],
            "created": created.astype(str),
        }
    )
    llm = wk.FunctionLLM(lambda _: '{"label": "bug", "confidence": 0.5}')
    evaluate, simulate = wk.evaluate, wk.simulate  # Imports are not timed.
    start = process_time()
    evaluation = evaluate(flow, tickets, llm=llm)
    evaluating = process_time() - start
    print(f"Evaluating {TICKETS:,} tickets: {evaluating:.1f} s of CPU.")
    ratios = []
    for name, settings in QUEUES.items():
        start = process_time()
        reviews = simulate(evaluation, replications=1, **settings).metrics["reviews"]
        ratios.append((process_time() - start) / evaluating)
        if abs(reviews / TICKETS - 1) > 0.01:
            raise SystemExit(f"The run went wrong: it had {reviews:,.0f} reviews.")
        print(f"{name}: {reviews:,.0f} reviews in {ratios[-1]:.3f} of that time.")
    return max(ratios) > TARGET


if __name__ == "__main__":
    raise SystemExit(main())
