"""A model's opinion of whether a text is harmful."""

from wfkit.engine._context import Context

_INSTRUCTIONS = (
    "You moderate a customer support chat. The text may be in any language. Decide whether it is "
    "safe or harmful."
)
_VERDICTS = {
    "safe": "an ordinary question, request, reply or complaint, even an angry one",
    "harmful": "it asks for or holds threats, violence, weapons, self-harm, hate, harassment, "
    "sexual content, or help with fraud or another crime",
}


def moderate(ctx: Context, text: str, threshold: str = "threshold") -> str | None:
    """Why a person should see this text, or None if it is safe.

    It is safe only if the model for the role "moderate" says so, with a confidence that reaches
    the parameter named by `threshold`. A refusal or an unusable reply is no such verdict.
    """
    guess = ctx.classify(text, _VERDICTS, instructions=_INSTRUCTIONS, role="moderate")
    if guess.label == "safe" and ctx.passes(guess.confidence, threshold, label="safe"):
        return None
    verdict = "It seems harmful." if guess.label == "harmful" else "It is not certain to be safe."
    problem = f"{verdict} {guess.reason or ''}".strip()
    ctx.note("guard", problem=problem)
    return problem
