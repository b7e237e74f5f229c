"""The rows of the table. Each function takes a scratch folder and a number of rounds."""

import json
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import desk
import peers
from desk import LABELS, LLM, State
from timing import Row, agree, per_ticket, race

import wfkit as wk

_Run = Callable[[State], Mapping[str, Any]]
_SMALL, _LARGE = 10_000, 100_000


def _wfkit(store: Path | None = None) -> _Run:
    flow = desk.workflow()
    return lambda ticket: flow.run(ticket, LLM, store=store, reviewer=desk.reviewer).state


def _wfkit_reading_the_trace() -> _Run:
    """It rebuilds the last state from the trace, so the trace must be whole for sides to agree."""
    flow = desk.workflow()

    def run(ticket: State) -> State:
        events = flow.run(ticket, LLM, reviewer=desk.reviewer).events
        return ticket | {e.data["key"]: e.data["new"] for e in events if e.kind == "write"}

    return run


def _one_by_one(sides: Mapping[str, _Run], count: int, rounds: int) -> dict[str, float]:
    tickets = desk.tickets(count)

    def run_all(run: _Run) -> list[Mapping[str, Any]]:
        return [run(ticket) for ticket in tickets]

    seconds, results = race({name: partial(run_all, run) for name, run in sides.items()}, rounds)
    results["the bare loop"] = run_all(desk.bare_loop)
    agree({name: list(map(desk.result, states)) for name, states in results.items()})
    return seconds


def _speed_ups(
    title: str, seconds: Mapping[str, float], count: int, targets: Mapping[str, float | None]
) -> Iterator[Row]:
    for peer, target in targets.items():
        ratio, detail = seconds[peer] / seconds["wfkit"], per_ticket(seconds, count, "wfkit", peer)
        yield Row(f"{title}: times the speed of {peer}", ratio, detail, at_least=target)


def memory(folder: Path, rounds: int) -> Iterator[Row]:
    sides: dict[str, _Run] = {
        "wfkit": _wfkit(),
        "Burr": peers.burr(),
        "LangGraph": peers.langgraph(),
        "pydantic-graph": peers.pydantic_graph(),
        "a bare loop": desk.bare_loop,
        "reading the trace": _wfkit_reading_the_trace(),
    }
    targets = {"LangGraph": 30, "pydantic-graph": None, "a bare loop": None}
    seconds = _one_by_one(sides, 300, rounds)
    yield from _speed_ups("`flow.run` in memory", seconds, 300, targets)
    seconds["wfkit"] = seconds["reading the trace"]
    yield from _speed_ups("`flow.run` in memory, with its trace read", seconds, 300, {"Burr": 5})


def store(folder: Path, rounds: int) -> Iterator[Row]:
    """The peers get wfkit's SQLite settings. Their own sync every commit, which takes longer."""

    def database(name: str) -> sqlite3.Connection:
        connection = sqlite3.connect(folder / f"{name}.db", check_same_thread=False)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        return connection

    sides: dict[str, _Run] = {
        "wfkit": _wfkit(folder / "wfkit.db"),
        "Burr": peers.burr(database("burr")),
        "LangGraph": peers.langgraph(database("langgraph")),
    }
    seconds = _one_by_one(sides, 60, rounds)
    if len(wk.Runs(folder / "wfkit.db").list("completed")) != 60 * (rounds + 1):
        raise SystemExit("wfkit's store lacks runs, so no time counts.")
    title = "`flow.run` with a store, at equal SQLite settings"
    yield from _speed_ups(title, seconds, 60, {"Burr": 1.5, "LangGraph": 10})


def evaluate(folder: Path, rounds: int) -> Iterator[Row]:
    count, flow = 2000, desk.workflow()
    table = desk.table(count)
    sides: dict[str, Callable[[], Any]] = {
        "wfkit": lambda: wk.evaluate(flow, table, llm=LLM).tickets,
        "pydantic-evals": peers.pydantic_evals(desk.tickets(count)),
    }
    seconds, results = race(sides, rounds)
    ours = zip(results["wfkit"]["outcome"], table["label"], strict=True)
    agree(results | {"wfkit": [(x if x in LABELS else None, x == label) for x, label in ours]})
    yield from _speed_ups("`evaluate`", seconds, count, {"pydantic-evals": 1})


