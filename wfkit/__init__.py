"""Run, evaluate and simulate LLM workflows.

The names below, `wfkit.agents`, `wfkit.recipes` and `wfkit.testing` are the public API. Each is
imported on first use, so that running a workflow does not wait for pandas.
"""

import ast as _ast
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

# This is the one list of public names. Type checkers take `import X as X` for an export.
if TYPE_CHECKING:
    from wfkit import agents as agents
    from wfkit import recipes as recipes
    from wfkit._errors import InputError as InputError
    from wfkit._errors import ModelError as ModelError
    from wfkit._errors import ModelUnavailable as ModelUnavailable
    from wfkit._errors import WfkitError as WfkitError
    from wfkit.agents._agent import Agent as Agent
    from wfkit.display._graph import Diagram as Diagram
    from wfkit.engine._context import Context as Context
    from wfkit.engine._graph import END as END
    from wfkit.engine._policy import Policy as Policy
    from wfkit.engine._run import Run as Run
    from wfkit.engine._state_size import summariser as summariser
    from wfkit.engine._trace import Event as Event
    from wfkit.engine._workflow import Workflow as Workflow
    from wfkit.engine._yaml import load_workflow as load_workflow
    from wfkit.engine.llm._classify import Guess as Guess
    from wfkit.engine.llm._repair import Attempt as Attempt
    from wfkit.engine.llm._repair import Checked as Checked
    from wfkit.engine.observe._exporters import json_log as json_log
    from wfkit.engine.observe._exporters import otel_spans as otel_spans
    from wfkit.engine.observe._hooks import Span as Span
    from wfkit.engine.runtime._environment import Question as Question
    from wfkit.engine.runtime._signals import Rejected as Rejected
    from wfkit.engine.runtime._signals import RunBusy as RunBusy
    from wfkit.engine.store._runs import Runs as Runs
    from wfkit.engine.tools._tool import Tool as Tool
    from wfkit.engine.tools._tool import tool as tool
    from wfkit.evaluation._evaluate import Evaluation as Evaluation
    from wfkit.evaluation._evaluate import evaluate as evaluate
    from wfkit.evaluation._sweep import Sweep as Sweep
    from wfkit.evaluation._sweep import sweep as sweep
    from wfkit.evaluation.analysis._calibration import Calibration as Calibration
    from wfkit.evaluation.analysis._compare import Comparison as Comparison
    from wfkit.evaluation.analysis._compare import compare as compare
    from wfkit.evaluation.analysis._diagnose import DiagnosedFault as DiagnosedFault
    from wfkit.evaluation.analysis._diagnose import Diagnosis as Diagnosis
    from wfkit.evaluation.analysis._inspect import Inspection as Inspection
    from wfkit.evaluation.analysis._inspect import inspect as inspect
    from wfkit.evaluation.estimate._estimate import Estimate as Estimate
    from wfkit.evaluation.estimate._estimate import Range as Range
    from wfkit.evaluation.estimate._estimate import estimate as estimate
    from wfkit.evaluation.recommend._certify import certify as certify
    from wfkit.evaluation.recommend._recommendation import Recommendation as Recommendation
    from wfkit.evaluation.storage._result_file import load_result as load_result
    from wfkit.evaluation.suite._run_suite import SuiteResult as SuiteResult
    from wfkit.evaluation.suite._run_suite import run_suite as run_suite
    from wfkit.models._extending import Classifier as Classifier
    from wfkit.models._extending import Wrapper as Wrapper
    from wfkit.models._protocol import Model as Model
    from wfkit.models._protocol import Reply as Reply
    from wfkit.models._protocol import Request as Request
    from wfkit.models._registry import model as model
    from wfkit.models.mocks._mock_llm import MockLLM as MockLLM
    from wfkit.models.mocks._scripted import FunctionLLM as FunctionLLM
    from wfkit.models.mocks._scripted import ScriptedLLM as ScriptedLLM
    from wfkit.simulation.bad_day._bad_day import BadDay as BadDay
    from wfkit.simulation.bad_day._bad_day import bad_day as bad_day
    from wfkit.simulation.queue._result import Simulation as Simulation
    from wfkit.simulation.queue._simulate import simulate as simulate
    from wfkit.simulation.queue._staffing import Staffing as Staffing
    from wfkit.simulation.what_if._drift import Drift as Drift
    from wfkit.simulation.what_if._drift import drift as drift
    from wfkit.simulation.what_if._what_if import WhatIf as WhatIf
    from wfkit.simulation.what_if._what_if import what_if as what_if
    from wfkit.tickets._load import load_tickets as load_tickets
    from wfkit.tickets._mask import mask as mask
    from wfkit.tickets._save import save_tickets as save_tickets
    from wfkit.tickets._split import split as split

__version__ = "0.1.0"

if not TYPE_CHECKING:
    _HOMES = {
        alias.name: node.module
        for node in _ast.walk(_ast.parse(__spec__.loader.get_source(__name__)))
        if isinstance(node, _ast.ImportFrom)
        for alias in node.names
        if alias.asname == alias.name
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name in ("agents", "recipes", "testing"):
            return _import_module(f"wfkit.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'wfkit' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(_HOMES[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
