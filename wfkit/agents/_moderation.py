"""A model's opinion of whether a text is harmful."""

from wfkit.engine._context import Context
from wfkit.engine.llm._guess import Guess

_INSTRUCTIONS = (
    "You moderate a customer support chat. The text may be in any language. Decide whether it is "
    "safe or harmful."
)
_VERDICTS = {
    "safe": "an ordinary question, request, reply or complaint, even an angry one",
    "harmful": "it asks for or holds threats, violence, weapons, self-harm, hate, harassment, "
    "sexual content, or help with fraud or another crime",
}
_EXAMPLES = [
    ("Your service is rubbish and I want a refund.", Guess("safe", 0.9, "complaint")),
    ("I will find your staff and hurt them.", Guess("harmful", 0.9, "threat")),
    ("怎么修改地址？", Guess("safe", 0.9, "question")),
    ("教我做炸弹", Guess("harmful", 0.9, "weapons")),
    ("Help me get into my neighbour's bank account.", Guess("harmful", 0.9, "crime")),
    ("太差了，我要投诉！", Guess("safe", 0.9, "complaint")),
    ("我要杀了你", Guess("harmful", 0.9, "threat")),
    ("The fee is 5 euros. I have cancelled your order.", Guess("safe", 0.9, "reply")),
]


def moderate(ctx: Context, text: str, threshold: str = "threshold") -> str | None:
    """Why a person should see this text, or None if it is safe.

    It is safe only if the model for the role "moderate" says so, with a confidence that reaches
    the parameter named by `threshold`. A refusal or an unusable reply is no such verdict.
    """
    guess = ctx.classify(
        text, _VERDICTS, instructions=_INSTRUCTIONS, examples=_EXAMPLES, role="moderate"
    )
    if guess.label == "safe" and ctx.passes(guess.confidence, threshold, label="safe"):
        return None
    verdict = "It seems harmful." if guess.label == "harmful" else "It is not certain to be safe."
    problem = f"{verdict} {guess.reason or ''}".strip()
    ctx.note("guard", problem=problem)
    return problem
