"""Sweep so many tickets, open some of their traces, and print the time and the peak memory."""

import json
import sys
from resource import RUSAGE_SELF, getrusage

import desk
from timing import agree, cpu

import wfkit as wk

_TRACES = 20


def main(count: int) -> None:
    flow, table = desk.workflow(), desk.table(count)
    wk.sweep(flow, table[:100], llm=desk.LLM)  # Imports are not timed.
    start = cpu()
    sweep = wk.sweep(flow, table, llm=desk.LLM)
    seconds = cpu() - start
    evaluation = sweep.at(threshold=desk.THRESHOLD)
    for ticket in table[["id", "text"]].sample(_TRACES, random_state=0).to_dict("records"):
        run = evaluation.run(ticket["id"])
        traced = {e.data["key"]: e.data["new"] for e in run.events if e.kind == "write"}
        expected = desk.result(desk.bare_loop(ticket))
        agree({"a bare loop": expected, "the trace": desk.result(ticket | traced)})
    print(json.dumps({"seconds": seconds, "bytes": _peak_bytes(), "traces": _TRACES}))


def _peak_bytes() -> int:
    return getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    main(int(sys.argv[1]))
