"""How often an agent completes real tool calls on llama.cpp's server, through JSON actions.

Start the server with `sh evals/setup/llama.sh serve 8931`, then give its address, or any other
OpenAI-compatible one with the model's name:
`python evals/experiments/agent_llama.py [URL [NAME [ACTIONS]]]`, where ACTIONS is json or guided.
"""

import re
import sys
from collections import Counter
from time import perf_counter
from typing import Any, NamedTuple

from scipy.stats import binomtest

import wfkit as wk

STOCK = {"lamp": 37, "desk": 12, "chair": 85, "cable": 240, "monitor": 19}
ORDERS = {"A17": "shipped", "B42": "delayed", "C08": "cancelled", "D93": "packed", "E55": "lost"}


@wk.tool()
def stock_level(item: str) -> str:
    """How many of an item are in stock."""
    return f"{STOCK[item.lower().removesuffix('s')]} in stock"


@wk.tool()
def order_status(order_id: str) -> str:
    """The status of an order."""
    return ORDERS[order_id.upper()]


class Task(NamedTuple):
    text: str
    tool: str
    fact: str
    """What only the right call gives, and what the answer must say."""


def tasks() -> list[Task]:
    sums = ((17, 23), (48, 12), (125, 8), (64, 31), (19, 19))
    return [
        *(Task(f"How many {k}s are in stock?", "stock_level", str(v)) for k, v in STOCK.items()),
        *(Task(f"What is the status of order {k}?", "order_status", v) for k, v in ORDERS.items()),
        *(Task(f"What is {a} * {b}?", "calculate", str(a * b)) for a, b in sums),
    ]


def attempt(task: Task, tools: list[wk.Tool], llm: wk.Model) -> dict[str, Any]:
    agent = wk.Agent(
        "clerk", "Use a tool to answer the question.", tools, max_rounds=4, deadline=None
    )
    run = wk.Workflow("clerk").chain(agent).run({"text": task.text}, llm=llm)
    calls = [e.data for e in run.events if e.kind == "tool" and "result" in e.data]
    notes = [e.data["data"] for e in run.events if e.kind == "note" and e.data["name"] == "answer"]

    def says(text: object) -> bool:
        return bool(re.search(rf"\b{task.fact}\b", str(text)))

    right = any(call["tool"] == task.tool and says(call["result"]) for call in calls)
    return {
        "a tool ran": bool(calls),
        "the right call ran": right,
        "and the answer gave its result": right and says(run.state.get("answer")),
        "end": (notes[-1]["stopped"] or "answered") if notes else run.error,
    }


def main(
    url: str = "http://127.0.0.1:8931/v1", name: str = "smollm2-135m", actions: str = "json"
) -> None:
    options: dict[str, Any] = {"temperature": 0, "max_completion_tokens": 150, "timeout": 300}
    llm = wk.model(f"openai:{name}", base_url=url, actions=actions, cache=False, **options)
    every = [stock_level, order_status, wk.agents.calculate]
    for title, alone in (("Offered only the right tool", True), ("Offered three tools", False)):
        start = perf_counter()
        rows = [
            attempt(task, [t for t in every if t.name == task.tool or not alone], llm)
            for task in tasks()
        ]
        print(f"{title}: {len(rows)} tasks, {(perf_counter() - start) / len(rows):.1f} s each")
        for column in list(rows[0])[:-1]:
            count = sum(row[column] for row in rows)
            low, high = binomtest(count, len(rows)).proportion_ci(method="wilson")
            print(f"  {column:32}{count:3} ({low:.0%} to {high:.0%})")
        print(f"  ends: {dict(Counter(row['end'] for row in rows))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
