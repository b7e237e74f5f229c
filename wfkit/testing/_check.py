"""`check`: a workflow against its invariants, on generated tickets and models."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import seed as seeded
from hypothesis import strategies as st
from hypothesis.errors import Flaky

from wfkit._errors import BadSetUp, InputError, ModelError, check_number, counted, printable
from wfkit.engine._graph import END
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.engine.runtime._signals import Rejected
from wfkit.testing import _strategies
from wfkit.testing._invariants import INVARIANTS, Invariant
from wfkit.testing._trial import Trial

if TYPE_CHECKING:
    from wfkit.display._graph import Diagram

_MOST_SHOWN = 12


@dataclass(repr=False)
class Report:
    """What `check` covered, when it found no fault."""

    _flow: Workflow
    _held: list[str]
    _notes: list[str]
    examples: int = 0
    completed: int = 0
    taken: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often each edge was taken."""
    crashes: Counter[str] = field(default_factory=Counter)
    """The errors of runs that failed through no fault of the model or the reviewer."""

    @property
    def never_taken(self) -> list[tuple[str, str]]:
        """Declared edges that no run took: dead, or out of the strategies' reach."""
        links = self._flow._graph.links()
        return [(a, b) for a in links for b in links[a] if (a, b) not in self.taken]

    def draw(self) -> Diagram:
        """The graph with each edge's count. Those never taken are dashed."""
        return self._flow._diagram(self.taken, "Simulated traffic. Dashed edges were never taken")

    def __repr__(self) -> str:
        missed = [f"{a} → {'end' if b == END else b}" for a, b in self.never_taken]
        more = [f"and {len(missed) - _MOST_SHOWN} more"] if len(missed) > _MOST_SHOWN else []
        lines = [
            f"{self._flow.name}: these held on {counted(self.examples, 'example')}.",
            *(f"  {name}" for name in self._held),
            "Edges never taken:" if missed else "Every edge was taken.",
            *(f"  {edge}" for edge in missed[:_MOST_SHOWN] + more),
            *(f"{counted(n, 'run')} crashed: {why:.200}" for why, n in self.crashes.most_common(3)),
        ]
        return printable("\n".join(lines + self._notes))


class _Broken(Exception):
    """Raised from one place, so that Hypothesis shrinks towards any broken invariant."""


def check(
    flow: Workflow,
    *invariants: Invariant,
    tickets: st.SearchStrategy[Mapping[str, Any]] | Iterable[Mapping[str, Any]] | None = None,
    llm: st.SearchStrategy[Models] | Models = None,
    params: Mapping[str, Any] | None = None,
    answers: Sequence[Any] = ("an answer",),
    threshold: str = "threshold",
    examples: int = 200,
    seed: int = 0,
) -> Report:
    """Raise AssertionError with a small failing case, or report what was covered.

    `invariants` are functions of a `Trial` that assert, or return False; by default `INVARIANTS`.
    `tickets`, `llm` and each of `params` may be a strategy. The reviewer picks any option, or one
    of `answers` where there are none. As in an evaluation, tools with effects do not really run.
    """
    __tracebackhide__ = True
    if not isinstance(flow, Workflow):
        raise InputError(f"Expected a wk.Workflow first, not a {type(flow).__name__}.")
    check_number("examples", examples, whole=True)
    flow, wanted = flow._frozen(), invariants or INVARIANTS
    values = flow._with_defaults(params)
    if threshold != "threshold" and threshold not in values:
        raise InputError(f'Workflow "{flow.name}" has no parameter "{threshold}".')
    gate = threshold if threshold in values else None
    unused = [] if gate else [f'There is no parameter "{threshold}", so no threshold was tested.']
    report = Report(flow, [_name(invariant) for invariant in wanted], unused)
    failures: list[str] = []

    @seeded(seed)
    @settings(
        max_examples=examples,
        deadline=None,
        database=None,
        derandomize=False,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(
        _tickets(tickets),
        _strategies.hostile_models() if llm is None else _strategy(llm),
        st.fixed_dictionaries({name: _strategy(value) for name, value in values.items()}),
        st.lists(st.integers(0, 255), min_size=1, max_size=3),
    )
    def holds(ticket: Any, model: Any, drawn: Any, picks: list[int]) -> None:
        trial = Trial(flow, ticket, by_role(model), drawn, gate, picks, answers)
        _count(report, trial)
        for invariant in wanted:
            try:
                if invariant(trial) is False:
                    raise AssertionError("It returned False.")
            except AssertionError as error:
                heading = f'"{flow.name}" breaks {_name(invariant)}. {error}'.strip()
                failures.append(f"{heading}\n{trial._story()}")
                raise _Broken from None

    # State shared between runs can make a case fail only once, which Hypothesis calls flaky.
    try:
        holds()
    except (_Broken, Flaky):
        if not failures:
            raise
    if failures:
        raise AssertionError(printable(failures[-1]))
    if report.crashes and not report.completed:
        raise AssertionError(
            f"No run completed, so little was tested. {report.crashes.most_common(1)[0][0]}\n"
            "If it needs more than a text, pass tickets=wfkit.testing.tickets(KEY=[VALUES])."
        )
    return report


def _count(report: Report, trial: Trial) -> None:
    run = trial.run
    report.examples += 1
    report.completed += run.status == "completed"
    report.taken.update(run.edges)
    outside = isinstance(run.exception, ModelError | Rejected)
    if run.exception and (not outside or isinstance(run.exception, BadSetUp)):
        report.crashes[str(run.error)] += 1


def _name(invariant: Invariant) -> str:
    return getattr(invariant, "__name__", repr(invariant))


def _strategy(value: Any) -> st.SearchStrategy[Any]:
    return value if isinstance(value, st.SearchStrategy) else st.just(value)


def _tickets(given: Any) -> st.SearchStrategy[Any]:
    if given is None or isinstance(given, st.SearchStrategy):
        return _strategies.tickets() if given is None else given
    if hasattr(given, "to_dict"):  # A table of tickets, whose answers the workflow must not see.
        given = given.drop(columns="label", errors="ignore").to_dict("records")
    listed = list(given)
    if not listed or not all(isinstance(ticket, Mapping) for ticket in listed):
        raise InputError('tickets is a strategy, a table, or a list like [{"text": ...}].')
    return st.sampled_from(listed)
