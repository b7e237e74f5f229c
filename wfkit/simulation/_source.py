"""The result that a simulation rests on, and how to use it without paying for a reply."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from wfkit._errors import InputError, LimitReached
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._result import Result
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation._view import ResultView
from wfkit.evaluation.storage._result_file import load_result
from wfkit.evaluation.storage._result_writer import KIND
from wfkit.models._protocol import Model


def is_saved(source: str | os.PathLike[str]) -> bool:
    """Whether this is a saved result. Tickets may be in JSON Lines too."""
    path = Path(source).expanduser()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return f'"{KIND}"'.encode() in file.read(60)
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


def caveats(result: Result) -> list[str]:
    """What a simulation inherits from the result that it rests on."""
    view = ResultView(result)
    notes = [f"It rests on a partial result: {view.size}."] if result.partial else []
    size = len(view.finished_tickets())
    if not view.labelled:
        notes.append("No ticket has a label, so the errors of automatic tickets are unknown.")
    elif view.labelled < size:
        notes.append(
            f"Errors are known for the {view.labelled:,} of {size:,} tickets with a label, and "
            "assumed to be alike for the others. That holds only if those are a random sample."
        )
    return notes


def unpaid_budget(models: Iterable[Model]) -> float | None:
    """The budget under which only cached and free replies come. A mock's price is make-believe."""
    return None if all(model.simulated or model._traits.free for model in models) else 0


@contextmanager
def unpaid(view: ResultView) -> Iterator[None]:
    """Within this, a run that the result lacks is made only if its replies cost nothing."""
    is_paid = unpaid_budget(view.models.values()) is not None
    try:
        with view.meter.spending_nothing() if is_paid else nullcontext():
            yield
    except LimitReached:
        raise InputError(
            "That needs replies which the sweep does not hold, and a simulation pays for none. "
            "Sweep a grid that runs from 0 to 1, as the default one does."
        ) from None
