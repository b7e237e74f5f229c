"""The workflow in each peer. All that a peer lets one build once is built once."""

import sqlite3
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, Literal, TypedDict

from desk import EDGES, STEPS, THRESHOLD, State, bare_loop, next_step, truth

PACKAGES = ("burr", "langgraph", "langgraph-checkpoint-sqlite", "pydantic-graph", "pydantic-evals")


def burr(database: sqlite3.Connection | None = None) -> Callable[[State], State]:
    """With no tracker, so it keeps no trace."""
    from burr.core import ApplicationBuilder, action, default, when
    from burr.core.graph import GraphBuilder
    from burr.core.persistence import SQLitePersister

    def as_action(step: Any, reads: list[str], writes: list[str]) -> Any:
        return action(reads=reads, writes=writes)(lambda state: state.update(**step(state)))

    edges = [
        (name, target, when(**wanted) if wanted else default)
        for name, exits in EDGES.items()
        for target, wanted in exits.items()
    ]
    actions = {name: as_action(*step) for name, step in STEPS.items()}
    graph = GraphBuilder().with_actions(**actions).with_transitions(*edges).build()
    persister = database and SQLitePersister("", connection=database)
    if persister:
        persister.initialize()

    def run(ticket: State) -> State:
        builder = ApplicationBuilder().with_graph(graph).with_entrypoint("receive")
        builder = builder.with_state(**ticket, threshold=THRESHOLD)
        if persister:
            builder = builder.with_state_persister(persister)
        return dict(builder.build().run(halt_after=["archive"])[2].get_all())

    return run


class _Keys(TypedDict, total=False):
    id: str
    text: str
    threshold: float
    verified: bool
    label: str
    confidence: float
    sure: bool
    reply: str
    tries: int
    passed: bool
    archived: bool


def langgraph(database: sqlite3.Connection | None = None) -> Callable[..., State]:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    builder = StateGraph(_Keys)
    builder.add_edge(START, "receive")
    for name, exits in EDGES.items():
        builder.add_node(name, STEPS[name][0], input_schema=_Keys)
        if len(exits) > 1:
            builder.add_conditional_edges(name, partial(_route, name), list(exits))
        else:
            builder.add_edge(name, next(iter(exits), END))
    graph, threads = builder.compile(database and SqliteSaver(database)), count()

    def run(ticket: State, threshold: float = THRESHOLD) -> State:
        config = database and {"configurable": {"thread_id": str(next(threads))}}
        return dict(graph.invoke(ticket | {"threshold": threshold}, config))

    return run


def _route(name: str, state: _Keys) -> str | None:
    return next_step(name, state)


def pydantic_graph() -> Callable[[State], State]:
    from pydantic_graph import GraphBuilder, TypeExpression

    builder = GraphBuilder(name="desk", state_type=dict, auto_instrument=False)

    def as_step(name: str) -> Any:
        async def step(ctx: Any) -> str | None:
            ctx.state.update(STEPS[name][0](ctx.state))
            return next_step(name, ctx.state)

        return builder.step(step, node_id=name)

    steps, literal = {name: as_step(name) for name in STEPS}, Literal.__getitem__
    builder.add_edge(builder.start_node, steps["receive"])
    for name, exits in EDGES.items():
        onward = steps.get(next(iter(exits), ""), builder.end_node)
        if len(exits) > 1:
            onward = builder.decision()
            for target in exits:
                case = builder.match(TypeExpression[literal(target)])
                onward = onward.branch(case.to(steps[target]))
        builder.add(builder.edge_from(steps[name]).to(onward))
    graph = builder.build()

    def run(ticket: State) -> State:
        graph.run_sync(state=(state := ticket | {"threshold": THRESHOLD}))
        return state

    return run


def pydantic_evals(tickets: Sequence[State]) -> Callable[[], list[tuple[Any, bool]]]:
    """Around the bare loop. It gives each ticket's last label, and whether that is right."""
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    cases = [Case(name=t["id"], inputs=t, expected_output=truth(t)) for t in tickets]
    dataset = Dataset(name="desk", cases=cases, evaluators=[EqualsExpected()])

    async def task(ticket: State) -> Any:  # A plain function would be sent to a thread.
        return bare_loop(ticket).get("label")

    def evaluate() -> list[tuple[Any, bool]]:
        report = dataset.evaluate_sync(task, progress=False)
        return [(case.output, case.assertions["EqualsExpected"].value) for case in report.cases]

    return evaluate
