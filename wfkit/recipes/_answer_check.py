"""A model's check of an answer against its evidence. The prompt is part of users' cache keys."""

from collections.abc import Iterable

from wfkit import Context, Guess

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


def doubt_about(ctx: Context, question: str, answer: str, evidence: Iterable[str]) -> str | None:
    """Why a person should answer, or None if the check reaches the parameter `answer_threshold`."""
    lines = dict.fromkeys(" ".join(text.split()) for text in evidence)
    if not lines:
        return f"No source backs up this draft: {answer}"
    listed = "\n".join(f"- {line}" for line in lines)
    text = f"Evidence:\n{listed}\n\nQuestion: {question}\n\nAnswer: {answer}"
    verdict = ctx.classify(text, _VERDICTS, instructions=_CHECK, role="check", examples=_EXAMPLES)
    is_supported = verdict.label == "supported"
    if is_supported and ctx.passes(verdict.confidence, "answer_threshold", label="supported"):
        return None
    return f"The sources may not back up this draft: {answer}"
