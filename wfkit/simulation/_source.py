"""What a simulation reads from an evaluation or a sweep, beyond their public surface."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from wfkit._errors import InputError, LimitReached
from wfkit.engine.runtime._environment import Models
from wfkit.evaluation._evaluate import Evaluation, evaluate
from wfkit.evaluation._result import Result
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation.storage._result_file import _KIND, load_result
from wfkit.models._protocol import Model


def is_saved(source: str | os.PathLike[str]) -> bool:
    """Whether this is a saved result. Tickets may be in JSON Lines too."""
    path = Path(source).expanduser()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return f'"{_KIND}"'.encode() in file.read(60)
    except (OSError, EOFError, zlib.error):
        return False


def one_setting(result: object, caller: str) -> Evaluation:
    if isinstance(result, str | os.PathLike):
        result = load_result(result)
    if isinstance(result, Evaluation):
        return result
    if isinstance(result, Sweep):
        raise InputError(f"{caller} takes one setting of a sweep, such as sweep.at(threshold=0.8).")
    raise InputError(f"{caller} takes the result of wk.evaluate, not a {type(result).__name__}.")


def source_tickets(result: Result) -> pd.DataFrame:
    """The tickets that finished, with all the columns of the user's file."""
    return result._scored.tickets.iloc[list(result._completion.rows)].reset_index(drop=True)


def caveats(result: Result) -> list[str]:
    """What a simulation inherits from the result that it rests on."""
    return [f"It rests on a partial result: {result._size}."] * result.partial


def unpaid_budget(models: Iterable[Model]) -> float | None:
    """The budget under which only cached and free replies come. A mock's price is make-believe."""
    return None if all(model.simulated or model._traits.free for model in models) else 0


@contextmanager
def unpaid(result: Result) -> Iterator[None]:
    """Within this, a run that the result lacks is made only if its replies cost nothing."""
    meter = result._scored.runner.meter
    budget = meter._budget
    if unpaid_budget(result._scored.runner.models.values()) is not None:
        meter._budget = 0
    try:
        yield
    except LimitReached:
        raise InputError(
            "That needs replies which the sweep does not hold, and a simulation pays for none. "
            "Sweep a grid that runs from 0 to 1, as the default one does."
        ) from None
    finally:
        meter._budget = budget


def evaluated_like(base: Evaluation, tickets: pd.DataFrame, llm: Models) -> Evaluation:
    """The same workflow, parameters and assumptions, on other tickets and models."""
    runner, scoring = base._scored.runner, base._scored.scoring
    return evaluate(
        runner.flow,
        tickets,
        llm,
        base.params,
        routes=scoring.routes,
        out_of_scope=scoring.out_of_scope,
        columns=list(runner._cases[0].state),
        human_cost=scoring.human_cost,
        error_cost=scoring.error_cost,
    )
