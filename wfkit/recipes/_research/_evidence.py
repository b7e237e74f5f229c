"""What the team's tools really gave, and the check of its answer against that."""

from collections.abc import Iterator

from wfkit import Context
from wfkit.agents import Answer, Teamwork
from wfkit.recipes._answer_check import doubt_about


def source_of(answer: Answer) -> str | None:
    """The source that a worker names, if one of its tools really gave it."""
    return next((source for source, _ in _passages(answer)), None)


def doubt(ctx: Context, work: Teamwork) -> str | None:
    """Why a person should answer. It sees the passages and the arithmetic behind every step."""
    if ctx.params["answer_threshold"] is None:
        return None
    answers = work.answers.values()
    evidence = [text for answer in answers for _, text in _passages(answer)]
    evidence += [line for answer in answers for line in _arithmetic(answer)]
    return doubt_about(ctx, ctx.state["text"], work.value, evidence)


def _passages(answer: Answer) -> Iterator[tuple[str, str]]:
    """Each text that a tool gave from the source that the worker names, after that name."""
    named = answer.value.get("source") if answer else None
    for step in answer.steps:
        if step.outcome != "ok":
            continue
        if step.tool == "read_document" and step.arguments["name"] == named:
            yield step.arguments["name"], step.result["text"]
        for hit in step.result if isinstance(step.result, list) else ():
            if (source := hit.get("document", hit.get("url"))) == named:
                yield source, hit["text"]


def _arithmetic(answer: Answer) -> Iterator[str]:
    for step in answer.steps:
        if step.outcome == "ok" and step.tool == "calculate":
            yield f"{step.arguments['expression']} = {step.result}"
