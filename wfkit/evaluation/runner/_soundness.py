"""Checks of what a sweep assumes: that a ticket's runs part only at a gate or at a parameter."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise, zip_longest
from threading import Lock
from typing import Any, NamedTuple

from wfkit._errors import BadSetUp, listing
from wfkit.engine._run import Run
from wfkit.engine._state import same
from wfkit.engine._trace import Event
from wfkit.engine.runtime._journal import Journal
from wfkit.evaluation.runner._ticket_runs import GridLines, RunConfig, TicketRuns
from wfkit.models._protocol import BaseWrapper, Reply, Request

_TICKETS, _TICKETS_FOR_A_TOOL = 3, 10
_CONFIRMATIONS = 5
"""How often a tool must repeat itself, so that a random one is not taken to follow a parameter."""
_SCORED_KEYS = ("label", "confidence", "route")
_COMPARED = {
    "enter": (),
    "exit": ("to",),
    "gate": ("name", "label", "score"),
    "param": ("name",),
    "llm": ("role",),
    "tool": ("tool",),
    "human": (),
    "customer": (),
    "decision": (),
    "error": (),
}
"""By kind of event, the data that the figures rest on. Times and ids may differ elsewhere."""
_WITHHELD = "The figures may be wrong, and nothing is certified."


class _Sample(NamedTuple):
    """A finished run, kept to be held against a fresh one."""

    runs: TicketRuns
    point: Mapping[str, Any]
    run: Run


class _UnaskedModel(BaseWrapper):
    """Takes a model's place in a fresh run, which has only the replies of the ticket's journal."""

    def complete(self, request: Request) -> Reply:
        raise BadSetUp("A fresh run sends no request.")


class SoundnessCheck:
    """Compares the runs of each ticket with each other, and those of a few with a fresh run."""

    def __init__(self, config: RunConfig, lines: GridLines) -> None:
        self._config, self._lock = config, Lock()
        self._is_sweep = len(lines.bases) * len(lines.values) > 1
        self._samples: list[_Sample] = []
        self._tickets = 0
        self._tools: Counter[str] = Counter()
        self.problem: str | None = None
        """The first that was found, with what to do about it."""

    def add(self, runs: TicketRuns) -> None:
        """Look at a ticket that has finished, before its runs are stored."""
        if self.problem or not (self._is_sweep or runs.earlier):
            return
        made = [outcome.run for outcome in runs.outcomes]
        for one, other in pairwise(made):
            if node := _where_parted(one, other):
                self.problem = _node_problem(node, runs)
                return
        if runs.script.reviewer is None:  # The user's reviewer may be a paid model.
            self._sample(runs, made)

    def _sample(self, runs: TicketRuns, made: list[Run]) -> None:
        last_callers: dict[str, int] = {}
        if len(made) + len(runs.earlier) > 1:
            last_callers = {
                call.data["tool"]: index
                for index, run in enumerate(made)
                for call in _tool_calls(run)
            }
        chosen = set()
        with self._lock:
            if made and not runs.earlier and self._tickets < _TICKETS:
                self._tickets += 1
                chosen.add(len(made) - 1)
            for tool, index in last_callers.items():
                if self._tools[tool] < _TICKETS_FOR_A_TOOL:
                    self._tools[tool] += 1
                    chosen.add(index)
            for index in sorted(chosen):
                self._samples.append(_Sample(replace(runs), runs.points[index], made[index]))

    def finish(self) -> None:
        """Make the fresh runs. They come last, so that they cannot change any run that counts."""
        for sample in self._samples:
            self._config.clock.sleep(0)  # A stop ends them too.
            self.problem = self.problem or self._fresh_problem(sample)
        self._samples = []

    def _fresh_problem(self, sample: _Sample) -> str | None:
        fresh = self._fresh(sample.runs, sample.point)
        for old, new in zip_longest(_steps(sample.run), _steps(fresh)):
            if node := _differing_node(old, new):
                return _node_problem(node, sample.runs)
            if old.kind == "llm" and old.data["messages"] != new.data["messages"]:
                return None  # It has no reply to this prompt, so the rest shows nothing.
            if old.kind == "tool" and not _same_result(old, new):
                return self._tool_problem(sample, old)
        return None

    def _tool_problem(self, sample: _Sample, call: Event) -> str | None:
        """A result that merely changes with time is no problem: sharing it keeps runs alike."""
        runs, point = sample.runs, sample.point

        def always(at: Mapping[str, Any], gives_it: bool) -> bool:
            return all(
                _gives_result(self._fresh(runs, at), call) == gives_it
                for _ in range(_CONFIRMATIONS)
            )

        others = [{**point, **region.pins} for region in runs.earlier] + runs.points
        sources = (other for other in others if _gives_result(self._fresh(runs, other), call))
        source = next(sources, None)
        if source is None or not (always(source, gives_it=True) and always(point, gives_it=False)):
            return None
        names = [name for name in point if not same(point[name], source[name])]
        if not names:
            return None
        return (
            f'Tool "{call.data["tool"]}" gives another result for the same arguments when '
            f"{listing(names)} changes, and the runs of a ticket share its first result. "
            f"{_WITHHELD} Pass the tool all that it depends on as arguments."
        )

    def _fresh(self, runs: TicketRuns, point: Mapping[str, Any]) -> Run:
        journal = Journal()
        journal.entries.update(runs.journal.entries)
        journal.seconds.update(runs.journal.seconds)
        alone = replace(runs, journal=journal)
        alone.forget_all_but_replies()
        models = {role: _UnaskedModel(model) for role, model in self._config.models.items()}
        return alone.run_once(self._config._replace(models=models), point)


def _steps(run: Run) -> Iterator[Event]:
    for event in run.events:
        if event.kind in _COMPARED or (event.kind == "write" and event.data["key"] in _SCORED_KEYS):
            yield event


def _differing_node(one: Event | None, other: Event | None) -> str | None:
    """The node to name if these two steps differ. None stands for the end of a run."""
    if one and other and one.kind == other.kind and one.node == other.node:
        names = _COMPARED.get(one.kind, ("key", "new"))
        if all(str(one.data[name]) == str(other.data[name]) for name in names):
            return None
    return next((step.node for step in (one, other) if step and step.node), None) or "the end"


def _where_parted(one: Run, other: Run) -> str | None:
    """The node at which two runs differ, unless a gate or a parameter has parted them before."""
    for first, second in zip_longest(_steps(one), _steps(other)):
        # A gate whose parameter is None reads it, and then compares with another.
        if (
            first
            and second
            and {first.kind, second.kind} == {"gate", "param"}
            and first.data["name"] == second.data["name"]
        ):
            break
        if node := _differing_node(first, second):
            return node
        if first.kind == "gate" and first.data["passed"] != second.data["passed"]:
            break
        if first.kind == "param" and not same(first.data["value"], second.data["value"]):
            break
    return None


def _node_problem(node: str, runs: TicketRuns) -> str:
    return (
        f'Node "{node}" went another way when ticket {listing([runs.ticket.id])} was run again, '
        f"though no gate or parameter had differed. {_WITHHELD} Keep nothing between runs, and "
        "get random values, the time and outside data through ctx."
    )


def _tool_calls(run: Run) -> Iterator[Event]:
    return (event for event in run.events if event.kind == "tool")


def _same_result(one: Event, other: Event) -> bool:
    return all(same(one.data.get(key), other.data.get(key)) for key in ("result", "error"))


def _gives_result(run: Run, call: Event) -> bool | None:
    """Whether the run got this call's result for it too, or None if it made no such call."""
    alike = [
        other
        for other in _tool_calls(run)
        if all(same(other.data[key], call.data[key]) for key in ("tool", "arguments"))
    ]
    return any(_same_result(call, other) for other in alike) if alike else None
