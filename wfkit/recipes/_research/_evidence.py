"""What the team's tools really gave, and the check of its answer against that."""

from collections.abc import Iterator

from wfkit import Context, Guess
from wfkit.agents import Answer, Teamwork

_CHECK = "Decide whether the evidence backs up the answer to the question."
_VERDICTS = {
    "supported": "the answer gives what was asked for, and the evidence shows it",
    "unsupported": "the answer does not give it, or the evidence shows something else",
}
_EXAMPLES = [
    (
        "Evidence:\n- A tent weighs 3 kg.\n- 7 * 3 = 21\n\nQuestion: What do 7 tents weigh?\n\n"
        "Answer: They weigh 21 kg.",
        Guess("supported", 0.95, "7 times 3"),
    ),
    (
        "Evidence:\n- The north tower is 62 m high, and the south tower 48 m.\n\n"
        "Question: How high is the south tower?\n\nAnswer: It is 62 m high.",
        Guess("unsupported", 0.9, "It is 48"),
    ),
    (
        "Evidence:\n- The trail is 18 km long.\n\nQuestion: How long is the trail?\n\n"
        "Answer: 18 km.",
        Guess("supported", 0.85, "It says so"),
    ),
]


def source_of(answer: Answer) -> str | None:
    """The source that a worker names, if one of its tools really gave it."""
    return next((source for source, _ in _passages(answer)), None)


def doubt(ctx: Context, work: Teamwork) -> str | None:
    """Why a person should answer. It sees the passages and the arithmetic behind every step."""
    if ctx.params["answer_threshold"] is None:
        return None
    answers = work.answers.values()
    evidence = [" ".join(text.split()) for answer in answers for _, text in _passages(answer)]
    evidence += [line for answer in answers for line in _arithmetic(answer)]
    if not evidence:
        return f"No source backs up this draft: {work.value}"
    listed = "\n".join(f"- {line}" for line in dict.fromkeys(evidence))
    text = f"Evidence:\n{listed}\n\nQuestion: {ctx.state['text']}\n\nAnswer: {work.value}"
    verdict = ctx.classify(text, _VERDICTS, instructions=_CHECK, role="check", examples=_EXAMPLES)
    is_supported = verdict.label == "supported"
    if is_supported and ctx.passes(verdict.confidence, "answer_threshold", label="supported"):
        return None
    return f"The sources may not back up this draft: {work.value}"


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