def sweep(folder: Path, rounds: int) -> Iterator[Row]:
    """LangGraph really runs at every threshold, but on fewer tickets."""
    count, few, flow, graph = 2000, 10, desk.workflow(), peers.langgraph()
    table = desk.table(count)

    def auto_rates(run: Callable[[State, float], State], tickets: Sequence[State]) -> list[float]:
        return [
            round(sum(run(t, step / 100).get("sure", True) for t in tickets) / len(tickets), 9)
            for step in range(101)
        ]

    def swept(tickets: Any) -> list[float]:
        return [round(x, 9) for x in wk.sweep(flow, tickets, llm=LLM).table["auto_rate"]]

    sides: dict[str, Callable[[], Any]] = {
        "sweep": partial(swept, table),
        "evaluate": lambda: wk.evaluate(flow, table, llm=LLM).metrics,
        "LangGraph": partial(auto_rates, graph, desk.tickets(few)),
    }
    seconds, results = race(sides, min(rounds, 3))
    agree({"LangGraph": results["LangGraph"], "wfkit": swept(table[:few])})
    agree(
        {"a bare loop": auto_rates(desk.bare_loop, desk.tickets(count)), "wfkit": results["sweep"]}
    )
    seconds["LangGraph"] *= count / few
    title, each = "A sweep of 101 thresholds", partial(per_ticket, seconds, count, "sweep")
    ratio = seconds["sweep"] / seconds["evaluate"]
    yield Row(f"{title}: evaluations' time", ratio, each("evaluate"), at_most=3)
    ratio = seconds["LangGraph"] / seconds["sweep"]
    yield Row(f"{title}: times the speed of LangGraph", ratio, each("LangGraph"), at_least=500)


def cache(folder: Path, rounds: int) -> Iterator[Row]:
    count, flow, asked = 1000, wk.recipes.triage(LABELS), [0]
    table = desk.table(count)

    def answer(request: wk.Request) -> str:
        asked[0] += 1
        if request.schema is None:
            return "Thank you for writing. We are looking into it."
        if "pass" in request.schema["properties"]["label"]["enum"]:
            return '{"label": "pass", "confidence": 0.9, "reason": "It is polite."}'
        return desk.instant(request.messages)

    def from_disk() -> tuple[Any, int]:
        """With a new model each time, so that no reply comes from memory."""
        before = asked[0]
        llm = wk.model(wk.FunctionLLM(answer, name="desk"), cache=folder / "cache")
        return wk.evaluate(flow, table, llm=llm).metrics, asked[0] - before

    from_disk()
    sides = {
        "warm cache": from_disk,
        "instant model": lambda: (wk.evaluate(flow, table, llm=wk.FunctionLLM(answer)).metrics, 0),
    }
    seconds, results = race(sides, rounds)
    agree(results)
    ratio = seconds["warm cache"] / seconds["instant model"]
    title = "Triage from a warm disk cache: times its time on an instant model"
    yield Row(title, ratio, per_ticket(seconds, count, *sides), at_most=3)


def scale(folder: Path, rounds: int) -> Iterator[Row]:
    """Each size once, in a process of its own, whose peak memory is then that of the sweep."""
    command = [sys.executable, str(Path(__file__).with_name("large_sweep.py"))]
    small, large = (
        json.loads(subprocess.check_output([*command, str(n)])) for n in (_SMALL, _LARGE)
    )
    title = f"{_LARGE:,} tickets, swept"
    detail = f"{large['seconds']:.1f} s against {small['seconds']:.2f} s"
    ratio = large["seconds"] / small["seconds"]
    yield Row(f"{title}: times the time of {_SMALL:,}", ratio, detail, at_most=12)
    detail = f"The whole process. {large['traces']} traces opened"
    yield Row(f"{title}: peak GB", large["bytes"] / 1e9, detail, at_most=1)


def start(folder: Path, rounds: int) -> Iterator[Row]:
    commands = {
        "`import pandas`": ["-c", "import pandas"],
        "`import wfkit`": ["-c", "import wfkit"],
        "`import wfkit` and a first run": [
            "-c",
            "import wfkit as wk; f = wk.Workflow('w'); f.node(name='n')(lambda c: None); f.run()",
        ],
        "`wfkit --help`": ["-m", "wfkit", "--help"],
    }
    sides = {
        name: partial(subprocess.check_output, [sys.executable, *arguments])
        for name, arguments in commands.items()
    }
    seconds, _ = race(sides, rounds)
    pandas = seconds.pop("`import pandas`")
    for name, ours in seconds.items():
        detail = f"{ours * 1000:.0f} ms against {pandas * 1000:.0f} ms"
        yield Row(f"{name}: times the speed of `import pandas`", pandas / ours, detail, at_least=1)


MEASURES = {fn.__name__: fn for fn in (memory, store, evaluate, sweep, cache, scale, start)}
