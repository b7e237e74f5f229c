"""What stands in for the workflow and the models of a loaded result."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import pandas as pd

from wfkit._errors import BadSetUp, InputError
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation.runner._coverage import CoveragePass
from wfkit.evaluation.runner._evaluation_runner import EvaluationRunner
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.evaluation.storage._outcome_table import OutcomeTable
from wfkit.models._protocol import Identity, Model, Reply, Request, Traits


class NotSaved(InputError):
    """A loaded result was asked for a run that it lacks."""


def describe_runner(runner: EvaluationRunner) -> dict[str, Any]:
    """All that `LoadedRunner` needs, besides the tickets and their runs."""
    flow = runner.flow
    return {
        "workflow": {
            "name": flow.name,
            "params": flow.params,
            "max_steps": flow.max_steps,
            "routes": flow.routes,
            "exits": {name: node.exits for name, node in flow._nodes.items()},
            "shapes": {
                name: {"after": node.after, "optional": node.optional, "on_error": node.on_error}
                for name, node in flow._nodes.items()
                if node.after is not None or node.optional or node.on_error
            },
        },
        "models": {
            role: {
                "name": model.name,
                "identity": model._identity(),
                "simulated": model.simulated,
                "can_write": model.can_write,
                "falls_back": model._traits.falls_back,
                "currency": model._traits.currency,
                "notes": model._notes,
            }
            for role, model in runner.models.items()
        },
        "shuffled": runner.shuffled,
        "unsound": runner.unsound,
        "requests_sent": runner.meter.requests_sent,
        "spent": runner.meter.spent,
    }


def _refuse(*_: object) -> NoReturn:
    raise BadSetUp(
        "The saved result has no run at that setting. Evaluate again, or ask the live result for "
        "it before you save."
    )


class _SavedModel(Model):
    """What a saved result says of a model. It answers nothing."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.name, self.simulated = stored["name"], stored["simulated"]
        self.can_write, self._notes = stored["can_write"], tuple(stored["notes"])
        self._traits = Traits(currency=stored["currency"], falls_back=stored["falls_back"])
        self._was = Identity(*stored["identity"])

    def _identity(self) -> Identity:
        return self._was

    def complete(self, request: Request) -> Reply:
        _refuse()


class LoadedRunner(EvaluationRunner):
    """The runs of a saved result. Asked for another, it raises `NotSaved`."""

    def __init__(
        self,
        stored: Mapping[str, Any],
        tickets: pd.DataFrame,
        runs: OutcomeTable,
        lasts: Sequence[int],
    ) -> None:
        shape = stored["workflow"]
        flow = Workflow(shape["name"], shape["params"], shape["max_steps"], routes=shape["routes"])
        for name, exits in shape["exits"].items():
            flow.node(exits, name=name, **shape.get("shapes", {}).get(name, {}))(_refuse)
        models = {role: _SavedModel(model) for role, model in stored["models"].items()}
        options = EvaluationOptions(columns=stored.get("masked"), concurrency=1)
        super().__init__(flow, tickets, models, options)
        self.shuffled, self.unsound = stored["shuffled"], stored.get("unsound")
        self.meter.count(stored["requests_sent"])
        self.meter.pay("a saved model", stored["spent"])
        self.outcomes, self._last[:] = runs, lasts

    def rerun_note(self) -> str:
        return "Evaluate again to finish it."  # The file does not say which models had a cache.

    def check_live(self, wish: str) -> None:
        raise InputError(f"A loaded result cannot {wish}: that takes its workflow and models.")

    def _run(self, coverage_pass: CoveragePass) -> StopCause | None:
        stop = super()._run(coverage_pass)
        if isinstance(stop, BadSetUp):
            raise NotSaved(str(stop))
        return stop
