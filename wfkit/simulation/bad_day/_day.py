"""A stream of tickets through the real workflow, on the virtual clock."""

from collections.abc import Callable, Generator, Sequence
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import simpy

from wfkit._errors import BadSetUp
from wfkit.engine.runtime._environment import RunEnvironment
from wfkit.engine.runtime._journal import Journal
from wfkit.engine.runtime._loop import execute
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._view import EvaluationView
from wfkit.evaluation.runner._outcome import read_outcome
from wfkit.simulation.bad_day._faults import FaultScript, FaultyTools
from wfkit.simulation.bad_day._variant import Variant
from wfkit.simulation.bad_day._virtual_time import RunClock, VirtualTime
from wfkit.simulation.queue._arrivals import Floats, Indices


class Stream(NamedTuple):
    """The tickets that arrive, as positions in the evaluation's table."""

    arrived: Floats
    """In minutes."""
    rows: Indices
    seed: int


class Day(NamedTuple):
    """What happened under one policy, with or without faults."""

    tickets: pd.DataFrame
    requests: Floats
    """The minute of each request that reached a provider."""
    tool_calls: int
    """Attempts, with retries."""


def simulate_day(
    evaluation: Evaluation,
    stream: Stream,
    policy: Variant,
    faults: Sequence[FaultScript],
    tick: Callable[[], object],
) -> Day:
    view = EvaluationView(evaluation)
    unrun = view.unrun_tickets()
    models, providers = policy.models(faults)
    tools = FaultyTools(faults)
    rows: list[dict[str, Any]] = [{} for _ in stream.rows]

    def run(number: int, row: int) -> dict[str, Any]:
        clock = RunClock(time, f"{stream.seed} {number}")
        runs = replace(unrun[row], journal=Journal())
        environment = RunEnvironment(
            models,
            runs.review,
            runs.journal,
            runs.ticket,
            clock,
            side_by_side=clock.side_by_side,
            before_tool=partial(tools.attempt, clock),
        )
        ran = execute(view.flow, runs.state, policy.params, environment, runs.ticket.id)
        if isinstance(ran.exception, BadSetUp):
            raise ran.exception
        outcome = read_outcome(runs.row, ran)
        auto = view.scoring.is_auto(outcome)
        return {
            "id": runs.ticket.id,
            "correct": outcome.predicted == runs.truth,
            "handled": "auto" if auto else "human" if ran.status == "completed" else "failed",
            "wrong": auto and outcome.label != runs.truth,
            "fallback": outcome.fell_back,
            "llm_cost": outcome.llm_cost,
            "path": " → ".join(ran.path),
            "error": ran.error,
        }

    with VirtualTime() as time:
        env = time.env
        workers = simpy.Resource(env, policy.workers)

        def ticket(number: int, row: int) -> Generator[simpy.Event, None, None]:
            with workers.request() as turn:
                yield turn
                figures = yield from time.perform(partial(run, number, row), copy_context())
            rows[number] = figures | {"arrived": stream.arrived[number], "finished": env.now / 60}
            tick()

        def arrive() -> Generator[simpy.Event, None, None]:
            for number, (minute, row) in enumerate(zip(stream.arrived, stream.rows, strict=True)):
                yield env.timeout(max(60 * float(minute) - env.now, 0))
                env.process(ticket(number, row))

        env.process(arrive())
        env.run()
    requests = np.array([second for provider in providers for second in provider.asked]) / 60
    return Day(pd.DataFrame(rows), requests, tools.attempts)
