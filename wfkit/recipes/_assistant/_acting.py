"""The guided route to actions: the model picks a tool and fills it in, and code words the reply.

Left to a loop, a small model calls every tool in turn, and then claims what it was refused.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wfkit import Context, Tool
from wfkit.agents import Step
from wfkit.recipes._assistant._guided_prompts import DUTIES, TOOL_CHOICE
from wfkit.recipes._assistant._readings import language_of
from wfkit.recipes._assistant._routes import Masking, agent_for, changes_made, in_context

_DONE = ("Done.", "已完成。")
_DECLINED = ("As you said no, I did not do that.", "您没有同意，所以没有执行。")
_NOTHING = ("I found nothing.", "没有找到相关内容。")


def by_one_tool(tools: Sequence[Tool], masking: Masking) -> Callable[[Context], str]:
    """A node that gives an agent one tool and one round."""
    agent_for("action", DUTIES["action"], tools)  # It refuses what is no tool, or a name twice.
    agents = {tool.name: agent_for("action", DUTIES["action"], [tool]) for tool in tools}
    choice = TOOL_CHOICE._replace(
        labels={tool.name: tool.description for tool in tools},
        examples=[example for example in TOOL_CHOICE.examples if example[1].label in agents],
    )

    def chosen(ctx: Context) -> Tool | None:
        if len(tools) == 1:
            return tools[0]
        guess = choice.ask(ctx, in_context(ctx.state), "tool")
        is_sure = guess.label and ctx.passes(guess.confidence, "tool_threshold", label=guess.label)
        return next(tool for tool in tools if tool.name == guess.label) if is_sure else None

    def serve(ctx: Context) -> str:
        state, placeholders = ctx.state, masking(ctx)
        if (tool := chosen(ctx)) is None:
            state["problem"] = "It is unclear which action the user wants."
            return "escalate"
        agent = replace(agents[tool.name], max_rounds=1, deadline=None, keep_effects=True)
        steps = agent.run(
            ctx, state["request"], history=state["history"], placeholders=placeholders
        ).steps
        state["done"] = changes_made(steps, [tool])
        if problem := _problem(tool, steps):
            state["problem"] = problem
            return "escalate"
        language = language_of(state["request"])
        reply = "\n".join(_told(tool, step, language) for step in steps if _ran(step))
        state.update(
            answered_by="action", reply=placeholders.mask(reply) if placeholders else reply
        )
        return "remember"

    return serve


def _ran(step: Step) -> bool:
    return step.outcome != "repeated"


def _problem(tool: Tool, steps: Sequence[Step]) -> str | None:
    """The user is told why a look-up failed. Any other failure is for staff."""
    settled = ("ok", "rejected") if tool.effects else ("ok", "rejected", "error")
    for step in filter(_ran, steps):
        if step.outcome not in settled:
            return f"The call to {tool.name} failed. {step.result}"
    return None if steps else f"The model made no call to {tool.name}."


def _told(tool: Tool, step: Step, language: int) -> str:
    if step.outcome == "rejected":
        return _DECLINED[language]
    result = _in_words(step.result)
    return f"{_DONE[language]} {result}".strip() if tool.effects else result or _NOTHING[language]


def _in_words(result: Any, between: str = "\n") -> str:
    """A list has a line for each record, and a record names its values."""
    if isinstance(result, Mapping):
        named = ((name, _in_words(value, ", ")) for name, value in result.items())
        return "; ".join(f"{name}: {value}" for name, value in named if value)
    if isinstance(result, list | tuple):
        return between.join(_in_words(item, ", ") for item in result)
    return "" if result is None else str(result)
