"""`Workflow`: nodes and parameters, checked before they run."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from wfkit._errors import InputError, check_number, suggestion
from wfkit.engine._audit_plan import AuditPlan
from wfkit.engine._context import Context
from wfkit.engine._copies import snapshot
from wfkit.engine._graph import END, Graph, Node
from wfkit.engine._policy import Policy
from wfkit.engine._run import Run
from wfkit.engine.human._answers import give_answer
from wfkit.engine.observe._hooks import Hook
from wfkit.engine.runtime import _lifecycle
from wfkit.engine.runtime._environment import Models, Question, Reviewer, by_role
from wfkit.engine.runtime._lifecycle import StorePath
from wfkit.engine.runtime._record import Checkpoint, RunSetup
from wfkit.engine.runtime._signals import RunBusy, RunExists, halts
from wfkit.engine.tools._tool import Tool
from wfkit.models._protocol import TicketRef
from wfkit.models.fields._field import Fields, TicketField

if TYPE_CHECKING:
    from wfkit.display._graph import Diagram

_Fn = TypeVar("_Fn", bound=Callable[[Context], object])
_Names = str | Iterable[str] | None


class Workflow:
    """A graph of plain functions. The first node is the start.

    params: the defaults of all that can be swept.
    max_steps, deadline: the most node executions and seconds. Waiting for people does not count.
    routes: label to route, the default table when the workflow is evaluated.
    world: what tools get as their `world`, such as a database.
    sandbox: a function of a run's first state that gives a throwaway `world`, as a context
        manager. In an evaluation, the tools that take `world` really act on one.
    hooks: functions around the runs, nodes and calls of live runs.
    notify: a function or a webhook's address, which gets each question that a live run waits for.
    """

    labels: tuple[str, ...] = ()
    """Set it to tell an evaluation which labels the workflow offers, in their order."""
    fields: Fields = None
    """Set it to tell evaluations and audits what the workflow predicts besides the label."""

    def __init__(
        self,
        name: str,
        params: Mapping[str, Any] | None = None,
        max_steps: int = 50,
        *,
        routes: Mapping[str, str] | None = None,
        deadline: float | None = None,
        world: Any = None,
        sandbox: Callable[[dict[str, Any]], AbstractContextManager[Any]] | None = None,
        hooks: Hook | Iterable[Hook] = (),
        notify: Callable[[Question], object] | str | None = None,
    ) -> None:
        self.name = name
        self.params = dict(params or {})
        self.max_steps, self.deadline = max_steps, deadline
        self.routes = dict(routes or {})
        self.world, self.sandbox = world, sandbox
        self.hooks: list[Hook] = [hooks] if callable(hooks) else list(hooks)
        self.notify = notify
        self._nodes: dict[str, Node] = {}
        self._policy: Policy | None = None
        self._audit: AuditPlan | None = None
        self._check_settings()

    def node(
        self,
        to: _Names = None,
        *,
        name: str | None = None,
        writes: _Names = None,
        after: _Names = None,
        optional: bool = False,
        on_error: str | None = None,
        retries: int = 0,
        timeout: float | None = None,
    ) -> Callable[[_Fn], _Fn]:
        """Declare a function, sync or async, as a node with the exits `to`.

        With several exits it returns the name of one; with none, the run ends there. If `writes`
        is given, writing any other key fails the run. It runs once all of `after` have finished,
        in parallel with whatever else is ready. If it raises, an `optional` node is skipped, and
        one with `on_error` goes there. Before that, a transient error is retried `retries` times,
        with no finished call made again. `timeout` is the seconds for one attempt. A node declared
        again replaces the old one, so a notebook cell can be run twice.
        """
        if callable(to):
            raise InputError("Write @flow.node() with its parentheses.")
        exits = _names(to or END, "to")
        allowed = None if writes is None else frozenset(_names(writes, "writes"))
        needed = None if after is None else _names(after, "after")
        if not isinstance(on_error, str | None):
            raise InputError(f"on_error takes one node's name, not {on_error!r:.80}.")
        fallback = on_error and _plain(on_error)
        check_number("retries", retries, whole=True, zero=True)
        if timeout is not None:
            check_number("timeout", timeout)

        def declare(fn: _Fn) -> _Fn:
            if isinstance(fn, Tool) and fn.effects:
                raise InputError(f"{fn.name} is a tool. A node is a function of ctx that calls it.")
            node_name = _plain(name or fn.__name__)
            if node_name == END:
                raise InputError(f'No node can be named "{END}".')
            self._nodes[node_name] = Node(
                node_name, fn, exits, allowed, needed, optional, fallback, retries, timeout
            )
            vars(self).pop("_graph", None)
            return fn

        return declare

    def chain(self, *fns: Callable[[Context], object], to: _Names = None) -> Self:
        """Declare functions as nodes that run one after the other. The last has the exits `to`."""
        names = [fn.__name__ for fn in fns]
        if len(set(names)) < len(names):
            raise InputError(f"A chain's functions need names of their own, not {names}.")
        for fn, exits in zip(fns, [*names[1:], to], strict=False):
            self.node(exits)(fn)
        return self

    def validate(self) -> None:
        """Raise InputError that names each fault of the graph. Every run begins with this."""
        self._check_settings()
        self._graph  # noqa: B018

    @cached_property
    def _graph(self) -> Graph:
        graph = Graph(self._nodes)
        if found := " ".join(problem for _, problem in graph.problems()):
            raise InputError(f'Workflow "{self.name}" cannot run. {found}')
        return graph

    def run(
        self,
        state: Mapping[str, Any] | None = None,
        llm: Models = None,
        params: Mapping[str, Any] | None = None,
        *,
        store: StorePath = None,
        run_id: str | None = None,
        reviewer: Reviewer | None = None,
        steps: int | None = None,
        if_exists: Literal["error", "return"] = "error",
    ) -> Run:
        """Run one input. `llm` is a model or a dict by role; `reviewer` answers its questions.

        With `store`, the path of a SQLite file, any process can resume the run. With `steps`, it
        pauses after so many. With `if_exists="return"`, a `run_id` that the store already has gives
        that run as it stands.
        """
        if if_exists not in ("error", "return"):
            raise InputError(f'if_exists is "error" or "return", not {if_exists!r:.60}.')
        if if_exists == "return" and (store is None or run_id in (None, "")):
            raise InputError('if_exists="return" needs store= and run_id= to find the first run.')
        self._check_call(steps)
        state = {} if state is None else state
        if not hasattr(state, "keys"):
            raise InputError(f'The state is a dict like {{"text": ...}}, not {state!r:.60}.')
        if self._policy and self._policy.masked:
            state = self._policy._mask(state)
        ticket = TicketRef(str(state.get("id", "")), str(state.get("text", "")))
        graph, models, values = self._graph, by_role(llm), self._with_defaults(params)
        live = _lifecycle.is_live(self, bool(models))
        setup = RunSetup(_run_id(run_id), self.name, graph.names, values, ticket, live)
        first = Checkpoint(graph.start, snapshot(dict(state)))
        try:
            with halts, _lifecycle.created(setup, store, params or (), self._audit) as record:
                went = _lifecycle.start(self, record, first, models, reviewer, steps)
        except (RunExists, RunBusy):
            if if_exists == "error" or store is None:
                raise
            return _lifecycle.first_run(store, setup)
        return _lifecycle.announced(self, record, went)

    def resume(
        self,
        run_id: str | Run,
        store: StorePath = None,
        answer: Any = None,
        llm: Models = None,
        *,
        question: str | None = None,
        reviewer: Reviewer | None = None,
        steps: int | None = None,
        edit: Mapping[str, Any] | None = None,
        again: bool = False,
        retry: bool = False,
    ) -> Run:
        """Go on after a wait, a pause or a crash. No finished call is made again.

        Give the run's id and its `store`, or the `Run` itself. `answer` is for the open question
        with the id `question`, by default the first. `edit` updates the state of a paused run,
        and `again` takes its last step back first. `retry` takes a failed run on again. Raises
        RunBusy if it is running elsewhere.
        """
        self._check_call(steps)
        models = by_role(llm)
        _lifecycle.is_live(self, acts_outside=True)
        with halts, _lifecycle.opened(self, run_id, store, claim=True) as record:
            _lifecycle.check_unchanged(self, record)
            if retry:
                _lifecycle.take_on_again(record, edit)
            elif edit or again:
                _lifecycle.step_in(record, edit, again)
            if answer is not None:
                give_answer(record, answer, question, run_id if isinstance(run_id, Run) else None)
            went = _lifecycle.go_on(
                self, record, models or _lifecycle.absent_models(record), reviewer, steps
            )
        return _lifecycle.announced(self, record, went)

    async def arun(self, *args: Any, **kwargs: Any) -> Run:
        """`run` on a thread, so that an event loop goes on. Cancelling does not stop the run."""
        from wfkit.engine.runtime._async import on_a_thread

        return await on_a_thread(partial(self.run, *args, **kwargs))

    async def aresume(self, *args: Any, **kwargs: Any) -> Run:
        """`resume` on a thread, as `arun` is `run`."""
        from wfkit.engine.runtime._async import on_a_thread

        return await on_a_thread(partial(self.resume, *args, **kwargs))

    def fork(
        self,
        run: str | Run,
        step: int | str = 0,
        *,
        store: StorePath = None,
        llm: Models = None,
        params: Mapping[str, Any] | None = None,
        edit: Mapping[str, Any] | None = None,
        effects: bool = False,
        run_id: str | None = None,
        reviewer: Reviewer | None = None,
        steps: int | None = None,
    ) -> Run:
        """A new run from before `step` of an old one: a position in its path, or a node's name.

        With no `llm` it has only the old run's replies. Tools give their stand-ins unless
        `effects` is true.
        """
        self._check_call(steps)
        _lifecycle.is_live(self, effects or llm is not None)
        self._check_declared(() if params is None else params)
        with halts, _lifecycle.opened(self, run, store, claim=False) as parent:
            point, old = _lifecycle.fork_point(self, parent, step), parent.setup
            values = {**self.params, **old.params, **(params or {})}
            setup = RunSetup(
                _run_id(run_id), self.name, self._graph.names, values, old.ticket, effects
            )
            models = by_role(llm) or _lifecycle.absent_models(parent)
            with _lifecycle.created(setup, parent.store, params or ()) as record:
                _lifecycle.begin_fork(record, parent, point, edit)
                went = _lifecycle.go_on(self, record, models, reviewer, steps)
        return _lifecycle.announced(self, record, went)

    def replay(self, run: str | Run, store: StorePath = None) -> Run:
        """Run the nodes again on what is on record. It calls no model, tool or person.

        Raises InputError where the workflow now does something else.
        """
        self.validate()
        with halts, _lifecycle.opened(self, run, store, claim=False) as record:
            _lifecycle.check_unchanged(self, record)
            return _lifecycle.replay(self, record)

    def with_policy(
        self,
        policy: Policy | str | os.PathLike[str],
        audit: float | None = None,
        *,
        seed: int | None = None,
    ) -> Self:
        """A copy that runs with a saved policy's parameters.

        Its runs warn if a model, a prompt or the labels differ from those it was tuned on. With
        `audit`, its stored runs are recorded for `wk.monitor`, and this share of the automatic ones
        is marked for a person to label later. With `seed`, the draw depends on a run's id alone.
        """
        twin = self._frozen()
        twin._policy = Policy._of(policy)
        twin._policy._check_against(self.params)
        twin.params = self._with_defaults(twin._policy.params)
        twin._audit = None
        if audit is not None:
            fields = TicketField.parse(self.fields)
            twin._audit = AuditPlan.of(twin._policy, self.name, self.routes, fields, audit, seed)
        if twin._policy.workflow != self.name:
            tuned = twin._policy.workflow
            warnings.warn(f'The policy is for workflow "{tuned}", not "{self.name}".', stacklevel=2)
        return twin

    def draw(self) -> "Diagram":
        """The graph as a picture, with `.svg`, `.mermaid` and `.save(path)`."""
        return self._diagram()

    def _diagram(
        self,
        traffic: Mapping[tuple[str, str], int] | None = None,
        caption: str = "",
        narrow: bool = False,
    ) -> "Diagram":
        from wfkit.display._graph import Diagram

        graph = Graph(self._nodes)
        remarks = {(n.name, n.on_error): "on error" for n in graph.nodes.values() if n.on_error}
        for name, node in graph.nodes.items():
            if len(node.after or ()) > 1:
                remarks |= {(earlier, name): "join" for earlier in node.after or ()}
        return Diagram(graph.links(), END, traffic, caption, remarks, narrow)

    def _check_call(self, steps: int | None) -> None:
        self.validate()
        if steps is not None:
            check_number("steps", steps, whole=True, zero=True)

    def _check_settings(self) -> None:
        if self.deadline is not None:
            check_number("deadline", self.deadline)
        if not (self.notify is None or callable(self.notify)):
            from wfkit.engine.human._notify import check_address

            check_address(self.notify)
        if not (isinstance(self.max_steps, int) and self.max_steps > 0):
            raise InputError(f"max_steps is a whole number above 0, not {self.max_steps!r}.")

    def _check_declared(self, names: Iterable[str]) -> None:
        for name in names:
            if self.params and name not in self.params:
                hint = suggestion(name, self.params)
                raise InputError(f'Workflow "{self.name}" has no parameter "{name}". {hint}')

    def _with_defaults(self, params: Mapping[str, Any] | None) -> dict[str, Any]:
        if params is None:
            return dict(self.params)
        self._check_declared(params)
        return {**self.params, **params}

    def _frozen(self) -> Self:
        """A checked copy that later edits in a notebook do not reach."""
        self.validate()
        twin = copy(self)
        twin._nodes, twin.params = dict(self._nodes), snapshot(self.params)
        twin.hooks = list(self.hooks)
        return twin

    def __repr__(self) -> str:
        return f"<Workflow {self.name}: {len(self._nodes)} nodes>"

    def _repr_svg_(self) -> str:
        return self.draw().svg

    def _repr_png_(self) -> bytes:
        return self.draw()._repr_png_()


def _run_id(given: object) -> str:
    return os.urandom(8).hex() if given is None or given == "" else str(given)


def _names(given: str | Iterable[str], argument: str) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{argument} takes names as text, not {given!r:.80}.")
    return tuple(map(_plain, names))


def _plain(name: str) -> str:
    """A member of an enum of strings as its text, which is what a store can keep."""
    return str.__str__(name)
