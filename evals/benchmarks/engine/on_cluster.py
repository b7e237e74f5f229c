"""Sweeps on two worker processes.

docs/reference/figures.md has the results. It needs the extra `dask`.
"""

import os
import signal
import sys
from argparse import ArgumentParser
from resource import RUSAGE_SELF, getrusage
from statistics import median
from threading import Timer
from time import perf_counter
from typing import Any

import desk
import pandas as pd
from distributed import Client, LocalCluster
from timing import agree, cpu

import wfkit as wk

_PIECE, _TRACES, _ROUNDS = 20_000, 20, 3


def _table(count: int) -> pd.DataFrame:
    """Made piece by piece, so that making it is not the peak of the memory."""
    pieces = []
    for start in range(0, count, _PIECE):
        numbers = range(start, min(start + _PIECE, count))
        rows = [(str(n), desk._TEXTS[n % 3].format(n), desk.LABELS[n % 3]) for n in numbers]
        pieces.append(pd.DataFrame(rows, columns=["id", "text", "label"]))
    return pd.concat(pieces, ignore_index=True)


def _swept(tickets: pd.DataFrame, client: Any) -> tuple[wk.Sweep, float]:
    start = perf_counter()
    sweep = wk.sweep(desk.workflow(), tickets, llm=desk.LLM, cluster=client)
    return sweep, perf_counter() - start


def _figures(sweep: wk.Sweep) -> list[str]:
    return [sweep.table.to_csv(), sweep.at(threshold=desk.THRESHOLD).tickets.to_csv()]


def _peak_mb() -> int:
    return getrusage(RUSAGE_SELF).ru_maxrss // (10**6 if sys.platform == "darwin" else 977)


def speed_up(client: Any, count: int) -> None:
    tickets, seconds = _table(count), dict[str, list[float]](alone=[], spread=[])
    for _ in range(_ROUNDS):
        figures = {}
        for name, cluster in (("alone", None), ("spread", client)):
            sweep, took = _swept(tickets, cluster)
            figures[name] = _figures(sweep)
            seconds[name].append(took)
        agree(figures)
    alone, spread = map(median, seconds.values())
    print(f"{count:,} tickets: {alone:.1f} s in one process and {spread:.1f} s on two workers,")
    print(f"a speed-up of {alone / spread:.2f}. The results are identical.")
    worker, pid = next(iter(client.run(os.getpid).items()))
    Timer(min(seconds["spread"]) / 2, os.kill, (pid, signal.SIGKILL)).start()
    sweep, took = _swept(tickets, client)
    if worker in client.nthreads():
        raise SystemExit("The sweep ended before the worker was killed. Run this again.")
    agree({"alone": figures["alone"], "with a worker killed": _figures(sweep)})
    print(f"With a worker killed midway: {took:.1f} s, and the results are identical.")


def million(client: Any, count: int) -> None:
    tickets, before, start = _table(count), _peak_mb(), cpu()
    sweep, took = _swept(tickets, client)
    print(f"{count:,} tickets: {took:.0f} s, with {cpu() - start:.0f} s of CPU in this process.")
    evaluation = sweep.at(threshold=desk.THRESHOLD)
    for id_, text in tickets[["id", "text"]].sample(_TRACES, random_state=0).to_numpy():
        ticket, run = {"id": id_, "text": text}, evaluation.run(id_)
        traced = {e.data["key"]: e.data["new"] for e in run.events if e.kind == "write"}
        expected = desk.result(desk.bare_loop(ticket))
        agree({"a bare loop": expected, "the trace": desk.result(ticket | traced)})
    pairs = zip(tickets["id"], tickets["text"], strict=True)
    auto = sum(desk.bare_loop({"id": id_, "text": text}).get("sure", True) for id_, text in pairs)
    agree({"a bare loop": auto / count, "wfkit": evaluation.metrics["auto_rate"]})
    print(f"The automatic share and {_TRACES} traces agree with a bare loop.")
    print(f"Peak MB of this process, with the scheduler: {_peak_mb()} ({before} before the sweep).")
    print(f"Peak MB of the workers: {sorted(client.run(_peak_mb).values())}.")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed-up", "million"])
    parser.add_argument("--tickets", type=int, help="default: 20,000 or a million")
    options = parser.parse_args()
    measure, count = (million, 10**6) if options.measure == "million" else (speed_up, 20_000)
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=scheduler
        ) as cluster,
        Client(cluster) as client,
    ):
        for where in (None, client):
            _swept(_table(200), where)  # Imports are not timed.
        measure(client, options.tickets or count)


if __name__ == "__main__":
    main()
