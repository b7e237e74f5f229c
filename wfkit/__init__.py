"""Run, evaluate and simulate LLM workflows.

The names in `__all__`, `wfkit.agents`, `wfkit.recipes` and `wfkit.testing` are the public API. Each
is imported on first use, so that running a workflow does not wait for pandas.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wfkit import agents, recipes
    from wfkit._errors import InputError, ModelError, ModelUnavailable, WfkitError
    from wfkit.agents._agent import Agent
    from wfkit.engine._context import Context
    from wfkit.engine._graph import END
    from wfkit.engine._policy import Policy
    from wfkit.engine._run import Run
    from wfkit.engine._state_size import summariser
    from wfkit.engine._workflow import Workflow
    from wfkit.engine._yaml import load_workflow
    from wfkit.engine.llm._classify import Guess
    from wfkit.engine.llm._repair import Checked
    from wfkit.engine.observe._exporters import json_log, otel_spans
    from wfkit.engine.runtime._environment import Question
    from wfkit.engine.runtime._signals import Rejected, RunBusy
    from wfkit.engine.store._runs import Runs
    from wfkit.engine.tools._tool import Tool, tool
    from wfkit.evaluation._evaluate import Evaluation, evaluate
    from wfkit.evaluation._sweep import Sweep, sweep
    from wfkit.evaluation.analysis._calibration import Calibration
    from wfkit.evaluation.analysis._compare import Comparison, compare
    from wfkit.evaluation.analysis._diagnose import Diagnosis
    from wfkit.evaluation.analysis._inspect import Inspection, inspect
    from wfkit.evaluation.estimate._estimate import Estimate, estimate
    from wfkit.evaluation.recommend._certify import certify
    from wfkit.evaluation.recommend._recommendation import Recommendation
    from wfkit.evaluation.storage._result_file import load_result
    from wfkit.evaluation.suite._run_suite import SuiteResult, run_suite
    from wfkit.models._protocol import Model, Reply, Request
    from wfkit.models._registry import model
    from wfkit.models.mocks._mock_llm import MockLLM
    from wfkit.models.mocks._scripted import FunctionLLM, ScriptedLLM
    from wfkit.simulation.bad_day._bad_day import bad_day
    from wfkit.simulation.queue._simulate import simulate
    from wfkit.simulation.what_if._drift import drift
    from wfkit.simulation.what_if._what_if import what_if
    from wfkit.tickets._load import load_tickets
    from wfkit.tickets._mask import mask
    from wfkit.tickets._save import save_tickets
    from wfkit.tickets._split import split

__version__ = "0.1.0"

__all__ = [
    "END",
    "Agent",
    "Calibration",
    "Checked",
    "Comparison",
    "Context",
    "Diagnosis",
    "Estimate",
    "Evaluation",
    "FunctionLLM",
    "Guess",
    "InputError",
    "Inspection",
    "MockLLM",
    "Model",
    "ModelError",
    "ModelUnavailable",
    "Policy",
    "Question",
    "Recommendation",
    "Rejected",
    "Reply",
    "Request",
    "Run",
    "RunBusy",
    "Runs",
    "ScriptedLLM",
    "SuiteResult",
    "Sweep",
    "Tool",
    "WfkitError",
    "Workflow",
    "agents",
    "bad_day",
    "certify",
    "compare",
    "drift",
    "estimate",
    "evaluate",
    "inspect",
    "json_log",
    "load_result",
    "load_tickets",
    "load_workflow",
    "mask",
    "model",
    "otel_spans",
    "recipes",
    "run_suite",
    "save_tickets",
    "simulate",
    "split",
    "summariser",
    "sweep",
    "tool",
    "what_if",
]

_HOMES = {
    "_errors": ["InputError", "ModelError", "ModelUnavailable", "WfkitError"],
    "agents._agent": ["Agent"],
    "engine.llm._classify": ["Guess"],
    "engine._context": ["Context"],
    "engine._graph": ["END"],
    "engine._policy": ["Policy"],
    "engine._run": ["Run"],
    "engine._workflow": ["Workflow"],
    "engine.observe._exporters": ["json_log", "otel_spans"],
    "engine.llm._repair": ["Checked"],
    "engine.runtime._signals": ["Rejected", "RunBusy"],
    "engine._state_size": ["summariser"],
    "engine.tools._tool": ["Tool", "tool"],
    "engine.runtime._environment": ["Question"],
    "engine._yaml": ["load_workflow"],
    "engine.store._runs": ["Runs"],
    "evaluation.estimate._estimate": ["Estimate", "estimate"],
    "evaluation._evaluate": ["Evaluation", "evaluate"],
    "evaluation.analysis._inspect": ["Inspection", "inspect"],
    "evaluation._sweep": ["Sweep", "sweep"],
    "evaluation.suite._run_suite": ["SuiteResult", "run_suite"],
    "evaluation.storage._result_file": ["load_result"],
    "evaluation.analysis._calibration": ["Calibration"],
    "evaluation.analysis._compare": ["Comparison", "compare"],
    "evaluation.analysis._diagnose": ["Diagnosis"],
    "evaluation.recommend._certify": ["certify"],
    "evaluation.recommend._recommendation": ["Recommendation"],
    "models.mocks._mock_llm": ["MockLLM"],
    "models._protocol": ["Model", "Reply", "Request"],
    "models.mocks._scripted": ["FunctionLLM", "ScriptedLLM"],
    "models._registry": ["model"],
    "simulation.bad_day._bad_day": ["bad_day"],
    "simulation.what_if._drift": ["drift"],
    "simulation.queue._simulate": ["simulate"],
    "simulation.what_if._what_if": ["what_if"],
    "tickets._load": ["load_tickets"],
    "tickets._mask": ["mask"],
    "tickets._save": ["save_tickets"],
    "tickets._split": ["split"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("agents", "recipes", "testing"):
            return _import_module(f"wfkit.{name}")
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(_import_module(f"wfkit.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'wfkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
