"""`Agent`: a prompt, a model's role and the tools that it may use."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from wfkit._errors import InputError, WfkitError, check_number, suggestion
from wfkit.agents._answer import Answer
from wfkit.agents._loop import AgentLoop
from wfkit.agents._offered_tools import offers_of, schema_of
from wfkit.agents._placeholders import Placeholders
from wfkit.engine._context import Context
from wfkit.engine.llm._repair import Rule
from wfkit.engine.tools._tool import Tool


@dataclass(eq=False, repr=False)
class Agent:
    """Reasons, acts and observes until it answers. Call `run` in a node, or use it as a node.

    name: also the role of its model in `llm={...}`.
    tools: tools, and agents to which it may delegate a subtask.
    description: what it is for, as other agents are told. By default the prompt.
    output: the shape of `answer.value`, as for `ctx.extract`.
    rules: checks of the answer, as for `ctx.repair`. One that fails goes back to the model.
    bind: tool arguments that code fills in, each with the key of the state that holds its value.
        The model neither sees nor sets them.
    handoffs: agents to which it may pass the conversation.
    may_ask: whether it may put a question to a person.
    mask: whether personal data is masked in all that the model reads, and in its answer.
        Tools get the real values. "numbered" tells them apart, as [EMAIL_1] and [EMAIL_2].
    max_rounds, deadline: the most replies of the model, and seconds without waits for people.
    max_tokens: the size past which the conversation is summarised.
    keep_effects: whether your own code sees to its side effects when it gives up. By default they
        are undone if it has no answer, and a person is told of any that have no undo. If it answers
        after a loop, or after a failed call that followed them, a person says whether they stay.
        A failed side effect counts until its tool succeeds, and any other until some call does.

    `bind`, `mask` and `deadline` also hold for the agents that it brings in.
    """

    name: str
    prompt: str
    tools: "Sequence[Tool | Agent]" = ()
    _: KW_ONLY
    description: str = ""
    output: Any = None
    rules: Sequence[Rule] = ()
    bind: Mapping[str, str] = field(default_factory=dict)
    handoffs: "Sequence[Agent]" = ()
    may_ask: bool = False
    mask: bool | Literal["numbered"] = False
    max_rounds: int = 10
    deadline: float | None = 120
    max_tokens: int = 16_000
    keep_effects: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"[A-Za-z0-9_-]{1,50}", self.name)):
            raise InputError(
                f"An agent's name is up to 50 letters, digits, _ and -, not {self.name!r:.60}."
            )
        if not isinstance(self.prompt, str):
            raise InputError(f"An agent's prompt is text, not {self.prompt!r:.60}.")
        self.__name__ = self.name
        self.tools = list_of("tools", self.tools, (Tool, Agent), "Declare one with @wk.tool().")
        self.handoffs = list_of("handoffs", self.handoffs, (Agent,), "Each is an Agent.")
        self.rules = [self.rules] if callable(self.rules) else list(self.rules)
        check_number("max_rounds", self.max_rounds, whole=True)
        check_number("max_tokens", self.max_tokens, whole=True)
        if self.deadline is not None:
            check_number("deadline", self.deadline)
        if not isinstance(self.bind, Mapping):
            raise InputError(f"bind is like {{ARGUMENT: STATE_KEY}}, not {self.bind!r:.60}.")
        offers_of(self, self.bind, ())
        # A misspelt name would leave the real argument to the model.
        known = {name for tool in self._reach() for name in schema_of(tool).get("properties", ())}
        for name in self.bind.keys() - known:
            hint = suggestion(name, sorted(known))
            raise InputError(f'No tool of agent "{self.name}" has an argument "{name}". {hint}')

    def run(
        self,
        ctx: Context,
        task: str,
        *,
        inputs: Mapping[str, Any] | None = None,
        history: Iterable[Mapping[str, Any]] = (),
        placeholders: Placeholders | None = None,
    ) -> Answer:
        """Work on a task. `inputs` are values that go with it as JSON.

        `history` holds earlier turns, such as the last answer's `messages`. With `placeholders`,
        those mask in place of `mask`, and what they masked in earlier turns can be restored.
        """
        if not isinstance(ctx, Context):
            raise InputError(
                "An agent runs in a node: agent.run(ctx, task). To run it alone, write "
                'wk.Workflow("name").chain(agent).run({"text": task}, llm=...).'
            )
        if not isinstance(task, str):
            raise InputError(f"An agent's task is text, not {type(task).__name__}.")
        return AgentLoop(ctx, self, placeholders=placeholders).run(task, inputs, history)

    def __call__(self, ctx: Context) -> None:
        """As a node it takes `text` from the state and writes `answer`. Without one it fails."""
        answer = self.run(ctx, ctx.state["text"])
        if not answer:
            raise WfkitError(f'Agent "{answer.agent}" gave no answer. {answer.problem}')
        ctx.state["answer"] = answer.value

    def _circle(self) -> "list[Agent]":
        """Itself and all the agents that it can bring in."""
        circle = [self]
        for agent in circle:
            others = (*agent.tools, *agent.handoffs)
            circle += [a for a in others if isinstance(a, Agent) and a not in circle]
        return circle

    def _reach(self) -> Iterator[Tool]:
        return (tool for agent in self._circle() for tool in agent.tools if isinstance(tool, Tool))

    @property
    def _acts(self) -> bool:
        """Whether its work can have side effects."""
        return any(tool.effects for tool in self._reach())

    def __repr__(self) -> str:
        return f"<Agent {self.name}: {', '.join(tool.name for tool in self.tools) or 'no tools'}>"


def list_of(name: str, given: Any, kinds: tuple[type, ...], hint: str) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in items:
        if not isinstance(item, kinds):
            raise InputError(f"{name} cannot hold {item!r:.60}. {hint}")
    return items
